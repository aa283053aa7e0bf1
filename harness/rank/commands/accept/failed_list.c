#include "rank/commands/accept/failed_list.h"

#include <string.h>

#include "shared/base/deliver.h"
#include "shared/base/text.h"

enum status failed_list_write(const char *path, const cJSON *acceptance)
{
    struct delivery delivery;
    TRY(delivery_start(&delivery, path));
    const cJSON *node = NULL;
    cJSON_ArrayForEach (node, json_member(acceptance, "nodes")) {
        /* scontrol would read a comma, a blank or a bracket as more nodes, or other ones. */
        char host[256];
        TEXT_SET(host, "%s",
                 json_text(node, json_member(node, "slurm_name") ? "slurm_name" : "host"));
        text_make_printable(host);
        for (char *at = host; *(at += strcspn(at, ", \t\n[]")); at++)
            *at = '?';
        if (json_is(node, "verdict", "FAIL"))
            fprintf(delivery.out, "%s\n", host);
    }
    return delivery_finish(&delivery);
}
