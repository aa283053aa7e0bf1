#include "rank/options/help.h"

#include <string.h>

#include "shared/base/log.h"
#include "shared/base/text.h"

enum { HELP_COLUMN = 26, EXAMPLES_MAX = 6 };

static const struct example examples[COMMAND_COUNT][EXAMPLES_MAX + 1] = {
    [COMMAND_RUN] = {{"mpirun -np 4 gpubench",
                      "How does this machine scale, and which mode suits it?"},
                     {"gpubench --workloads matmul --dtype bf16,fp8 --modes multi",
                      "How fast are the tensor cores?"},
                     {"gpubench --share 2,4 --modes multi,mps --mps-thread-percentage 25,50,100",
                      "Does MPS help ranks that share a GPU, and with which setting?"},
                     {"mpirun -np 16 gpubench --pairs", "Which GPU, node or link is slow?"},
                     {"gpubench --baseline old.json", "Has it become slower? Exit 1 if so."}},
    [COMMAND_MAP] = {{"gpubench map --np 8", "Where would 8 ranks go on this node?"},
                     {"mpirun -np 16 gpubench map --json", "Where do this job's ranks go?"}},
    [COMMAND_EXEC] = {{"gpubench exec --np auto -- python train.py", "Run a copy on each GPU."},
                      {"gpubench exec --np 4 --mps -- ./simulate", "Run 4 copies under MPS."},
                      {"gpubench exec --gpus 1 --wait -- ./test",
                       "Wait for a free GPU, and hold it while the command runs."}},
    [COMMAND_DOCTOR] = {{"gpubench doctor", "Check this node."},
                        {"mpirun -np 16 gpubench doctor", "Check every node of a job."}},
    [COMMAND_TRAIN] = {{"gpubench train --data book.txt --model tiny", "Train a small model."},
                       {"mpirun -np 8 gpubench train --data tokens.bin --checkpoint ck",
                        "Train on 8 GPUs, and save as it goes."},
                       {"mpirun -np 8 gpubench train --data tokens.bin --checkpoint ck --resume",
                        "Go on from the last checkpoint."}},
    [COMMAND_COMPARE] = {{"gpubench compare old.json new.json", "Is the new run slower?"},
                         {"gpubench compare baselines/ new.json -o summary.md",
                          "The same against a folder of earlier runs, as Markdown."}},
    [COMMAND_ACCEPT] = {{"gpubench accept", "Pass or fail this node."},
                        {"mpirun -np 64 gpubench accept --burn 30m --failed-nodes bad.txt",
                         "Test and burn in a cluster, and list the nodes that fail."},
                        {"gpubench accept node-reports/", "Judge saved reports."}},
    [COMMAND_REPORT] = {{"gpubench report results/ -o page.html",
                         "Chart the newest report, and the trends over all."},
                        {"gpubench report run.json", "Print its tables and conclusions again."}},
};

const struct example *command_examples(enum command command)
{
    return examples[command];
}

struct option_help option_help(const struct option_entry *entry)
{
    struct option_help out = {"", ""};
    if (entry->letter)
        TEXT_SET(out.lead, "-%c, ", entry->letter);
    TEXT_ADD(out.lead, "--%s%s%s", entry->name, *entry->placeholder ? " " : "", entry->placeholder);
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
        if (option_heading(entry) != heading)
            printf("\n%s:\n", heading = option_heading(entry));
        print_option(entry);
    }
}

void command_print_help(enum command command)
{
    const struct command_entry *entry = commands[command];
    printf("Usage: %sgpubench %s [options]%s%s\n\nExamples:\n",
           entry->on_files ? "" : "[mpirun -np N] ", command == COMMAND_RUN ? "[run]" : entry->name,
           entry->operands ? " " : "", entry->operands ? entry->operands : "");
    for (const struct example *example = examples[command]; example->line; example++)
        printf("  %s\n      %s\n", example->line, example->purpose);
    if (command == COMMAND_RUN) {
        printf("\nCommands (each has its own --help; --version shows the version):\n");
        for (int i = 0; i < COMMAND_COUNT; i++)
            printf("  %-9s%s\n", commands[i]->name, commands[i]->summary);
    } else {
        print_wrapped(stdout, "", "\n%s: %s.", entry->name, entry->summary);
    }
    print_wrapped(stdout, "", "\n%s", entry->details);
    print_options(command);
    if (command == COMMAND_RUN)
        print_wrapped(stdout, "",
                      "\nExit status: 0 all that ran is right, 1 slower than --baseline or a "
                      "culprit in --pairs, 2 bad usage, 3 a wrong result, 4 a worker crashed or "
                      "hung, 5 no usable device or output.");
}
