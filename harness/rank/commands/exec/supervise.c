/* Two processes stand between the user and the command. The outer one is what the user started: it
 * holds the lease, and may be killed at any time. The reaper, its child, adopts the command's
 * orphans and ends them all when the outer one dies, so that no work outlives its lease.
 *
 * All stay in one process group, so the terminal and its job control work as they would without us.
 * A signal to the group reaches the command directly, and the reaper too: that is how it knows not
 * to pass on the outer process's copy.
 *
 * Under MPS, Ctrl-C must not reach the command before its GPU work is ended. So there the reaper
 * has a session of its own and each copy a process group, and all signals are passed on. */
#include "rank/commands/exec/supervise.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shared/base/clock.h"
#include "shared/base/cpus.h"
#include "shared/base/log.h"
#include "shared/base/text.h"
#include "shared/machine/mps_clients.h"

#define GRACE_SECONDS 3.0            /* between SIGTERM and SIGKILL */
#define TOUCH_SECONDS 600.0          /* keeps the lease file from looking old */
#define GROUP_DELIVERY_SECONDS 0.005 /* for a signal to the group to reach the reaper too */
#define SAME_SIGNAL_SECONDS 0.5
#define RELAY (SIGRTMAX - 1) /* carries a signal's number to the reaper */
#define ORPHANED SIGRTMAX    /* tells the reaper that the outer process died */
enum { NOT_EXECUTABLE = 126, NOT_FOUND = 127 };

/* The reaper's view of the copies. */
struct reaper_state {
    char name[256];
    pid_t outer, *pids; /* 0 once reaped */
    int count, alive;
    int first_failure;         /* a wait status */
    double got_directly[NSIG]; /* when the reaper itself last got each signal */
    struct clients clients;
};

int copy_become(const struct copy *copy)
{
    char **argv = copy->command.items;
    cpus_bind(&copy->cpus, copy->numa_node);
    execvpe(argv[0], argv, copy->environment.entries);
    const int error = errno;
    log_message("cannot run %s: %s", argv[0], strerror(error));
    return error == ENOENT ? NOT_FOUND : NOT_EXECUTABLE;
}

/* A terminal or a launcher sends these to a whole process group. */
static bool is_for_groups(int number)
{
    static const int numbers[] = {SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGTSTP, SIGCONT, SIGWINCH};
    for (int i = 0; i < COUNT_OF(numbers); i++)
        if (number == numbers[i])
            return true;
    return false;
}

static void signal_copies(struct reaper_state *state, int number)
{
    const bool to_groups = state->clients.pipes && is_for_groups(number);
    clients_prepare_for(&state->clients, number, to_groups ? ALL_DESCENDANTS : ONLY_CHILDREN);
    for (int i = 0; i < state->count; i++)
        if (state->pids[i] > 0)
            kill(to_groups ? -state->pids[i] : state->pids[i], number);
}

static void start_copies(struct reaper_state *state, const struct copy *copies,
                         const sigset_t *mask)
{
    for (int i = 0; i < state->count && !state->first_failure; i++) {
        state->pids[i] = process_fork_tied(SIGKILL);
        if (state->clients.pipes && state->pids[i] >= 0)
            setpgid(state->pids[i], 0); /* in both, so that it holds whichever runs first */
        if (state->pids[i] == 0) {
            if (i > 0)
                dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
            sigprocmask(SIG_SETMASK, mask, NULL);
            _exit(copy_become(&copies[i]));
        }
        state->alive += state->pids[i] > 0;
        if (state->pids[i] < 0) {
            log_message("cannot start copy %d of %s: %s", i, state->name, strerror(errno));
            state->first_failure = W_EXITCODE(STATUS_ENVIRONMENT, 0);
            signal_copies(state, SIGTERM);
        }
    }
}

static void reap(struct reaper_state *state)
{
    int wait_status = 0;
    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;) {
        for (int i = 0; i < state->count; i++) {
            char how[80];
            if (state->pids[i] != pid)
                continue;
            state->pids[i] = 0;
            process_describe_end(wait_status, how, sizeof how);
            if (--state->alive > 0 && wait_status && !state->first_failure)
                log_message("copy %d of %s %s", i, state->name, how);
            if (!state->first_failure)
                state->first_failure = wait_status;
        }
    }
}

static void watch(struct reaper_state *state, double deadline)
{
    sigset_t all;
    sigfillset(&all);
    while (state->alive > 0 && clock_seconds() < deadline && getppid() == state->outer) {
        siginfo_t got;
        const struct timespec span = clock_span(fmin(TOUCH_SECONDS, deadline - clock_seconds()));
        const int number = sigtimedwait(&all, &got, &span);
        if (number == RELAY && got.si_value.sival_int > 0 && got.si_value.sival_int < NSIG) {
            double *direct = &state->got_directly[got.si_value.sival_int];
            if (clock_seconds() - *direct > SAME_SIGNAL_SECONDS)
                signal_copies(state, got.si_value.sival_int);
            *direct = 0;
        } else if (number > 0) {
            state->got_directly[number] = clock_seconds();
        }
        reap(state);
    }
}

/* Wakes the reaper for --max-time even if the whole job is suspended, so that its GPUs come free.
 */
static void wake_after(double seconds)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0)
        timer_settime(timer, 0, &(struct itimerspec){.it_value = clock_span(seconds)}, NULL);
}

/* A `pkill gpubench` that hit the reaper too would look like a signal to the whole group. */
static void change_name(char **argv)
{
    static const char name[] = "reaper";
    while (argv[1])
        argv++;
    size_t length = (size_t)(*argv + strlen(*argv) - program_invocation_name);
    prctl(PR_SET_NAME, name);
    memset(program_invocation_name, 0, length);
    text_format(program_invocation_name, length, "%s", name);
}

static int run_reaper(struct reaper_state *state, const struct copy *copies, char **argv,
                      struct supervision how, const sigset_t *mask)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (how.mps_pipes)
        setsid();
    start_copies(state, copies, mask);
    change_name(argv);
    if (how.max_seconds > 0)
        wake_after(how.max_seconds);
    watch(state, how.max_seconds > 0 ? clock_seconds() + how.max_seconds : INFINITY);

    const bool cut_short = state->alive > 0;
    if (cut_short && getppid() == state->outer) {
        log_message("%s has run for its --max-time of %g s; ending it", state->name,
                    how.max_seconds);
        state->first_failure = W_EXITCODE(STATUS_FAULT, 0);
        signal_copies(state, SIGTERM);
        signal_copies(state, SIGCONT);
        watch(state, clock_seconds() + GRACE_SECONDS);
    }
    if (cut_short || how.lease_fd >= 0) {
        clients_prepare_for(&state->clients, SIGKILL, ALL_DESCENDANTS);
        process_end_children(0);
    }
    if (getppid() == state->outer)
        kill(state->outer, SIGCONT); /* it may be suspended, and must exit to end the lease */
    return state->first_failure;
}

static int relay_until_end(pid_t reaper, const sigset_t *signals, int lease_fd)
{
    int wait_status = 0;
    while (waitpid(reaper, &wait_status, WNOHANG) == 0) {
        const struct timespec span = clock_span(TOUCH_SECONDS);
        futimens(lease_fd, NULL);
        const int number = sigtimedwait(signals, NULL, &span);
        if (number <= 0 || number == SIGCHLD)
            continue;
        clock_sleep(GROUP_DELIVERY_SECONDS);
        sigqueue(reaper, RELAY, (union sigval){.sival_int = number});
        if (number == SIGTSTP)
            raise(SIGSTOP);
    }
    return wait_status;
}

int copies_supervise(const struct copy *copies, int count, char **argv, struct supervision how)
{
    sigset_t signals, before;
    sigfillset(&signals);
    sigdelset(&signals, SIGTTIN); /* the terminal stops the whole group with these */
    sigdelset(&signals, SIGTTOU);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &before);

    struct reaper_state state = {.outer = getpid(), .count = count, .clients.pipes = how.mps_pipes};
    TEXT_SET(state.name, "%s", argv[0]);
    const pid_t reaper = process_fork_tied(ORPHANED);
    if (reaper == 0) {
        state.pids = allocate((size_t)count, sizeof(pid_t));
        _exit(pass_on_end(run_reaper(&state, copies, argv, how, &before)));
    }
    if (reaper > 0)
        return relay_until_end(reaper, &signals, how.lease_fd);
    log_message("cannot start %s: %s", argv[0], strerror(errno));
    return W_EXITCODE(STATUS_ENVIRONMENT, 0);
}

int pass_on_end(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    const int number = WTERMSIG(wait_status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* the command's core is the one that counts */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return 128 + number;
}
