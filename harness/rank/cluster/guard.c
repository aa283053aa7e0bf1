#include "rank/cluster/guard.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "shared/base/clock.h"
#include "shared/base/files.h"
#include "shared/base/process.h"
#include "shared/base/socket.h"
#include "shared/base/text.h"

#define ANSWER_SECONDS 40.0 /* above the sum of the guardian's own limits */
enum { JOIN_ATTEMPTS = 200 };

static enum status start_guardian(struct guard *guard, int listener)
{
    char path[PATH_MAX];
    int ends[2];
    program_own_path("gpubench-helper", path, sizeof path);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL(STATUS_ENVIRONMENT, "cannot start %s: %s", path, strerror(errno));
    enum status status = process_spawn(
        (const char *[]){path, "guardian", NULL}, NULL,
        (struct child_files){.input = listener, .output = -1, .errors = -1, .extra = ends[1]},
        &guard->pid);
    file_close(&ends[1]);
    if (status != STATUS_OK) {
        file_close(&ends[0]);
        return status;
    }
    guard->socket = ends[0];
    guard->connected = true;
    return STATUS_OK;
}

static enum status ask_directory(struct guard *guard)
{
    return guard_order(guard, GUARDIAN_MAKE_DIRECTORY, "", guard->directory,
                       sizeof guard->directory);
}

enum status guard_start(struct guard *guard)
{
    TRY(start_guardian(guard, -1));
    return ask_directory(guard);
}

enum status guard_share(struct guard *guard, const char *name)
{
    char address[104];
    TEXT_SET(address, "@gpubench-%u-%s", geteuid(), name);
    /* A guardian may be leaving just as we come, or still be starting. */
    for (int attempt = 0; attempt < JOIN_ATTEMPTS; attempt++, clock_sleep(0.01)) {
        int listener = -1;
        if (socket_listen(address, &listener) == STATUS_OK) {
            enum status status = start_guardian(guard, listener);
            file_close(&listener);
            return status == STATUS_OK ? ask_directory(guard) : status;
        }
        guard->connected = socket_connect(address, &guard->socket) == STATUS_OK &&
                           socket_is_own_user(guard->socket) && ask_directory(guard) == STATUS_OK;
        if (guard->connected)
            return STATUS_OK;
        file_close(&guard->socket);
    }
    return FAIL(STATUS_ENVIRONMENT, "cannot join the other ranks' MPS daemon at %s", address);
}

enum status guard_order(const struct guard *guard, enum guardian_order order, const char *text,
                        char *answer, size_t size)
{
    struct guardian_message message = {.order = order};
    TEXT_SET(message.text, "%s", text);
    if (!socket_send(guard->socket, &message, sizeof message, -1) ||
        !socket_ready(guard->socket, ANSWER_SECONDS) ||
        !socket_receive(guard->socket, &message, sizeof message, NULL))
        return FAIL(STATUS_ENVIRONMENT, "the guardian process, gpubench-helper, does not answer");
    if (message.status != STATUS_OK)
        return FAIL(message.status, "%s", message.text);
    if (answer)
        text_format(answer, size, "%s", message.text);
    return STATUS_OK;
}

void guard_stop(struct guard *guard)
{
    int wait_status = 0;
    if (!guard->connected)
        return;
    shutdown(guard->socket, SHUT_WR);
    socket_ready(guard->socket, ANSWER_SECONDS);
    file_close(&guard->socket);
    if (guard->pid)
        process_wait(guard->pid, 0.01, &wait_status);
    *guard = (struct guard){0};
}
