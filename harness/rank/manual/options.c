/* The option table as a manual page, as bash's completion, and as docs/options.md. */
#include <stdio.h>
#include <string.h>

#include "rank/manual/pages.h"
#include "rank/options/help.h"
#include "shared/base/text.h"

#define EACH_OPTION(entry, command)                                                                \
    for (const struct option_entry *(entry) = option_table; (entry)->name; (entry)++)              \
        if ((entry)->commands & 1U << (command))

static void put_roff(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    fputs("\\&", stdout); /* keeps a leading dot from being a request */
    for (; *text; text++) {
        if (*text == '-')
            fputs("\\-", stdout);
        else if (*text == '\\')
            fputs("\\e", stdout);
        else if (*text == '\n')
            fputs("\n\\&", stdout);
        else if (*text == '\'')
            fputs("\\(aq", stdout);
        else
            putchar(*text);
    }
    puts(after);
}

void write_man(void)
{
    puts(".TH GPUBENCH 1 \"\" \"gpubench " GPUBENCH_VERSION "\"\n.nh\n.ad l\n"
         ".SH NAME\ngpubench \\- measure, validate and judge GPUs with MPI and NCCL\n"
         ".SH SYNOPSIS\n[\\fBmpirun \\-np\\fR \\fIN\\fR] \\fBgpubench\\fR [\\fICOMMAND\\fR] "
         "[\\fIOPTIONS\\fR]\n"
         ".SH COMMANDS");
    for (int command = 0; command < COMMAND_COUNT; command++) {
        const struct command_entry *c = &commands[command];
        char title[128];
        TEXT_SET(title, "%s [options] %s", c->name, c->operands ? c->operands : "");
        put_roff(".SS \"", text_trim(title), "\"");
        put_roff("", c->summary, ".");
        put_roff("", c->details, "");
        for (const struct example *e = c->examples; e->line; e++) {
            put_roff(".TP\n\\fB", e->line, "\\fR");
            put_roff("", e->purpose, "");
        }
        const char *heading = NULL;
        EACH_OPTION(entry, command)
        {
            if (option_heading(entry) != heading)
                put_roff(".PP\n", heading = option_heading(entry), ":");
            put_roff(".TP\n\\fB", option_help(entry).lead, "\\fR");
            put_roff("", option_help(entry).text, "");
        }
    }
    puts(".SH \"EXIT STATUS\"\n.TP\n0\nAll that ran is right, and passed.\n.TP\n1\nA verdict "
         "failed.\n"
         ".TP\n2\nBad usage or unreadable input.\n.TP\n3\nA wrong result.\n"
         ".TP\n4\nA worker crashed or hung.\n.TP\n5\nNo usable device, or the output cannot be "
         "written.\n"
         ".SH \"SEE ALSO\"\n\\fBmpirun\\fR(1), and the guides in share/doc/gpubench.");
}

static void write_cases(int command)
{
    printf("    %s)\n        options='", commands[command].name);
    EACH_OPTION(entry, command)
    printf(" --%s", entry->name);
    puts("'\n        case $before in");
    EACH_OPTION(entry, command)
    {
        char words[1024] = "";
        if (option_words(entry))
            text_join(words, sizeof words, option_words(entry), " ");
        if (entry->kind != OPTION_FLAG && entry->kind != OPTION_PATH)
            printf("        --%s) takes=words words='%s' ;;\n", entry->name, words);
    }
    puts("        esac\n        ;;");
}

/* Where it offers nothing, bash offers file names. */
void write_bash(void)
{
    puts("# bash completion for gpubench\n# shellcheck shell=bash disable=SC2207\n_gpubench() {\n"
         "    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}\n"
         "    local command=${COMP_WORDS[1]} options='' words='' takes='' listed=''\n"
         "    [[ $word != = ]] || word=''\n"
         "    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}\n"
         "    [[ $word != *,* ]] || listed=${word%,*},\n"
         "    [[ $command != -* ]] || command=run\n"
         "    case $command in");
    for (int command = 0; command < COMMAND_COUNT; command++)
        write_cases(command);
    printf("    esac\n    COMPREPLY=()\n    if [[ $takes ]]; then\n"
           "        compopt +o default 2>/dev/null\n"
           "        COMPREPLY=($(compgen -P \"$listed\" -W \"$words\" -- \"${word##*,}\"))\n"
           "    elif [[ $word == -* ]]; then\n"
           "        COMPREPLY=($(compgen -W \"$options\" -- \"$word\"))\n"
           "    elif ((COMP_CWORD == 1)); then\n        COMPREPLY=($(compgen -W '");
    for (int command = 0; command < COMMAND_COUNT; command++)
        printf(" %s", commands[command].name);
    puts("' -- \"$word\"))\n    fi\n}\ncomplete -o default -F _gpubench gpubench");
}

void write_options_page(void)
{
    puts("# Options\n\n" WRITTEN_FROM "the option table.\n"
         "[Reference](reference.md) explains lists, sizes and config files.");
    for (int command = 0; command < COMMAND_COUNT; command++) {
        const struct command_entry *c = &commands[command];
        printf("\n## %s\n\n`gpubench %s [options]%s%s`: %s.\n\n| Option | Meaning |\n|---|---|\n",
               c->name, c->name, c->operands ? " " : "", c->operands ? c->operands : "",
               c->summary);
        const char *heading = NULL;
        EACH_OPTION(entry, command)
        {
            if (strcmp(entry->name, "help") == 0)
                continue;
            if (option_heading(entry) != heading)
                printf("| **%s** | |\n", heading = option_heading(entry));
            printf("| `%s` | %s |\n", option_help(entry).lead, option_help(entry).text);
        }
    }
}
