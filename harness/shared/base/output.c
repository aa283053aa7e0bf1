#include "shared/base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shared/base/files.h"
#include "shared/base/text.h"

static enum status unwritable(const struct output *output, int error)
{
    return FAIL(STATUS_ENVIRONMENT, "cannot write %s: %s",
                output_is_stdout(output) ? "to standard output" : output->path, strerror(error));
}

static int create_temporary(const struct output *output)
{
    return open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

bool output_names_stdout(const char *path)
{
    static const char *const names[] = {"-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", NULL};
    return text_index(names, path) >= 0;
}

bool output_is_stdout(const struct output *output)
{
    return output_names_stdout(output->path);
}

enum status output_open(struct output *output, const char *path)
{
    *output = (struct output){0};
    if (!TEXT_SET(output->path, "%s", path))
        return unwritable(output, ENAMETOOLONG);
    if (output_is_stdout(output))
        return STATUS_OK;

    struct stat existing;
    bool exists = stat(path, &existing) == 0;
    if (!exists && errno != ENOENT)
        return unwritable(output, errno);
    const bool is_folder = exists ? S_ISDIR(existing.st_mode) : path[strlen(path) - 1] == '/';
    if (is_folder)
        return unwritable(output, EISDIR);
    if (exists && access(path, W_OK) != 0)
        return unwritable(output, errno);
    if (exists && !S_ISREG(existing.st_mode))
        return STATUS_OK;

    file_follow_links(path, output->target);
    char copy[PATH_MAX], directory[PATH_MAX];
    TEXT_SET(copy, "%s", output->target);
    unsigned long long nonce = 0;
    if (!realpath(dirname(copy), directory) || getrandom(&nonce, sizeof nonce, 0) < 0)
        return unwritable(output, errno);
    TEXT_SET(output->temporary, "%s/.gpubench-%016llx.tmp", directory, nonce);
    int fd = create_temporary(output);
    if (fd < 0)
        return FAIL(STATUS_ENVIRONMENT, "cannot write %s: no file can be made in %s: %s", path,
                    directory, strerror(errno));
    close(fd);
    unlink(output->temporary);
    return STATUS_OK;
}

static void begin(struct output_writing *writing)
{
    const struct output *output = writing->output;
    struct stat existing;
    writing->begun = true;
    if (output->temporary[0]) {
        writing->fd = create_temporary(output);
    } else {
        fflush(stdout);
        writing->fd = output_is_stdout(output) ? dup(STDOUT_FILENO)
                                               : open(output->path, O_WRONLY | O_CLOEXEC);
    }
    if (writing->fd < 0)
        writing->error = errno;
    else if (output->temporary[0] && stat(output->target, &existing) == 0)
        fchmod(writing->fd, existing.st_mode & 0777);
}

void output_append(struct output_writing *writing, const char *bytes, size_t length)
{
    if (!writing->begun)
        begin(writing);
    if (writing->error || !length)
        return;
    if (!file_write_all(writing->fd, bytes, length))
        writing->error = errno;
    writing->is_in_line = bytes[length - 1] != '\n';
}

enum status output_end(struct output_writing *writing, bool sync)
{
    const struct output *output = writing->output;
    const bool is_file = output->temporary[0];
    output_append(writing, "\n", writing->is_in_line ? 1 : 0);
    int error = writing->error;
    if (writing->fd < 0)
        return unwritable(output, error);
    if (!error && is_file && sync && fsync(writing->fd) != 0)
        error = errno;
    if (close(writing->fd) != 0 && !error)
        error = errno;
    if (!error && is_file && rename(output->temporary, output->target) != 0)
        error = errno;
    if (error && is_file)
        unlink(output->temporary);
    return error ? unwritable(output, error) : STATUS_OK;
}

enum status output_write(const struct output *output, const char *content, bool final)
{
    if (!output->temporary[0] && !final)
        return STATUS_OK;
    struct output_writing writing = {.output = output};
    output_append(&writing, content, strlen(content));
    return output_end(&writing, final);
}
