#include "cluster/guard.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/files.h"
#include "base/process.h"
#include "base/socket.h"
#include "base/text.h"

#define ANSWER_SECONDS 40.0 /* above the sum of the guardian's own limits */

enum status guard_start(struct guard *guard)
{
    char path[PATH_MAX];
    int ends[2];
    program_own_path("gpubench-helper", path, sizeof path);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL(STATUS_ENVIRONMENT, "cannot start %s: %s", path, strerror(errno));
    enum status status = process_spawn((const char *[]){path, "guardian", NULL}, NULL,
                                       (struct child_files){-1, -1, -1, ends[1]}, &guard->pid);
    file_close(&ends[1]);
    if (status != STATUS_OK) {
        file_close(&ends[0]);
        return status;
    }
    guard->socket = ends[0];
    return guard_order(guard, GUARDIAN_MAKE_DIRECTORY, "", guard->directory,
                       sizeof guard->directory);
}

enum status guard_order(const struct guard *guard, enum guardian_order order, const char *text,
                        char *answer, size_t size)
{
    struct guardian_message message = {.order = order};
    TEXT_SET(message.text, "%s", text);
    if (!socket_send(guard->socket, &message, sizeof message, -1) ||
        !socket_ready(guard->socket, ANSWER_SECONDS) ||
        !socket_receive(guard->socket, &message, sizeof message, NULL))
        return FAIL(STATUS_ENVIRONMENT, "the guardian process (pid %d) does not answer",
                    (int)guard->pid);
    if (message.status != STATUS_OK)
        return FAIL(message.status, "%s", message.text);
    if (answer)
        text_format(answer, size, "%s", message.text);
    return STATUS_OK;
}

void guard_stop(struct guard *guard)
{
    int wait_status = 0;
    if (!guard->pid)
        return;
    file_close(&guard->socket);
    process_wait(guard->pid, ANSWER_SECONDS, &wait_status);
    guard->pid = 0;
}
