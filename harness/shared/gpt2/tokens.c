#include "shared/gpt2/tokens.h"

#include <inttypes.h>

#include "kernels/optimizer.h"

enum { PIECE_TOKENS = 1 << 13 };

enum status tokens_open(struct tokens *t, const char *path, struct token_layout layout)
{
    *t = (struct tokens){.layout = layout};
    return datafile_open(&t->file, path);
}

void tokens_close(struct tokens *t)
{
    datafile_close(&t->file);
}

static enum status outside(const struct tokens *t, uint64_t token, uint64_t index, int vocabulary)
{
    const uint64_t sign = (uint64_t)1 << (8 * t->layout.bytes_each - 1);
    if (t->layout.is_signed && token >= sign)
        return FAIL(STATUS_USAGE, "%s has the negative token -%" PRIu64 " at index %" PRIu64,
                    t->file.path, sign - (token - sign), index);
    return FAIL(STATUS_USAGE,
                "%s has token %" PRIu64 " at index %" PRIu64 ", outside the vocabulary of %d. Use "
                "tokens that were made for this model%s; or for a new model, a larger --vocab",
                t->file.path, token, index, vocabulary,
                t->layout.source == SOURCE_BARE ? ", and check --data-format" : "");
}

/* The tokens from `first` up to `end`, or as many as fit. */
struct piece {
    uint64_t tokens[PIECE_TOKENS];
    int count;
};

static enum status read_widened(const struct tokens *t, uint64_t first, struct piece *piece)
{
    const uint64_t each = (uint64_t)t->layout.bytes_each;
    const int count = piece->count;
    union {
        uint8_t u8[PIECE_TOKENS];
        uint16_t u16[PIECE_TOKENS];
        uint32_t u32[PIECE_TOKENS];
        uint64_t u64[PIECE_TOKENS];
    } stored;
    TRY(datafile_read(&t->file, t->layout.start + each * first, each * count, &stored));
    for (int i = 0; i < count; i++) {
        if (each == 1)
            piece->tokens[i] = stored.u8[i];
        else if (each == 2)
            piece->tokens[i] = stored.u16[i];
        else if (each == 4)
            piece->tokens[i] = stored.u32[i];
        else
            piece->tokens[i] = stored.u64[i];
    }
    return STATUS_OK;
}

/* How many tokens that are not negative the file's type can hold. */
static uint64_t type_range(const struct tokens *t)
{
    const int bits = 8 * t->layout.bytes_each - t->layout.is_signed;
    return (uint64_t)1 << (bits < 32 ? bits : 32);
}

/* It checks them every time, since the file may have changed. */
static enum status read_piece(const struct tokens *t, uint64_t first, uint64_t end, int vocabulary,
                              struct piece *piece)
{
    const uint64_t limit = smaller((uint64_t)vocabulary, type_range(t));
    piece->count = (int)smaller(end - first, PIECE_TOKENS);
    TRY(read_widened(t, first, piece));
    for (int i = 0; i < piece->count; i++)
        if (piece->tokens[i] >= limit)
            return outside(t, piece->tokens[i], first + i, vocabulary);
    return STATUS_OK;
}

bool tokens_can_exceed(const struct tokens *t, int vocabulary)
{
    return t->layout.is_signed || (uint64_t)vocabulary < type_range(t);
}

enum status tokens_check(const struct tokens *t, uint64_t first, uint64_t end, int vocabulary)
{
    struct piece piece;
    for (; first < end; first += piece.count)
        TRY(read_piece(t, first, end, vocabulary, &piece));
    return STATUS_OK;
}

uint64_t tokens_pick(const struct tokens *t, int context, uint64_t seed, int step, int sequence)
{
    const uint64_t key = scramble(scramble(scramble(seed, 0), (uint64_t)step), (uint64_t)sequence);
    return t->file.size ? key % (t->layout.count - (uint64_t)context) : key;
}

uint64_t tokens_windows(struct token_layout layout, int context)
{
    return (layout.count - 1) / (uint64_t)context;
}

enum status tokens_read(const struct tokens *t, struct gpt_shape shape, uint64_t first,
                        int32_t *out, int stride)
{
    if (!t->file.size) {
        for (uint64_t i = 0; i <= (uint64_t)shape.context; i++, out += stride)
            *out = (int32_t)(scramble(first, i) % (uint64_t)shape.vocabulary);
        return STATUS_OK;
    }
    struct piece piece;
    for (const uint64_t end = first + shape.context + 1; first < end; first += piece.count) {
        TRY(read_piece(t, first, end, shape.vocabulary, &piece));
        for (int i = 0; i < piece.count; i++, out += stride)
            *out = (int32_t)piece.tokens[i];
    }
    return STATUS_OK;
}
