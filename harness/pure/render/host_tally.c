#include "pure/render/host_tally.h"

#include <stdlib.h>
#include <string.h>

void host_tally_add(struct host_tally *tally, const char *text, const char *host, const cJSON *item)
{
    int at = 0;
    while (at < tally->count && strcmp(tally->items[at].text, text) != 0)
        at++;
    if (at == tally->count) {
        tally->items = grow_array(tally->items, tally->count, sizeof *tally->items);
        tally->items[tally->count++] = (struct tallied){.text = duplicate(text), .item = item};
    }
    struct words *hosts = &tally->items[at].hosts;
    if (hosts->count == 0 || strcmp(hosts->items[hosts->count - 1], host) != 0)
        words_add(hosts, host);
}

void host_tally_free(struct host_tally *tally)
{
    for (int i = 0; i < tally->count; i++) {
        free(tally->items[i].text);
        words_free(&tally->items[i].hosts);
    }
    free(tally->items);
    *tally = (struct host_tally){0};
}
