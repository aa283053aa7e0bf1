#include "shared/machine/watch.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>

#include "shared/base/files.h"
#include "shared/base/process.h"
#include "shared/base/socket.h"

#define EXIT_SECONDS 1.0

enum status watch_start(struct watch *watch, const char *const *uuids)
{
    char path[PATH_MAX];
    const char *argv[GPUS_MAX + 3] = {path, "watch"};
    int ends[2];
    for (int i = 0; i < GPUS_MAX && uuids[i]; i++)
        argv[2 + i] = uuids[i];
    program_own_path("gpubench-helper", path, sizeof path);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL(STATUS_ENVIRONMENT, "cannot start %s: %s", path, strerror(errno));
    *watch = (struct watch){.socket = ends[0]};
    const enum status status = process_spawn(
        argv, NULL, (struct child_files){.input = -1, .output = -1, .errors = -1, .extra = ends[1]},
        &watch->pid);
    file_close(&ends[1]);
    if (status != STATUS_OK) {
        file_close(&watch->socket);
        watch->pid = 0;
    }
    return status;
}

enum status watch_ask(struct watch *watch, double seconds, struct watch_state *state)
{
    struct watch_state answer;
    const bool sent = socket_send(watch->socket, "", 1, -1);
    const bool hung = sent && !socket_ready(watch->socket, seconds);
    const bool given = sent && !hung && socket_receive(watch->socket, &answer, sizeof answer, NULL);
    if (given && !answer.error) {
        *state = answer;
        return STATUS_OK;
    }
    watch_stop(watch);
    if (given)
        return FAIL(STATUS_ENVIRONMENT, "NVML failed with error %d", answer.error);
    if (hung)
        return FAIL(STATUS_FAULT, "NVML gave no answer in %g s", seconds);
    return FAIL(STATUS_FAULT, "the process that asks NVML died");
}

void watch_stop(struct watch *watch)
{
    int wait_status = 0;
    if (!watch->pid)
        return;
    file_close(&watch->socket);
    process_end(watch->pid, EXIT_SECONDS, &wait_status);
    watch->pid = 0;
}
