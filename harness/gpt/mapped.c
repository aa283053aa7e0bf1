#include "gpt/mapped.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

static enum status map_whole(struct mapped *file, int fd)
{
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return FAIL(STATUS_USAGE, "cannot read %s: %s", file->path, strerror(errno));
    if (!S_ISREG(info.st_mode))
        return FAIL(STATUS_USAGE, "%s is %s", file->path,
                    S_ISDIR(info.st_mode) ? "a folder, not a file"
                                          : "a pipe or device, and only a file can be mapped");
    if (info.st_size == 0)
        return FAIL(STATUS_USAGE, "%s is empty", file->path);
    void *bytes = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return FAIL(STATUS_USAGE, "cannot map %s: %s", file->path, strerror(errno));
    file->bytes = bytes;
    file->size = (uint64_t)info.st_size;
    return STATUS_OK;
}

enum status mapped_open(struct mapped *file, const char *path)
{
    *file = (struct mapped){0};
    TEXT_SET(file->path, "%s", path);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const enum status status = map_whole(file, fd);
    file_close(&fd);
    return status;
}

void mapped_release(const struct mapped *file, uint64_t offset, uint64_t bytes)
{
    const uint64_t into_page = offset % (uint64_t)getpagesize();
    madvise((void *)(file->bytes + offset - into_page), bytes + into_page, MADV_DONTNEED);
}

void mapped_close(struct mapped *file)
{
    if (file->bytes)
        munmap((void *)file->bytes, file->size);
    file->bytes = NULL;
}
