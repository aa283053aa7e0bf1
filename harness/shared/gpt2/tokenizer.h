/* GPT-2's byte-level BPE. It gives the tokens that Hugging Face gives with
 * add_special_tokens=False. */
#pragma once

#include "shared/gpt2/bpe.h"
#include "shared/gpt2/gpt.h"
#include "shared/gpt2/splitter.h"
#include "shared/gpt2/tokenizer_files.h"

enum { ADDED_TOKEN_BYTES_MAX = 1024, NO_TOKEN = -1 };

/* What a token stands for. */
struct spelling {
    char *bytes; /* NULL for an id that is not used */
    size_t length;
};

/* Zeroed, it is closed. */
struct tokenizer {
    int size;                    /* its highest id, plus one */
    int role_tokens[ROLE_COUNT]; /* or NO_TOKEN */
    struct spelling *spellings;
    int32_t byte_tokens[256]; /* NO_TOKEN where it has none */
    struct bpe *bpe;
    struct splitter *splitter;

    /* Tokens such as <|endoftext|>, which are found in the text before it is split into words. For
     * each first byte, the ids of those that begin with it. */
    struct token_list added[256];
    int unreachable; /* tokens of the vocabulary that no merge makes */
};

/* STATUS_USAGE if the files are damaged, or another kind of tokenizer. It must be closed anyway. */
enum status tokenizer_open(struct tokenizer *tokenizer, const struct tokenizer_files *files);
void tokenizer_close(struct tokenizer *tokenizer);

/* Both need valid UTF-8. The first adds the text's tokens to the list. */
enum status tokenizer_encode(struct tokenizer *tokenizer, const char *text, size_t length,
                             struct token_list *out);
/* The first place from `start` on, which begins a character, where the text can be cut without
 * changing its tokens; or `length`. If the text is an excerpt, this holds only for places at least
 * ADDED_TOKEN_BYTES_MAX from its ends. */
size_t tokenizer_next_cut(struct tokenizer *tokenizer, const char *text, size_t length,
                          size_t start);
