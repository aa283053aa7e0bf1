/* Runs a user's program once: times it, reads its output, and leaves none of its processes behind.
 */
#include "shared/program/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lane/helper/capture.h"
#include "lane/helper/gpu_use.h"
#include "shared/base/clock.h"
#include "shared/base/cpus.h"
#include "shared/base/files.h"
#include "shared/base/process.h"
#include "shared/base/socket.h"
#include "shared/base/text.h"
#include "shared/machine/mps_clients.h"
#include "shared/protocol/link.h"

#define GRACE_SECONDS 1.0 /* between SIGTERM and SIGKILL */
#define LAST_OUTPUT_SECONDS 1.0
/* A watched copy is looked at often at first, in case it is short. */
#define LOOK_SHORTEST_SECONDS 0.001
#define LOOK_LONGEST_SECONDS 0.02

enum { OUTPUT, ERRORS, STREAMS };

struct copy {
    struct copy_order order;
    struct copy_reply reply;
    int socket, child_signals;
    struct metric *metric;
    struct capture streams[STREAMS];
    struct gpu_watch watch;
    struct clients clients;
    int *exec_error; /* shared with the child */
    pid_t pid;
    bool ended;
    int wait_status;
};

static enum status get_ready(struct copy *copy)
{
    const struct copy_order *order = &copy->order;
    char path[PATH_MAX];
    TEXT_SET(path, WORKERS_LOCK_FORMAT, order->run_directory);
    flock(open(path, O_RDONLY | O_CLOEXEC), LOCK_SH); /* the MPS daemon waits for us */
    cpus_bind(&order->cpus, order->numa_node);
    copy->clients.pipes = order->under_mps ? getenv("CUDA_MPS_PIPE_DIRECTORY") : NULL;
    if (order->watched)
        gpu_watch_open(&copy->watch, order, copy->clients.pipes);
    if (order->folder[0] && (chdir(order->folder) != 0 || !getcwd(path, sizeof path)))
        return FAIL(STATUS_USAGE, "%s", strerror(errno));
    if (order->folder[0])
        setenv("PWD", path, 1);
    if (order->metric[0])
        TRY(metric_open(order->metric, &copy->metric));
    for (int i = 0; i < STREAMS; i++)
        TRY(capture_open(&copy->streams[i], copy->metric));
    copy->exec_error =
        mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (copy->exec_error == MAP_FAILED || copy->child_signals < 0)
        return FAIL(STATUS_ENVIRONMENT, "%s", strerror(errno));
    return STATUS_OK;
}

static enum status start(struct copy *copy, char **words)
{
    copy->reply.start = clock_seconds();
    copy->pid = process_fork_tied(SIGKILL);
    if (copy->pid < 0)
        return FAIL(STATUS_ENVIRONMENT, "%s", strerror(errno));
    if (copy->pid == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        setpgid(0, 0);
        dup2(copy->streams[OUTPUT].write_fd, STDOUT_FILENO);
        dup2(copy->streams[ERRORS].write_fd, STDERR_FILENO);
        closefrom(STDERR_FILENO + 1);
        execvp(words[0], words);
        *copy->exec_error = errno;
        _exit(EXIT_FAILURE);
    }
    for (int i = 0; i < STREAMS; i++)
        file_close(&copy->streams[i].write_fd);
    return STATUS_OK;
}

/* Its orphans are our children too. */
static void reap(struct copy *copy)
{
    struct signalfd_siginfo signal_info;
    struct rusage usage;
    int wait_status = 0;
    const double now = clock_seconds();
    while (read(copy->child_signals, &signal_info, sizeof signal_info) > 0)
        continue;
    for (pid_t pid; (pid = wait4(-1, &wait_status, WNOHANG, &usage)) > 0;) {
        if (pid == copy->pid) {
            copy->ended = true;
            copy->wait_status = wait_status;
            copy->reply.end = now;
            copy->reply.host_bytes = (uint64_t)usage.ru_maxrss * 1024;
        }
    }
}

/* Reads its output until it ends, the time has come, or the rank has gone. */
static void follow(struct copy *copy, double deadline)
{
    double next_look = copy->order.watched ? 0 : INFINITY;
    while (!copy->ended && clock_seconds() < deadline) {
        struct pollfd watched[] = {{.fd = copy->streams[OUTPUT].fd, .events = POLLIN},
                                   {.fd = copy->streams[ERRORS].fd, .events = POLLIN},
                                   {.fd = copy->child_signals, .events = POLLIN},
                                   {.fd = copy->socket, .events = POLLIN}};
        const struct timespec span = clock_span(fmin(deadline, next_look) - clock_seconds());
        ppoll(watched, COUNT_OF(watched), &span, NULL);
        if (watched[STREAMS].revents)
            reap(copy);
        for (int i = 0; i < STREAMS; i++)
            if (watched[i].revents)
                capture_read(&copy->streams[i]);
        if (watched[STREAMS + 1].revents) {
            file_close(&copy->socket);
            return;
        }
        if (!copy->ended && clock_seconds() >= next_look) {
            gpu_watch_look(&copy->watch);
            const double pause = (clock_seconds() - copy->reply.start) / 10;
            next_look =
                clock_seconds() + fmin(LOOK_LONGEST_SECONDS, fmax(LOOK_SHORTEST_SECONDS, pause));
        }
    }
}

/* A script may print through a process of its own, such as tee, which ends a moment after it. */
static void await_last_output(struct copy *copy)
{
    struct capture *streams = copy->streams;
    const double deadline = clock_seconds() + LAST_OUTPUT_SECONDS;
    while ((streams[OUTPUT].fd >= 0 || streams[ERRORS].fd >= 0) && clock_seconds() < deadline) {
        struct pollfd watched[] = {{.fd = streams[OUTPUT].fd, .events = POLLIN},
                                   {.fd = streams[ERRORS].fd, .events = POLLIN}};
        const struct timespec span = clock_span(deadline - clock_seconds());
        ppoll(watched, STREAMS, &span, NULL);
        for (int i = 0; i < STREAMS; i++)
            capture_read(&streams[i]);
    }
}

/* What a copy leaves running would slow the next run, so that goes too. */
static void end_all(struct copy *copy)
{
    if (!copy->ended) {
        clients_prepare_for(&copy->clients, SIGTERM, ALL_DESCENDANTS);
        kill(-copy->pid, SIGTERM);
        kill(-copy->pid, SIGCONT);
        follow(copy, clock_seconds() + GRACE_SECONDS);
    }
    if (waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) != 0)
        return; /* there is no child left */
    clients_prepare_for(&copy->clients, SIGKILL, ALL_DESCENDANTS);
    process_end_children(0);
}

static enum copy_ending take_metric(struct copy *copy)
{
    /* The two streams have no order in time, so one of them has to come first. */
    const struct capture *source =
        &copy->streams[copy->streams[OUTPUT].match.found ? OUTPUT : ERRORS];
    if (!copy->metric || metric_value(&source->match, &copy->reply.printed) == STATUS_OK)
        return COPY_SUCCEEDED;
    TEXT_SET(copy->reply.what, "%s", failure_text());
    return COPY_BAD_METRIC;
}

static enum copy_ending judge_end(struct copy *copy, bool timed_out)
{
    struct copy_reply *reply = &copy->reply;
    if (timed_out) {
        TEXT_SET(reply->what, "was ended after its --timeout of %g s", copy->order.timeout_seconds);
        return COPY_TIMED_OUT;
    }
    if (copy->wait_status == 0)
        return take_metric(copy);
    process_describe_end(copy->wait_status, reply->what, sizeof reply->what);
    for (int i = 0; i < STREAMS; i++)
        if (capture_says_out_of_memory(&copy->streams[i]))
            return COPY_OUT_OF_MEMORY;
    return COPY_FAILED;
}

static void quote_output(struct copy *copy)
{
    char *out = copy->reply.output;
    const size_t size = sizeof copy->reply.output;
    capture_quote(&copy->streams[ERRORS], "standard error", size * 2 / 3, out, size);
    capture_quote(&copy->streams[OUTPUT], "standard output", size - strlen(out), out, size);
    if (!*out)
        text_format(out, size, " It printed nothing.");
}

static const char *why_not_found(const char *program)
{
    if (strchr(program, '/') && access(program, F_OK) == 0)
        return ". The file is there, but the interpreter on its first line is not; Windows line "
               "ends cause that";
    if (strpbrk(program, " ="))
        return ". There is no shell: use -- sh -c '...', or -- env NAME=VALUE COMMAND";
    return "";
}

static enum status run(struct copy *copy, char **words)
{
    TRY(start(copy, words));
    follow(copy, copy->reply.start + copy->order.timeout_seconds);
    const bool timed_out = !copy->ended;
    if (copy->ended && (copy->metric || copy->wait_status != 0))
        await_last_output(copy);
    end_all(copy);
    if (*copy->exec_error)
        return FAIL(STATUS_USAGE, "%s%s", strerror(*copy->exec_error),
                    *copy->exec_error == ENOENT ? why_not_found(words[0]) : "");
    for (int i = 0; i < STREAMS; i++)
        capture_finish(&copy->streams[i]);
    if (copy->order.watched)
        copy->reply.gpu = gpu_watch_result(&copy->watch, copy->reply.end);
    copy->reply.ending = judge_end(copy, timed_out);
    if (copy->reply.ending != COPY_SUCCEEDED)
        quote_output(copy);
    return STATUS_OK;
}

/* A scheduler signals every process of a job, and we must outlive the rank to end the copy. So all
 * signals are blocked, and the end of a child is read from the descriptor that this gives. */
static int block_signals(void)
{
    sigset_t all, child;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    return signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC);
}

void copy_serve(int socket, char **words)
{
    static struct copy copy; /* the process ends straight afterwards */
    char go = 0;
    copy.socket = socket;
    copy.child_signals = block_signals();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (!socket_receive(socket, &copy.order, sizeof copy.order, NULL))
        return;
    enum status status = get_ready(&copy);
    if (!socket_send(socket, &go, 1, -1) || !socket_receive(socket, &go, 1, NULL))
        return;
    if (status == STATUS_OK)
        status = run(&copy, words);
    if (status != STATUS_OK) {
        copy.reply.ending = COPY_NOT_STARTED;
        TEXT_SET(copy.reply.what, "%s", failure_text());
    }
    /* Other copies may still be running, so this one's exit waits until the rank hangs up. */
    if (socket_send(copy.socket, &copy.reply, sizeof copy.reply, -1))
        socket_receive(copy.socket, &go, 1, NULL);
}
