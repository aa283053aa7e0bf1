/* A user's command, as a list of words. It never passes through a shell. */
#pragma once

#include "shared/base/json.h"

/* What may stand in a command that `run` measures. */
#define PLACEHOLDER_RANK "{rank}"       /* the copy's number, from 0 */
#define PLACEHOLDER_RANKS "{ranks}"     /* how many ranks' work the copy is to do */
#define PLACEHOLDER_STREAMS "{streams}" /* on how many streams for each of them */

/* Starts as zeros. */
struct words {
    char **items; /* ends with NULL, once there is a word */
    int count;
};

void words_add(struct words *words, const char *word);
void words_add_number(struct words *words, int number);
/* `list` ends with NULL. */
void words_add_all(struct words *words, char *const *list);
void words_free(struct words *words);

bool words_mention(const struct words *words, const char *placeholder);
void words_replace(struct words *words, const char *placeholder, int number);

/* As one line that a shell would read back as these words. The caller frees it. */
char *words_quoted(const struct words *words);

/* As a list of strings. Reading passes over whatever is not a string. */
cJSON *words_to_json(const struct words *words);
struct words words_from_json(const cJSON *list);
/* words_quoted of such a list; "" if it has no word. */
char *words_quoted_from_json(const cJSON *list);
