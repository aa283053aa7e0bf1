#include "shared/base/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <pwd.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shared/base/clock.h"
#include "shared/base/files.h"
#include "shared/base/text.h"

struct environment environment_copy(char *const *entries)
{
    struct environment copy = {0};
    while (entries[copy.count])
        copy.count++;
    copy.entries = allocate((size_t)copy.count + 1, sizeof *copy.entries);
    for (int i = 0; i < copy.count; i++)
        copy.entries[i] = duplicate(entries[i]);
    return copy;
}

void environment_set(struct environment *environment, const char *name, const char *value)
{
    size_t length = strlen(name);
    int kept = 0;
    for (int i = 0; i < environment->count; i++) {
        char *entry = environment->entries[i];
        if (strncmp(entry, name, length) == 0 && entry[length] == '=')
            free(entry);
        else
            environment->entries[kept++] = entry;
    }
    environment->entries = reallocate(environment->entries, (size_t)kept + 2, sizeof(char *));
    if (value) {
        size_t size = length + strlen(value) + 2;
        environment->entries[kept] = allocate(size, 1);
        text_format(environment->entries[kept++], size, "%s=%s", name, value);
    }
    environment->entries[kept] = NULL;
    environment->count = kept;
}

void environment_free(struct environment *environment)
{
    for (int i = 0; i < environment->count; i++)
        free(environment->entries[i]);
    free(environment->entries);
    *environment = (struct environment){0};
}

static void close_inherited(posix_spawn_file_actions_t *actions)
{
#if __GLIBC_PREREQ(2, 34)
    posix_spawn_file_actions_addclosefrom_np(actions, CHILD_EXTRA_FD + 1);
#else
    for (int fd = CHILD_EXTRA_FD + 1, end = (int)fmin(getdtablesize(), 65536); fd < end; fd++)
        if (fcntl(fd, F_GETFD) == 0)
            posix_spawn_file_actions_addclose(actions, fd);
#endif
}

enum status process_spawn(const char *const *argv, const struct environment *environment,
                          struct child_files files, pid_t *pid)
{
    const int sources[] = {files.input, files.output, files.errors, files.extra};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd < COUNT_OF(sources); fd++) {
        if (sources[fd] < 0)
            posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
        else
            posix_spawn_file_actions_adddup2(&actions, sources[fd], fd);
    }
    close_inherited(&actions);

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    int error = posix_spawnp(pid, argv[0], &actions, &attributes, (char *const *)argv,
                             environment ? environment->entries : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return FAIL(STATUS_ENVIRONMENT, "cannot start %s: %s", argv[0], strerror(error));
    return STATUS_OK;
}

bool process_wait(pid_t pid, double seconds, int *wait_status)
{
    double start = clock_seconds();
    for (;;) {
        pid_t ended = waitpid(pid, wait_status, WNOHANG);
        if (ended == pid || (ended < 0 && errno != EINTR))
            return true;
        double waited = clock_seconds() - start;
        if (waited >= seconds)
            return false;
        clock_sleep(fmin(0.02, 0.0005 + waited / 10));
    }
}

bool process_end(pid_t pid, double seconds, int *wait_status)
{
    if (process_wait(pid, seconds, wait_status))
        return true;
    const bool stopped = process_is_stopped(pid);
    kill(-pid, SIGKILL);
    process_wait(pid, 1, wait_status); /* a process stuck in a driver may never die */
    if (stopped)
        *wait_status = W_STOPCODE(SIGSTOP);
    return false;
}

bool process_was_signalled(int wait_status, bool timed_out)
{
    static const int from_outside[] = {SIGKILL, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGXCPU};
    for (int i = 0; !timed_out && i < COUNT_OF(from_outside); i++)
        if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == from_outside[i])
            return true;
    return WIFSTOPPED(wait_status);
}

void process_describe_end(int wait_status, char *out, size_t size)
{
    if (WIFSTOPPED(wait_status))
        text_format(out, size, "was stopped by a signal");
    else if (WIFSIGNALED(wait_status))
        text_format(out, size, "was killed by signal %d (%s)", WTERMSIG(wait_status),
                    strsignal(WTERMSIG(wait_status)));
    else
        text_format(out, size, "exited with status %d", WEXITSTATUS(wait_status));
}

enum status process_run(const char *const *argv, const struct environment *environment,
                        const char *input, int extra_fd, double seconds,
                        struct process_result *result)
{
    /* Files, not pipes: a daemon that keeps its output open must not keep us waiting. */
    int in = memfd_create("input", MFD_CLOEXEC), out = memfd_create("output", MFD_CLOEXEC);
    *result = (struct process_result){0};
    pid_t pid = 0;
    enum status status = STATUS_OK;
    if (in < 0 || out < 0 || pwrite(in, input, strlen(input), 0) < 0)
        status = FAIL(STATUS_ENVIRONMENT, "cannot start %s: %s", argv[0], strerror(errno));
    else
        status = process_spawn(
            argv, environment,
            (struct child_files){.input = in, .output = out, .errors = out, .extra = extra_fd},
            &pid);
    if (status == STATUS_OK) {
        result->timed_out = !process_end(pid, seconds, &result->wait_status);
        char raw[sizeof result->output] = "";
        if (pread(out, raw, sizeof raw - 1, 0) > 0)
            TEXT_SET(result->output, "%s", text_trim(raw));
    }
    file_close(&in);
    file_close(&out);
    return status;
}

pid_t process_fork_tied(int death_signal)
{
    const pid_t parent = getpid(), child = fork();
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, death_signal) != 0 || getppid() != parent))
        _exit(STATUS_FAULT);
    return child;
}

void process_die_with_parent(void)
{
    const char *text = getenv(PARENT_VARIABLE);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const pid_t parent = text ? (pid_t)strtol(text, NULL, 10) : getppid();
    if (getppid() != parent && !process_descends_from(getpid(), parent))
        _exit(STATUS_FAULT);
}

bool process_inspect(pid_t pid, struct process_info *info)
{
    char line[512];
    if (!file_read_short(line, sizeof line, "/proc/%d/stat", (int)pid))
        return false;
    const char *open = strchr(line, '('), *close = strrchr(line, ')');
    if (!open || !close || strlen(close) < 5)
        return false;
    TEXT_SET(info->name, "%.*s", (int)(close - open - 1), open + 1);
    info->state = close[2];
    info->parent = (pid_t)strtol(close + 4, NULL, 10);
    struct stat directory;
    TEXT_SET(line, "/proc/%d", (int)pid);
    info->user = stat(line, &directory) == 0 ? directory.st_uid : 0;
    return true;
}

bool process_is_stopped(pid_t pid)
{
    struct process_info info;
    return process_inspect(pid, &info) && info.state == 'T';
}

bool process_descends_from(pid_t pid, pid_t ancestor)
{
    for (struct process_info info; pid > 0 && process_inspect(pid, &info); pid = info.parent)
        if (info.parent == ancestor)
            return true;
    return false;
}

bool signal_is_fatal(int number)
{
    static const int harmless[] = {SIGCHLD, SIGCONT, SIGURG,  SIGWINCH,
                                   SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
    for (int i = 0; i < COUNT_OF(harmless); i++)
        if (number == harmless[i])
            return false;
    return true;
}

static bool mask_holds(const char *status, const char *mask, int number)
{
    const char *line = strstr(status, mask);
    return line && ((strtoull(line + strlen(mask), NULL, 16) >> (number - 1)) & 1);
}

enum signal_response process_response(pid_t pid, int number)
{
    char status[16384];
    file_read_short(status, sizeof status, "/proc/%d/status", (int)pid);
    if (mask_holds(status, "\nSigIgn:", number))
        return SIGNAL_IGNORED;
    if (mask_holds(status, "\nSigCgt:", number) || mask_holds(status, "\nSigBlk:", number))
        return SIGNAL_HANDLED;
    return SIGNAL_DEFAULT;
}

void user_name(uid_t user, char *out, size_t size)
{
    const struct passwd *entry = getpwuid(user);
    if (entry)
        text_format(out, size, "%s", entry->pw_name);
    else
        text_format(out, size, "%u", user);
}

bool process_variable(pid_t pid, const char *name, char *value, size_t size)
{
    char path[64], *block = NULL;
    size_t length = 0;
    bool found = false;
    value[0] = '\0';
    TEXT_SET(path, "/proc/%d/environ", (int)pid);
    if (file_read(path, 16 << 20, &block, &length) != STATUS_OK)
        return false;
    for (const char *entry = block; entry < block + length && !found; entry += strlen(entry) + 1) {
        found = text_starts(entry, name) && entry[strlen(name)] == '=';
        if (found)
            text_format(value, size, "%s", entry + strlen(name) + 1);
    }
    free(block);
    return found;
}

int process_children(pid_t parent, pid_t **children)
{
    int count = 0;
    *children = NULL;
    DIR *processes = opendir("/proc");
    if (!processes)
        return 0;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        struct process_info info;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && process_inspect(pid, &info) && info.parent == parent) {
            *children = reallocate(*children, (size_t)count + 1, sizeof pid);
            (*children)[count++] = pid;
        }
    }
    closedir(processes);
    return count;
}

static bool is_among(pid_t pid, const pid_t *pids, int count)
{
    for (int i = 0; i < count; i++)
        if (pids[i] == pid)
            return true;
    return false;
}

void process_end_children(double seconds)
{
    process_end_other_children(seconds, NULL, 0);
}

void process_end_other_children(double seconds, const pid_t *spared, int spared_count)
{
    const double kill_at = clock_seconds() + seconds, give_up_at = kill_at + 2;
    while (clock_seconds() < give_up_at) {
        pid_t *children = NULL;
        int count = 0;
        for (int i = process_children(getpid(), &children); i-- > 0;) {
            if (is_among(children[i], spared, spared_count))
                continue;
            count++;
            if (waitpid(children[i], NULL, WNOHANG) == 0 && clock_seconds() >= kill_at)
                kill(children[i], SIGKILL);
        }
        free(children);
        if (count == 0)
            return;
        clock_sleep(0.01);
    }
}

bool program_on_path(const char *name, char *path, size_t size)
{
    const char *rest = getenv("PATH");
    while (rest && *rest) {
        size_t length = strcspn(rest, ":");
        if (length && text_format(path, size, "%.*s/%s", (int)length, rest, name) &&
            access(path, X_OK) == 0)
            return true;
        rest += length + (rest[length] == ':');
    }
    return false;
}

void program_own_path(const char *sibling, char *path, size_t size)
{
    char own[PATH_MAX] = "";
    if (readlink("/proc/self/exe", own, sizeof own - 1) < 0)
        TEXT_SET(own, "./%s", program_invocation_short_name);
    char *slash = strrchr(own, '/');
    if (sibling && slash)
        text_format(path, size, "%.*s/%s", (int)(slash - own), own, sibling);
    else
        text_format(path, size, "%s", own);
}
