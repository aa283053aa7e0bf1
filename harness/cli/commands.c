#include "cli/commands.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"

const struct command_entry *const commands[COMMAND_COUNT] = {
    [COMMAND_RUN] = &run_command,       [COMMAND_MAP] = &map_command,
    [COMMAND_EXEC] = &exec_command,     [COMMAND_DOCTOR] = &doctor_command,
    [COMMAND_TRAIN] = &train_command,   [COMMAND_COMPARE] = &compare_command,
    [COMMAND_ACCEPT] = &accept_command, [COMMAND_REPORT] = &report_command,
};

void command_print_help(enum command command)
{
    const struct command_entry *entry = commands[command];
    printf("Usage: %sgpubench %s [options]%s%s\n\n", entry->on_files ? "" : "[mpirun -np N] ",
           command == COMMAND_RUN ? "[run]" : entry->name, entry->operands ? " " : "",
           entry->operands ? entry->operands : "");
    if (command == COMMAND_RUN) {
        printf("Commands (each has its own --help; --version shows the version):\n");
        for (int i = 0; i < COMMAND_COUNT; i++)
            printf("  %-9s%s\n", commands[i]->name, commands[i]->summary);
    } else {
        print_wrapped(stdout, "", "%s: %s.", entry->name, entry->summary);
    }
    print_wrapped(stdout, "", "\n%s\n\nOptions:", entry->details);
    arguments_print_help(command, stdout);
    if (command == COMMAND_RUN)
        print_wrapped(stdout, "",
                      "\nExit status: 0 all that ran is right, 1 slower than --baseline, 2 bad "
                      "usage, 3 a wrong result, 4 a "
                      "worker crashed or hung, 5 no usable device or output.");
}

const char *typed_value(const struct invocation *invocation, const char *flag,
                        const char *otherwise)
{
    const size_t length = strlen(flag);
    const char *text = otherwise;
    for (char **word = invocation->words; *word; word++) {
        if (text_starts(*word, flag) && (*word)[length] == '=')
            text = *word + length + 1;
        else if (strcmp(*word, flag) == 0 && word[1])
            text = word[1];
    }
    return text;
}
