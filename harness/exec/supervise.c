#include "exec/supervise.h"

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

#include "base/clock.h"
#include "base/cpus.h"
#include "base/log.h"

#define GRACE_SECONDS 3.0 /* between SIGTERM and SIGKILL */
#define TOUCH_SECONDS 600.0
enum { NOT_EXECUTABLE = 126, NOT_FOUND = 127 };

struct family {
    pid_t *pids; /* 0 once reaped */
    int count, alive;
    int first_failure;
};

int copy_become(const struct copy *copy, char **argv)
{
    cpus_bind(&copy->cpus, copy->numa_node);
    execvpe(argv[0], argv, copy->environment.entries);
    const int error = errno;
    log_message("cannot run %s: %s", argv[0], strerror(error));
    return error == ENOENT ? NOT_FOUND : NOT_EXECUTABLE;
}

/* Children stay in our process group, so the terminal and its job control work as without us. */
static pid_t start_child(const struct copy *copy, char **argv, bool gets_input,
                         const sigset_t *mask)
{
    const pid_t parent = getpid(), child = fork();
    if (child != 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* its lease and its daemon end with us */
    if (getppid() != parent)
        _exit(STATUS_FAULT);
    if (!gets_input)
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    sigprocmask(SIG_SETMASK, mask, NULL);
    _exit(copy_become(copy, argv));
}

static void reap(struct family *family)
{
    int wait_status = 0;
    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;) {
        for (int i = 0; i < family->count; i++) {
            if (family->pids[i] == pid) {
                family->pids[i] = 0;
                family->alive--;
                family->first_failure = family->first_failure ? family->first_failure : wait_status;
            }
        }
    }
}

static void forward(const struct family *family, const siginfo_t *signal)
{
    /* What the terminal sends has reached the children already. */
    bool from_keyboard = signal->si_code == SI_KERNEL && signal->si_signo != SIGHUP;
    if (signal->si_signo == SIGCHLD || from_keyboard)
        return;
    for (int i = 0; i < family->count; i++)
        if (family->pids[i] > 0)
            kill(family->pids[i], signal->si_signo);
}

/* A job that was suspended, with us, must still give its GPUs back. */
static void wake_after(double seconds)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0)
        timer_settime(timer, 0, &(struct itimerspec){.it_value = clock_span(seconds)}, NULL);
}

static void watch(struct family *family, const sigset_t *signals, double deadline, int lease_fd)
{
    while (family->alive > 0 && clock_seconds() < deadline) {
        siginfo_t signal;
        const struct timespec span = clock_span(fmin(TOUCH_SECONDS, deadline - clock_seconds()));
        futimens(lease_fd, NULL);
        if (sigtimedwait(signals, &signal, &span) > 0)
            forward(family, &signal);
        reap(family);
    }
}

int copies_supervise(const struct copy *copies, int count, char **argv, struct supervision how)
{
    sigset_t signals, before;
    sigfillset(&signals);
    static const int own[] = {SIGTSTP, SIGTTIN, SIGTTOU}; /* we stop along with the children */
    for (int i = 0; i < COUNT_OF(own); i++)
        sigdelset(&signals, own[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &before);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    struct family family = {allocate((size_t)count, sizeof(pid_t)), count, 0, 0};
    for (int i = 0; i < count && !family.first_failure; i++) {
        family.pids[i] = start_child(&copies[i], argv, i == 0, &before);
        family.alive += family.pids[i] > 0;
        if (family.pids[i] < 0) {
            log_message("cannot start copy %d of %s: %s", i, argv[0], strerror(errno));
            family.first_failure = W_EXITCODE(STATUS_ENVIRONMENT, 0);
            forward(&family, &(siginfo_t){.si_signo = SIGTERM});
        }
    }
    const double deadline = how.max_seconds > 0 ? clock_seconds() + how.max_seconds : INFINITY;
    if (how.max_seconds > 0)
        wake_after(how.max_seconds);
    watch(&family, &signals, deadline, how.lease_fd);

    if (family.alive > 0) {
        signal(SIGTTOU, SIG_IGN); /* we may have been woken in the background */
        log_message("%s has run for its --max-time of %g s; ending it", argv[0], how.max_seconds);
        forward(&family, &(siginfo_t){.si_signo = SIGTERM});
        forward(&family, &(siginfo_t){.si_signo = SIGCONT});
        watch(&family, &signals, clock_seconds() + GRACE_SECONDS, how.lease_fd);
        family.first_failure = W_EXITCODE(STATUS_FAULT, 0);
        process_end_children(0, how.spared);
    }
    free(family.pids);
    return family.first_failure;
}

int pass_on_end(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    const int number = WTERMSIG(wait_status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* the command's core is the one that counts */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return 128 + number;
}
