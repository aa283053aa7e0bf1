#include "shared/protocol/guardian.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shared/base/clock.h"
#include "shared/base/files.h"
#include "shared/base/socket.h"
#include "shared/base/text.h"
#include "shared/machine/mps_control.h"
#include "shared/protocol/link.h"

/* A socket's path holds 107 bytes, and MPS adds names of its own below ours. */
enum { TEMPORARY_ROOT_MAX = 48, PATH_ROOM = 128 };
#define RUN_PREFIX "gpubench-run-"
#define MPS_QUIT_SECONDS 5.0
#define MPS_EXIT_SECONDS 3.0

struct guardian {
    char directory[PATH_ROOM], pipes[PATH_ROOM], logs[PATH_ROOM];
    char adopted[PATH_MAX]; /* a temporary file elsewhere, to remove at the end */
    bool mps_started, mps_answers;
};

static const char *temporary_root(void)
{
    const char *root = getenv("TMPDIR");
    bool usable =
        root && root[0] == '/' && strlen(root) <= TEMPORARY_ROOT_MAX && access(root, W_OK) == 0;
    return usable ? root : "/tmp";
}

static void quit_daemon(const char *pipes)
{
    struct process_result unused;
    if (access(pipes, F_OK) == 0)
        mps_control(pipes, "quit", MPS_QUIT_SECONDS, &unused);
}

/* Removes a run directory whose guardian died. A live guardian holds a lock on its directory, and
 * takes it before it makes the workers' file. */
static void sweep_if_stale(const char *directory)
{
    char path[PATH_MAX];
    struct stat info;
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    TEXT_SET(path, WORKERS_LOCK_FORMAT, directory);
    if (fd >= 0 && fstat(fd, &info) == 0 && info.st_uid == geteuid() && access(path, F_OK) == 0 &&
        flock(fd, LOCK_EX | LOCK_NB) == 0) {
        TEXT_SET(path, GUARDIAN_MPS_PIPES_FORMAT, directory);
        quit_daemon(path);
        file_remove_tree(directory);
    }
    file_close(&fd);
}

static enum status make_directory(struct guardian *guardian)
{
    char path[PATH_ROOM];
    glob_t found;
    TEXT_SET(path, "%s/" RUN_PREFIX "??????", temporary_root());
    if (glob(path, GLOB_NOSORT, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            sweep_if_stale(found.gl_pathv[i]);
        globfree(&found);
    }

    TEXT_SET(path, "%s/" RUN_PREFIX "XXXXXX", temporary_root());
    if (mkdtemp(path)) {
        TEXT_SET(guardian->directory, "%s", path);
        TEXT_SET(guardian->pipes, GUARDIAN_MPS_PIPES_FORMAT, path);
        TEXT_SET(guardian->logs, "%s/mps-logs", path);
        flock(open(path, O_RDONLY | O_CLOEXEC), LOCK_EX);
        TEXT_SET(path, WORKERS_LOCK_FORMAT, guardian->directory);
        if (mknod(path, S_IFREG | 0600, 0) == 0)
            return STATUS_OK;
    }
    return FAIL(STATUS_ENVIRONMENT, "cannot make a directory in %s: %s; set TMPDIR to a local one",
                temporary_root(), strerror(errno));
}

static enum status start_mps(struct guardian *guardian, const char *devices)
{
    if ((mkdir(guardian->pipes, 0700) != 0 || mkdir(guardian->logs, 0700) != 0) && errno != EEXIST)
        return FAIL(STATUS_ENVIRONMENT, "cannot make %s: %s", guardian->pipes, strerror(errno));
    guardian->mps_started = true;
    TRY(mps_start_daemon(guardian->pipes, guardian->logs, devices));
    guardian->mps_answers = true;
    return STATUS_OK;
}

static void wait_for_workers(const struct guardian *guardian)
{
    char path[PATH_ROOM];
    TEXT_SET(path, WORKERS_LOCK_FORMAT, guardian->directory);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    double deadline = clock_seconds() + WORKER_DRAIN_SECONDS + 1;
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && clock_seconds() < deadline)
        clock_sleep(0.01);
    file_close(&fd);
}

static void stop_mps(struct guardian *guardian)
{
    if (!guardian->mps_started)
        return;
    wait_for_workers(guardian);
    quit_daemon(guardian->pipes);
    process_end_children(MPS_EXIT_SECONDS); /* the daemon, and any server that outlives it */
    file_remove_tree(guardian->pipes);
    guardian->mps_started = guardian->mps_answers = false;
}

static void keep_logs(const struct guardian *guardian, char *kept, size_t size)
{
    text_format(kept, size, "%s/gpubench-mps-logs-XXXXXX", temporary_root());
    if (access(guardian->logs, F_OK) != 0 || !mkdtemp(kept) || rename(guardian->logs, kept) != 0)
        kept[0] = '\0';
}

static enum status carry_out(struct guardian *guardian, struct guardian_message *message)
{
    switch (message->order) {
    case GUARDIAN_MAKE_DIRECTORY:
        if (!guardian->directory[0])
            TRY(make_directory(guardian));
        TEXT_SET(message->text, "%s", guardian->directory);
        break;
    case GUARDIAN_ADOPT_FILE:
        TEXT_SET(guardian->adopted, "%s", message->text);
        break;
    case GUARDIAN_START_MPS:
        return guardian->mps_answers ? STATUS_OK : start_mps(guardian, message->text);
    case GUARDIAN_STOP_MPS:
        stop_mps(guardian);
        break;
    case GUARDIAN_STOP_MPS_KEEP_LOGS:
        stop_mps(guardian);
        keep_logs(guardian, message->text, sizeof message->text);
        break;
    }
    return STATUS_OK;
}

/* Carries out one order. False if the client has gone. */
static bool serve_order(struct guardian *guardian, int socket)
{
    struct guardian_message message;
    if (!socket_receive(socket, &message, sizeof message, NULL))
        return false;
    message.status = carry_out(guardian, &message);
    if (message.status != STATUS_OK)
        TEXT_SET(message.text, "%s", failure_text());
    socket_send(socket, &message, sizeof message, -1);
    return true;
}

/* The last client's socket is left open: it learns from our exit that all is cleared away. */
static void serve_clients(struct guardian *guardian, int first, int listener)
{
    struct pollfd *watched = allocate(2, sizeof *watched);
    watched[0] = (struct pollfd){.fd = listener, .events = POLLIN};
    watched[1] = (struct pollfd){.fd = first, .events = POLLIN};
    for (size_t count = 2; count > 1;) {
        poll(watched, count, -1);
        int client = watched[0].revents ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1;
        if (client >= 0 && socket_is_own_user(client)) {
            watched = reallocate(watched, count + 1, sizeof *watched);
            watched[count++] = (struct pollfd){.fd = client, .events = POLLIN};
        } else {
            file_close(&client);
        }
        for (size_t i = count; i-- > 1;) {
            if (watched[i].revents && !serve_order(guardian, watched[i].fd)) {
                if (count > 2)
                    close(watched[i].fd);
                watched[i] = watched[--count];
            }
        }
    }
    free(watched);
}

void guardian_serve(int socket, int listener)
{
    /* A scheduler signals every process of a job, and we must outlive the rank to clean up. */
    static const int ignored[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    for (int i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGCONT);

    struct guardian guardian = {0};
    serve_clients(&guardian, socket, listener);
    file_close(&listener);
    if (guardian.adopted[0])
        unlink(guardian.adopted);
    stop_mps(&guardian);
    if (guardian.directory[0])
        file_remove_tree(guardian.directory);
}
