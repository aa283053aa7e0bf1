#include "shared/base/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "shared/base/files.h"
#include "shared/base/socket.h"
#include "shared/base/text.h"

#define HANDOVER_SECONDS 30.0

static int first_error;

/* stdio remembers that a write failed, but not why. */
static ssize_t write_stdout(void *cookie, const char *data, size_t bytes)
{
    (void)cookie;
    if (file_write_all(STDOUT_FILENO, data, bytes))
        return (ssize_t)bytes;
    if (!first_error)
        first_error = errno;
    return 0;
}

static void choose_buffering(void)
{
    setvbuf(stdout, NULL, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF, 0);
}

void streams_open(void)
{
    /* A closed standard stream's number must not go to one of our own files. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    stdout = allocated(fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_stdout}));
    choose_buffering();
}

enum status streams_check(void)
{
    fflush(stdout);
    const int copy = dup(STDOUT_FILENO); /* NFS reports a full disk only on closing */
    if (copy >= 0 && close(copy) != 0 && !first_error)
        first_error = errno;
    if (first_error)
        return FAIL(STATUS_ENVIRONMENT, "cannot write to standard output: %s",
                    strerror(first_error));
    return STATUS_OK;
}

void streams_survive_failure(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static void hand_over(int listener)
{
    for (;;) {
        int rank = socket_ready(listener, HANDOVER_SECONDS) ? accept(listener, NULL, NULL) : -1;
        if (rank >= 0 && socket_is_own_user(rank)) {
            for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
                socket_send(rank, &fd, sizeof fd, fd);
            return;
        }
        file_close(&rank);
    }
}

enum status streams_offer(void)
{
    char address[64];
    unsigned long long nonce = 0;
    int listener = -1;
    if (getrandom(&nonce, sizeof nonce, 0) < 0)
        return FAIL(STATUS_ENVIRONMENT, "cannot name a socket: %s", strerror(errno));
    TEXT_SET(address, "@gpubench-streams-%016llx", nonce);
    TRY(socket_listen(address, &listener));
    const pid_t parent = getpid(), child = fork();
    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            hand_over(listener);
        _exit(0);
    }
    const int error = errno;
    file_close(&listener);
    if (child < 0)
        return FAIL(STATUS_ENVIRONMENT, "cannot start a process: %s", strerror(error));
    setenv(STREAMS_OFFER_VARIABLE, address, 1);
    return STATUS_OK;
}

void streams_adopt(void)
{
    const char *address = getenv(STREAMS_OFFER_VARIABLE);
    int holder = -1;
    if (!address || socket_connect(address, &holder) != STATUS_OK)
        return;
    signal(SIGTTOU, SIG_IGN); /* mpirun has put us outside the terminal's foreground group */
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && socket_is_own_user(holder); fd++) {
        int number = 0, stream = -1;
        if (socket_ready(holder, HANDOVER_SECONDS) &&
            socket_receive(holder, &number, sizeof number, &stream) && stream >= 0)
            dup2(stream, fd);
        file_close(&stream);
    }
    file_close(&holder);
    unsetenv(STREAMS_OFFER_VARIABLE);
    choose_buffering();
}
