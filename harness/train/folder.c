#include "train/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "gpt/checkpoint.h"
#include "gpt/checkpoint_files.h"

/* The ranks of a job that has just been killed take a moment to go. */
#define LOCK_SECONDS 4.0
#define LOCK_POLL_SECONDS 0.05

enum status folder_take(const struct options *options, int *lock_fd)
{
    const char *path = options->train.checkpoint;
    char probe[PATH_MAX];
    *lock_fd = file_make_folders(path) ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (*lock_fd < 0)
        return FAIL(STATUS_ENVIRONMENT, "cannot save checkpoints in %s: %s", path, strerror(errno));
    /* Any other error means a file system without locks. */
    for (const double end = clock_seconds() + LOCK_SECONDS;
         flock(*lock_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         clock_sleep(LOCK_POLL_SECONDS))
        if (clock_seconds() > end)
            return FAIL(STATUS_USAGE, "another run is saving in %s", path);
    if (!options->train.resume)
        TRY(checkpoint_check_vacant(path));
    TEXT_SET(probe, "%s/" PARTIAL_PREFIX "%d", path, (int)getpid());
    const int fd = open(probe, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return FAIL(STATUS_ENVIRONMENT, "cannot save checkpoints in %s: %s", path, strerror(errno));
    close(fd);
    unlink(probe);
    return STATUS_OK;
}
