#include "cli/offline.h"

#include <stdlib.h>

#include "base/log.h"
#include "placement/launcher.h"
#include "render/deliver.h"

enum status with_files(const struct invocation *invocation,
                       enum status (*body)(const struct arguments *, int operand_count))
{
    if (launcher_detect().rank > 0)
        return STATUS_OK;
    struct arguments *arguments = allocate(1, sizeof *arguments);
    enum status status = arguments_parse(invocation->command, invocation->words, arguments);
    int count = 0;
    while (status == STATUS_OK && arguments->rest[count])
        count++;
    if (status == STATUS_OK && arguments->options.help)
        command_print_help(invocation->command);
    else if (status == STATUS_OK)
        status = body(arguments, count);
    if (status > STATUS_VERDICT)
        log_message("%s", failure_text());
    arguments_free(arguments);
    free(arguments);
    return status;
}

enum format chosen_format(const struct arguments *arguments)
{
    return arguments_given(arguments, "format")
               ? (enum format)arguments->options.compare.format
               : format_of_path(arguments->options.output, FORMAT_TEXT);
}
