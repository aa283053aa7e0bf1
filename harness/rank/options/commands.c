#include "rank/options/commands.h"

#include <string.h>

#include "shared/base/text.h"

const struct command_entry *const commands[COMMAND_COUNT] = {
    [COMMAND_RUN] = &run_command,       [COMMAND_MAP] = &map_command,
    [COMMAND_EXEC] = &exec_command,     [COMMAND_DOCTOR] = &doctor_command,
    [COMMAND_TRAIN] = &train_command,   [COMMAND_COMPARE] = &compare_command,
    [COMMAND_ACCEPT] = &accept_command, [COMMAND_REPORT] = &report_command,
};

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
