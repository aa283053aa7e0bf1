/* Starting and watching other programs. Nothing here goes through a shell. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "shared/base/status.h"

/* A private copy of the environment, for a child. */
struct environment {
    char **entries; /* ends with NULL */
    int count;
};

struct environment environment_copy(char *const *entries);
/* A NULL value removes the variable. */
void environment_set(struct environment *environment, const char *name, const char *value);
void environment_free(struct environment *environment);

/* A child's descriptors 0 to 3; -1 stands for /dev/null. It inherits no others. */
struct child_files {
    int input, output, errors, extra;
};
enum { CHILD_EXTRA_FD = 3 };

/* Starts argv[0], found on PATH if it has no slash, in a session of its own: a launcher that
 * kills our process group does not reach it. A NULL environment is our own. */
enum status process_spawn(const char *const *argv, const struct environment *environment,
                          struct child_files files, pid_t *pid);

/* As fork(). The child gets that signal when its parent dies. */
pid_t process_fork_tied(int death_signal);

/* For a child that may hang: it is killed when its parent dies. A parent puts its pid into
 * PARENT_VARIABLE, so that the child can tell if the parent died before this call. */
void process_die_with_parent(void);
#define PARENT_VARIABLE "GPUBENCH_PARENT"

/* Waits up to `seconds` for a child to end; true if it did. */
bool process_wait(pid_t pid, double seconds, int *wait_status);
/* Waits as above, then kills the child's process group. True if it ended by itself. If it had
 * been stopped, `wait_status` says that. */
bool process_end(pid_t pid, double seconds, int *wait_status);
/* True if it was killed or stopped from outside: by a user, a scheduler, a limit or the OOM killer.
 * `timed_out` says that process_end killed it. */
bool process_was_signalled(int wait_status, bool timed_out);
/* "exited with status 1", "was killed by signal 9 (Killed)". */
void process_describe_end(int wait_status, char *out, size_t size);

struct process_result {
    bool timed_out;
    int wait_status;
    char output[4096]; /* stdout and stderr together, trimmed */
};

/* Runs a program to its end. Fails only if it cannot be started. */
enum status process_run(const char *const *argv, const struct environment *environment,
                        const char *input, int extra_fd, double seconds,
                        struct process_result *result);

struct process_info {
    char name[32];
    char state; /* as ps shows it */
    pid_t parent;
    uid_t user;
};
bool process_inspect(pid_t pid, struct process_info *info);
/* A variable as the process was started with it; false if it had none, or we may not look. */
bool process_variable(pid_t pid, const char *name, char *value, size_t size);
/* True if a signal has stopped it, and it has not been continued. */
bool process_is_stopped(pid_t pid);
/* True if `ancestor` is its parent, or its parent's, and so on. */
bool process_descends_from(pid_t pid, pid_t ancestor);
/* What it does with the signal. Blocking counts as handling: a thread may be waiting for it. */
enum signal_response { SIGNAL_DEFAULT, SIGNAL_HANDLED, SIGNAL_IGNORED };
enum signal_response process_response(pid_t pid, int number);
/* True if the signal ends a process that does not handle it. */
bool signal_is_fatal(int number);
/* The processes whose parent this is. The caller frees *children. */
int process_children(pid_t parent, pid_t **children);
/* The name of a user, or the number if it has none. */
void user_name(uid_t user, char *out, size_t size);

/* For a subreaper, whose children include its descendants' orphans: waits for them all,
 * and kills those that are left after `seconds`. */
void process_end_children(double seconds);
void process_end_other_children(double seconds, const pid_t *spared, int spared_count);

bool program_on_path(const char *name, char *path, size_t size);
/* The real path of this program, or with a name, of that file beside it. */
void program_own_path(const char *sibling, char *path, size_t size);
