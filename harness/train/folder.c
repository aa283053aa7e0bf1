#include "train/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "gpt/checkpoint.h"
#include "gpt/checkpoint_files.h"

/* The ranks of a job that has just been killed take a moment to go. */
#define LOCK_SECONDS 4.0
#define LOCK_POLL_SECONDS 0.05

static void make_folders(const char *path)
{
    char part[PATH_MAX];
    for (const char *end = path; *end++;) {
        if (*end == '/' || !*end) {
            TEXT_SET(part, "%.*s", (int)(end - path), path);
            if (mkdir(part, 0777) != 0 && errno != EEXIST && access(part, F_OK) != 0)
                return;
        }
    }
    errno = 0;
}

enum status folder_take(const struct options *options, int *lock_fd)
{
    const char *path = options->train.checkpoint;
    char probe[PATH_MAX];
    make_folders(path);
    *lock_fd = errno ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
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

static bool same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

enum status folder_check_output(const struct options *options)
{
    const struct train_options *o = &options->train;
    char copy[PATH_MAX];
    TEXT_SET(copy, "%s", options->output);
    const char *slash = strrchr(options->output, '/'), *name = slash ? slash + 1 : options->output;
    const char *folder = dirname(copy);
    const bool models = strcmp(name, CONFIG_FILE) == 0 || strstr(name, ".safetensors");
    if (same_file(options->output, o->data) || same_file(options->output, o->eval) ||
        (models && (same_file(folder, o->checkpoint) || same_file(folder, o->init))))
        return FAIL(STATUS_USAGE, "the report would replace %s; name another file with -o",
                    options->output);
    return STATUS_OK;
}
