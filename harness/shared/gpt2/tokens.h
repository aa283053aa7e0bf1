/* Training data: a file's tokens or bytes, or with no file, generated tokens. */
#pragma once

#include "shared/gpt2/token_layout.h"

/* Zeroed, it generates. */
struct tokens {
    struct datafile file;
    struct token_layout layout;
};

/* It must be closed even after a failure. */
enum status tokens_open(struct tokens *tokens, const char *path, struct token_layout layout);
void tokens_close(struct tokens *tokens);

/* False if no such file could hold a token outside the vocabulary. */
bool tokens_can_exceed(const struct tokens *tokens, int vocabulary);
/* STATUS_USAGE if a token from `first` up to `end` is outside the vocabulary. */
enum status tokens_check(const struct tokens *tokens, uint64_t first, uint64_t end, int vocabulary);

/* Where a sequence of a step's global batch starts. It does not depend on the number of ranks. */
uint64_t tokens_pick(const struct tokens *tokens, int context, uint64_t seed, int step,
                     int sequence);
/* How many whole sequences lie end to end, each with the token after it. */
uint64_t tokens_windows(struct token_layout layout, int context);
/* Copies a sequence and the token after it to every `stride`th place of `out`. */
enum status tokens_read(const struct tokens *tokens, struct gpt_shape shape, uint64_t first,
                        int32_t *out, int stride);
