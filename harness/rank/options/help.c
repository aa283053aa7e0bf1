#include "rank/options/help.h"

#include <string.h>

#include "shared/base/log.h"
#include "shared/base/text.h"

enum { HELP_COLUMN = 26 };

struct option_help option_help(const struct option_entry *entry)
{
    struct option_help out = {"", ""};
    if (entry->letter)
        TEXT_SET(out.lead, "-%c, ", entry->letter);
    TEXT_ADD(out.lead, "--%s", entry->name);
    if (entry->placeholder)
        TEXT_ADD(out.lead, " %s", entry->placeholder);
    if (option_words(entry))
        text_join(out.text, sizeof out.text, option_words(entry), ", ");
    TEXT_ADD(out.text, "%s%s", out.text[0] ? ": " : "", entry->help);
    if (entry->preset)
        TEXT_ADD(out.text, " (default: %s)", entry->preset);
    return out;
}

const char *option_heading(const struct option_entry *entry)
{
    while (entry->kind != OPTION_HEADING) /* the table starts with one */
        entry--;
    return entry->name;
}

static void print_option(const struct option_entry *entry)
{
    const struct option_help help = option_help(entry);
    char lead[sizeof help.lead + HELP_COLUMN];
    const bool fits = strlen(help.lead) + 2 < HELP_COLUMN;
    if (!fits)
        printf("  %s\n", help.lead);
    TEXT_SET(lead, "  %-*s", HELP_COLUMN - 2, fits ? help.lead : "");
    print_wrapped(stdout, lead, "%s", help.text);
}

static void print_options(enum command command)
{
    const char *heading = NULL;
    for (const struct option_entry *entry = option_table; entry->name; entry++) {
        if (option_named(command, entry->name) != entry)
            continue;
        if (option_heading(entry) != heading) {
            heading = option_heading(entry);
            printf("\n%s:\n", heading);
        }
        print_option(entry);
    }
}

void command_print_help(enum command command)
{
    const struct command_entry *entry = &commands[command];
    printf("Usage: %sgpubench %s [options]%s%s\n\nExamples:\n",
           entry->on_files ? "" : "[mpirun -np N] ", command == COMMAND_RUN ? "[run]" : entry->name,
           entry->operands ? " " : "", entry->operands ? entry->operands : "");
    for (const struct example *example = entry->examples; example->line; example++)
        printf("  %s\n      %s\n", example->line, example->purpose);
    if (command == COMMAND_RUN) {
        printf("\nCommands (each has its own --help; --version shows the version):\n");
        for (int i = 0; i < COMMAND_COUNT; i++)
            printf("  %-9s%s\n", commands[i].name, commands[i].summary);
    } else {
        print_wrapped(stdout, "", "\n%s: %s.", entry->name, entry->summary);
    }
    print_wrapped(stdout, "", "\n%s", entry->details);
    print_options(command);
    if (command == COMMAND_RUN)
        print_wrapped(stdout, "",
                      "\nExit status: 0 all that ran is right, 1 slower than --baseline or "
                      "--against, or a culprit in --pairs, 2 bad usage, 3 a wrong result, 4 a "
                      "worker or your program crashed or hung, 5 no usable device or output.");
}
