#include "rank/commands/accept/failed_list.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shared/base/deliver.h"
#include "shared/base/files.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

enum { LIST_LIMIT_BYTES = 1 << 24 };

enum status failed_list_write(const char *path, const cJSON *acceptance)
{
    struct delivery delivery;
    TRY(delivery_start(&delivery, path));
    const cJSON *node = NULL;
    cJSON_ArrayForEach (node, json_member(acceptance, "nodes")) {
        /* scontrol would read a comma, a blank or a bracket as more nodes, or other ones. */
        char host[256];
        TEXT_SET(host, "%s", json_text(node, "host"));
        text_make_printable(host);
        for (char *at = host; *(at += strcspn(at, ", \t\n[]")); at++)
            *at = '?';
        if (json_is(node, "verdict", "FAIL"))
            fprintf(delivery.out, "%s\n", host);
    }
    return delivery_finish(&delivery);
}

void failed_list_forget(const char *path, struct earlier_list *earlier)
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
    if (file_read(path, LIST_LIMIT_BYTES, &earlier->content, &earlier->length) == STATUS_OK &&
        (is_link || unlink(path) != 0) && truncate(path, 0) != 0)
        log_message("cannot remove the earlier %s: %s", path, strerror(errno));
    failure_set("%s", why);
}

void failed_list_restore(const struct earlier_list *earlier)
{
    if (!earlier->content)
        return;
    const struct stat *info = &earlier->info;
    int fd = open(earlier->path, O_WRONLY | O_CREAT | O_CLOEXEC, info->st_mode & 0777);
    if (fd < 0 || !file_write_all(fd, earlier->content, earlier->length))
        log_message("cannot put back the earlier %s: %s", earlier->path, strerror(errno));
    else
        futimens(fd, (struct timespec[]){info->st_atim, info->st_mtim});
    file_close(&fd);
}
