#include "rank/commands/accept/earlier_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "shared/base/files.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

enum { FILE_LIMIT_BYTES = 1 << 28 };

void earlier_file_remove(const char *path, struct earlier_file *earlier)
{
    struct stat own;
    if (stat(path, &earlier->info) != 0 || !S_ISREG(earlier->info.st_mode) ||
        access(path, W_OK) != 0)
        return;
    /* A link stays, with its file emptied, unless it only stands for a descriptor. */
    const bool is_link = lstat(path, &own) == 0 && S_ISLNK(own.st_mode);
    if (is_link && (text_starts(path, "/dev/") || text_starts(path, "/proc/")))
        return;
    char why[FAILURE_TEXT_MAX];
    TEXT_SET(why, "%s", failure_text());
    TEXT_SET(earlier->path, "%s", path);
    if (file_read(path, FILE_LIMIT_BYTES, &earlier->content, &earlier->length) == STATUS_OK &&
        (is_link || unlink(path) != 0) && truncate(path, 0) != 0)
        log_message("cannot remove the earlier %s: %s", path, strerror(errno));
    failure_set("%s", why);
}

void earlier_file_restore(const struct earlier_file *earlier)
{
    if (!earlier->content)
        return;
    const struct stat *info = &earlier->info;
    int fd = open(earlier->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, info->st_mode & 0777);
    if (fd < 0 || !file_write_all(fd, earlier->content, earlier->length))
        log_message("cannot put back the earlier %s: %s", earlier->path, strerror(errno));
    else
        futimens(fd, (struct timespec[]){info->st_atim, info->st_mtim});
    file_close(&fd);
}
