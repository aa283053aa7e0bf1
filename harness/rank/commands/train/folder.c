#include "rank/commands/train/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shared/base/clock.h"
#include "shared/base/files.h"
#include "shared/base/log.h"
#include "shared/base/text.h"
#include "shared/gpt2/checkpoint.h"
#include "shared/gpt2/checkpoint_files.h"

/* The ranks of a job that has just been killed take a moment to go. */
#define LOCK_SECONDS 4.0
#define LOCK_POLL_SECONDS 0.05

static enum status unusable(const char *path)
{
    return FAIL(STATUS_ENVIRONMENT, "cannot save checkpoints in %s: %s", path, strerror(errno));
}

static enum status lock(const char *path, double seconds, int *lock_fd)
{
    *lock_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*lock_fd < 0)
        return unusable(path);
    /* Any other error means a file system without locks. */
    for (const double end = clock_seconds() + seconds;
         flock(*lock_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         clock_sleep(LOCK_POLL_SECONDS))
        if (clock_seconds() >= end)
            return FAIL(STATUS_USAGE, "another run is saving in %s", path);
    return STATUS_OK;
}

static enum status try_writing(const char *path)
{
    char probe[PATH_MAX];
    TEXT_SET(probe, "%s/" PARTIAL_PREFIX "%d", path, (int)getpid());
    const int fd = open(probe, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return unusable(path);
    close(fd);
    unlink(probe);
    return STATUS_OK;
}

static enum status take_vacant(const char *path, double seconds, int *lock_fd)
{
    if (!file_make_folders(path))
        return unusable(path);
    TRY(lock(path, seconds, lock_fd));
    TRY(checkpoint_check_vacant(path));
    return try_writing(path);
}

enum status folder_take_to_resume(const char *path, int *lock_fd)
{
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return FAIL(STATUS_USAGE, NOTHING_TO_RESUME, path);
    TRY(lock(path, LOCK_SECONDS, lock_fd));
    return try_writing(path);
}

enum status folder_take_new(const char *path, int *lock_fd)
{
    return take_vacant(path, LOCK_SECONDS, lock_fd);
}

enum status folder_keep(const char *path, int *lock_fd)
{
    struct stat held, named;
    if (fstat(*lock_fd, &held) == 0 && stat(path, &named) == 0 && held.st_dev == named.st_dev &&
        held.st_ino == named.st_ino)
        return STATUS_OK;
    int fresh = -1;
    const enum status status = take_vacant(path, 0, &fresh);
    if (status != STATUS_OK) {
        file_close(&fresh);
        return FAIL(status, "the folder was removed or replaced during the run, and %s",
                    failure_text());
    }
    file_close(lock_fd);
    *lock_fd = fresh;
    log_message("warning: the folder %s was removed during the run; saving in a new one", path);
    return STATUS_OK;
}

bool folder_holds_step(const char *path, int step)
{
    struct checkpoint checkpoint;
    const bool holds =
        checkpoint_open(&checkpoint, path, true) == STATUS_OK && checkpoint.mark.step == step;
    checkpoint_close(&checkpoint);
    return holds;
}
