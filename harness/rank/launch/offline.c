#include "rank/launch/offline.h"

#include <signal.h>
#include <stdlib.h>

#include "rank/launch/paths.h"
#include "shared/base/deliver.h"
#include "shared/base/log.h"
#include "shared/machine/launcher.h"

enum status with_files(const struct invocation *invocation,
                       enum status (*body)(const struct arguments *, int operand_count))
{
    if (launcher_detect().rank > 0)
        return STATUS_OK;
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then reported as a full disk is */
    struct arguments *arguments = allocate(1, sizeof *arguments);
    enum status status = arguments_parse(invocation->command, invocation->words, arguments);
    int count = 0;
    while (status == STATUS_OK && arguments->rest[count])
        count++;
    const bool helps = status == STATUS_OK && arguments->options.help;
    if (helps)
        command_print_help(invocation->command);
    else if (status == STATUS_OK)
        status = paths_check(arguments);
    if (status == STATUS_OK && !helps)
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
