#include "rank/launch/offline.h"

#include <signal.h>
#include <stdlib.h>

#include "rank/launch/paths.h"
#include "shared/base/deliver.h"
#include "shared/base/log.h"
#include "shared/machine/launcher.h"

static enum status parse_and_run(const struct invocation *invocation, struct arguments *arguments,
                                 enum status (*body)(const struct arguments *, int operand_count))
{
    TRY(arguments_parse(invocation->command, invocation->words, arguments));
    if (arguments->options.help) {
        command_print_help(invocation->command);
        return STATUS_OK;
    }
    TRY(paths_check(arguments));
    int count = 0;
    while (arguments->rest[count])
        count++;
    return body(arguments, count);
}

enum status with_files(const struct invocation *invocation,
                       enum status (*body)(const struct arguments *, int operand_count))
{
    if (launcher_detect().rank > 0)
        return STATUS_OK;
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then reported as a full disk is */
    struct arguments *arguments = allocate(1, sizeof *arguments);
    const enum status status = parse_and_run(invocation, arguments, body);
    if (status > STATUS_VERDICT)
        log_message("%s", failure_text());
    arguments_free(arguments);
    free(arguments);
    return status;
}

enum format chosen_format(const struct arguments *arguments)
{
    if (arguments_given(arguments, "format"))
        return (enum format)arguments->options.compare.format;
    return format_of_path(arguments->options.output, FORMAT_TEXT);
}
