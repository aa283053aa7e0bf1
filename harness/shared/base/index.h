/* Finding the items of a long JSON list by their text, in logarithmic time. */
#pragma once

#include "shared/base/json.h"

struct json_entry {
    const char *text;
    const cJSON *item;
    int position; /* in the list */
};

/* In order of text, and then of position. It points into the tree. */
struct json_index {
    struct json_entry *entries;
    int count;
};

/* Indexes a list's objects by their member `key`, or with a NULL key, an object's members by name.
 */
struct json_index json_index_make(const cJSON *list, const char *key);
/* The first item with that text, or NULL. */
const cJSON *json_index_find(const struct json_index *index, const char *text);
/* Its position in the list, or -1. */
int json_index_position(const struct json_index *index, const char *text);
void json_index_free(struct json_index *index);
