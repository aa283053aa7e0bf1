/* The user's --label KEY=VALUE pairs. A report has them as the object "labels" of its "run". */
#pragma once

#include "shared/base/json.h"

enum { LABELS_MAX = 16, LABEL_KEY_MAX = 64, LABEL_VALUE_MAX = 512 };

/* Plain data, as all options are. Starts as zeros. */
struct labels {
    int count;
    struct label {
        char key[LABEL_KEY_MAX], value[LABEL_VALUE_MAX];
    } items[LABELS_MAX];
};

/* Adds KEY=VALUE. A key that is there already gets the new value. */
enum status labels_add(struct labels *labels, const char *text);
/* Puts them into the object "labels" of `parent`, which is made if there are any. */
void labels_write(const struct labels *labels, cJSON *parent);
/* A report's labels; NULL if it has none. */
const cJSON *labels_of_report(const cJSON *report);
/* False for an item of "labels" that is no KEY=VALUE, or that repeats an earlier one's key. */
bool label_is_valid(const cJSON *labels, const cJSON *label);
/* "commit=3f2a, ticket=OPS-12", or "". `labels` may be any tree. The caller frees the text. */
char *labels_describe(const cJSON *labels);
