/* gpubench-helper: the small processes that gpubench starts, other than workers.
 *   survey     writes a struct survey to descriptor 3
 *   watch      follows the GPUs that its arguments name, for the socket on descriptor 3
 *   copy       runs the command in its arguments once, for the socket on descriptor 3
 *   guardian   serves the socket on descriptor 3, and standard input if that is a listening one */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shared/base/files.h"
#include "shared/base/log.h"
#include "shared/base/process.h"
#include "shared/machine/survey.h"
#include "shared/machine/watch.h"
#include "shared/program/copy.h"
#include "shared/protocol/guardian.h"

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "survey") == 0) {
        static struct survey survey;
        process_die_with_parent();
        survey_take(&survey);
        return file_write_all(CHILD_EXTRA_FD, &survey, sizeof survey) ? STATUS_OK : STATUS_FAULT;
    }
    if (argc > 2 && strcmp(argv[1], "watch") == 0) {
        process_die_with_parent();
        watch_serve(CHILD_EXTRA_FD, argv + 2, argc - 2);
        return STATUS_OK;
    }
    if (argc > 2 && strcmp(argv[1], "copy") == 0) {
        copy_serve(CHILD_EXTRA_FD, argv + 2);
        return STATUS_OK;
    }
    if (argc == 2 && strcmp(argv[1], "guardian") == 0) {
        struct stat input;
        bool listening = fstat(STDIN_FILENO, &input) == 0 && S_ISSOCK(input.st_mode);
        guardian_serve(CHILD_EXTRA_FD, listening ? STDIN_FILENO : -1);
        return STATUS_OK;
    }
    log_message("%s is a part of gpubench; run gpubench instead", program_invocation_short_name);
    return STATUS_USAGE;
}
