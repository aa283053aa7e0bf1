#include "shared/gpt2/tokenizer.h"

#include <stdlib.h>
#include <string.h>

/* The longest added token that the text begins with, or NO_TOKEN. */
static int32_t added_at(const struct tokenizer *t, const char *text, size_t length)
{
    const struct token_list *candidates = &t->added[(unsigned char)*text];
    int32_t found = NO_TOKEN;
    for (size_t i = 0, longest = 0; i < candidates->count; i++) {
        const struct spelling *token = &t->spellings[candidates->ids[i]];
        if (token->length > longest && token->length <= length &&
            memcmp(text, token->bytes, token->length) == 0) {
            found = candidates->ids[i];
            longest = token->length;
        }
    }
    return found;
}

static enum status encode_words(struct tokenizer *t, const char *text, size_t length,
                                struct token_list *out)
{
    for (size_t at = 0; at < length;) {
        const size_t first = out->count, end = splitter_word_end(t->splitter, text, length, at);
        for (; at < end; at++) {
            const unsigned char byte = (unsigned char)text[at];
            if (t->byte_tokens[byte] == NO_TOKEN)
                return FAIL(STATUS_USAGE,
                            "it has the byte 0x%02x, for which the tokenizer has no token", byte);
            token_list_add(out, t->byte_tokens[byte]);
        }
        bpe_merge(t->bpe, out, first);
    }
    return STATUS_OK;
}

enum status tokenizer_encode(struct tokenizer *t, const char *text, size_t length,
                             struct token_list *out)
{
    size_t done = 0;
    for (size_t at = 0; at < length;) {
        const int32_t added = added_at(t, text + at, length - at);
        if (added == NO_TOKEN) {
            at++;
            continue;
        }
        TRY(encode_words(t, text + done, at - done, out));
        token_list_add(out, added);
        done = at += t->spellings[added].length;
    }
    return encode_words(t, text + done, length - done, out);
}

static bool is_inside_added(const struct tokenizer *t, const char *text, size_t length,
                            size_t place)
{
    for (size_t back = 1; back < ADDED_TOKEN_BYTES_MAX && back <= place; back++) {
        const int32_t added = added_at(t, text + place - back, length - place + back);
        if (added != NO_TOKEN && t->spellings[added].length > back)
            return true;
    }
    return false;
}

size_t tokenizer_next_cut(struct tokenizer *t, const char *text, size_t length, size_t start)
{
    for (;;) {
        start = splitter_next_break(t->splitter, text, length, start);
        if (start == length || !is_inside_added(t, text, length, start))
            return start;
        do /* to the next character */
            start++;
        while (start < length && (text[start] & 0xc0) == 0x80);
    }
}

void tokenizer_close(struct tokenizer *t)
{
    for (int i = 0; i < t->size; i++)
        free(t->spellings[i].bytes);
    for (int i = 0; i < COUNT_OF(t->added); i++)
        token_list_free(&t->added[i]);
    free(t->spellings);
    bpe_free(t->bpe);
    splitter_close(t->splitter);
    *t = (struct tokenizer){0};
}
