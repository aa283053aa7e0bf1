/* Byte-pair encoding of one word: neighbouring tokens merge, the pair of lowest rank first, and
 * among equal pairs the leftmost. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Zeroed, it is empty. */
struct token_list {
    int32_t *ids;
    size_t count, room;
};

void token_list_add(struct token_list *list, int32_t id);
void token_list_free(struct token_list *list);

struct bpe;

struct bpe *bpe_make(size_t most_merges);
/* Merges rank in the order in which they are added. */
void bpe_add_merge(struct bpe *bpe, int32_t left, int32_t right, int32_t merged);
/* Merges the list's tokens from `first` on, in place. */
void bpe_merge(struct bpe *bpe, struct token_list *list, size_t first);
void bpe_free(struct bpe *bpe);
