/* Texts, each with the hosts that have it, in the order that they first came. */
#pragma once

#include "shared/base/json.h"
#include "shared/base/words.h"

/* Starts as zeros. */
struct host_tally {
    int count;
    struct tallied {
        char *text;
        const cJSON *item; /* that came with the first host */
        struct words hosts;
    } * items;
};

/* A host's texts must come together: one that it has twice then counts once. */
void host_tally_add(struct host_tally *tally, const char *text, const char *host,
                    const cJSON *item);
void host_tally_free(struct host_tally *tally);
