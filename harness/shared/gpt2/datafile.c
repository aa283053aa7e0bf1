#include "shared/gpt2/datafile.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shared/base/files.h"
#include "shared/base/text.h"

static enum status find_size(struct datafile *file)
{
    struct stat info;
    if (file->fd < 0 || fstat(file->fd, &info) != 0)
        return FAIL(STATUS_USAGE, "cannot read %s: %s", file->path, strerror(errno));
    if (!S_ISREG(info.st_mode))
        return FAIL(STATUS_USAGE, "%s is %s, not a file", file->path,
                    S_ISDIR(info.st_mode) ? "a folder" : "a pipe or a device");
    if (info.st_size == 0)
        return FAIL(STATUS_USAGE, "%s is empty", file->path);
    file->size = (uint64_t)info.st_size;
    return STATUS_OK;
}

enum status datafile_open(struct datafile *file, const char *path)
{
    *file = (struct datafile){.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    TEXT_SET(file->path, "%s", path);
    const enum status status = find_size(file);
    if (status != STATUS_OK)
        file_close(&file->fd);
    return status;
}

enum status datafile_read(const struct datafile *file, uint64_t offset, uint64_t bytes, void *out)
{
    for (uint64_t done = 0; done < bytes;) {
        const ssize_t got = TEMP_FAILURE_RETRY(
            pread(file->fd, (char *)out + done, bytes - done, (off_t)(offset + done)));
        if (got < 0)
            return FAIL(STATUS_USAGE, "cannot read %s: %s", file->path, strerror(errno));
        if (got == 0)
            return FAIL(STATUS_USAGE,
                        "%s was truncated while in use: it had %" PRIu64 " bytes, and byte %" PRIu64
                        " is gone",
                        file->path, file->size, offset + done);
        done += (uint64_t)got;
    }
    return STATUS_OK;
}

void datafile_close(struct datafile *file)
{
    if (file->size)
        file_close(&file->fd);
    file->size = 0;
}
