#include "accept/failed_list.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "render/deliver.h"

enum { LIST_LIMIT_BYTES = 1 << 24 };

enum status failed_list_write(const char *path, const cJSON *acceptance)
{
    struct delivery delivery;
    TRY(delivery_start(&delivery, path, NULL));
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

void failed_list_forget(const char *path)
{
    struct stat info;
    char *content = NULL;
    size_t length = 0;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode) || access(path, W_OK) != 0 ||
        file_read(path, LIST_LIMIT_BYTES, &content, &length) != STATUS_OK)
        return;
    const bool is_list = !memchr(content, '{', length);
    free(content);
    /* A link stays, with its file emptied, unless it only stands for a descriptor. */
    const bool is_link = lstat(path, &info) == 0 && S_ISLNK(info.st_mode);
    if (!is_list || (is_link && (text_starts(path, "/dev/") || text_starts(path, "/proc/"))))
        return;
    if ((is_link || unlink(path) != 0) && truncate(path, 0) != 0)
        log_message("cannot remove the earlier %s: %s", path, strerror(errno));
}
