#include "shared/gpt2/tokens.h"

#include <inttypes.h>

#include "kernels/optimizer.h"
#include "shared/base/text.h"

/* llm.c's files start with 256 integers: a magic number, a version and the number of tokens. */
enum { LLMC_HEADER_BYTES = 1024, LLMC_GPT2_MAGIC = 20240520, LLMC_LLAMA_MAGIC = 20240801 };
enum { PIECE_TOKENS = 1 << 15 };
#define AS_BYTES "to read it as bytes, add --data-format bytes"

const char *const token_format_names[] = {"auto", "bytes", "u16", NULL};

static enum status find_tokens(struct tokens *t, enum token_format format)
{
    const struct datafile *file = &t->file;
    const char *extension = strrchr(file->path, '.');
    uint32_t header[3] = {0};
    if (format != TOKENS_BYTES && file->size >= sizeof header)
        TRY(datafile_read(file, 0, sizeof header, header));
    const bool has_header = header[0] == LLMC_GPT2_MAGIC;
    if (header[0] == LLMC_LLAMA_MAGIC || (has_header && header[1] != 1))
        return FAIL(STATUS_USAGE, "%s is an llm.c file of version %u, not one of 16-bit tokens",
                    file->path, header[1]);
    if (has_header && file->size != LLMC_HEADER_BYTES + 2 * (uint64_t)header[2])
        return FAIL(STATUS_USAGE,
                    "%s is truncated or damaged: its header promises %u tokens, and it has "
                    "%" PRIu64 " bytes",
                    file->path, header[2], file->size);
    const bool wide = has_header || format == TOKENS_U16 ||
                      (format == TOKENS_AUTO && extension && strcmp(extension, ".bin") == 0);
    if (wide && file->size % 2)
        return FAIL(STATUS_USAGE, "%s has an odd size, so it is not 16-bit tokens; " AS_BYTES,
                    file->path);
    t->start = has_header ? LLMC_HEADER_BYTES : 0;
    t->bytes_each = wide ? 2 : 1;
    t->count = (file->size - t->start) / (uint64_t)t->bytes_each;
    return STATUS_OK;
}

enum status tokens_open(struct tokens *t, const char *path, enum token_format format, int context)
{
    *t = (struct tokens){0};
    TRY(datafile_open(&t->file, path));
    TRY(find_tokens(t, format));
    if (t->count <= (uint64_t)context)
        return FAIL(STATUS_USAGE,
                    "%s is too short: it has %" PRIu64 " token%s, and a context of %d needs %d",
                    path, t->count, text_plural((long long)t->count), context, context + 1);
    return STATUS_OK;
}

void tokens_close(struct tokens *t)
{
    datafile_close(&t->file);
}

static enum status outside(const struct tokens *t, int token, uint64_t index, int vocabulary)
{
    return FAIL(STATUS_USAGE,
                "%s has token %d at index %" PRIu64 ", outside the vocabulary of %d; choose a "
                "--model or --vocab that has it%s",
                t->file.path, token, index, vocabulary,
                t->bytes_each == 2 && !t->start ? ", or " AS_BYTES : "");
}

/* The tokens from `first` up to `end`, or as many as fit. */
struct piece {
    uint16_t tokens[PIECE_TOKENS];
    int count;
};

/* It checks them every time, since the file may have changed. */
static enum status read_piece(const struct tokens *t, uint64_t first, uint64_t end, int vocabulary,
                              struct piece *piece)
{
    unsigned char bytes[PIECE_TOKENS];
    const int count = piece->count = end - first < PIECE_TOKENS ? (int)(end - first) : PIECE_TOKENS;
    if (t->bytes_each == 1) {
        TRY(datafile_read(&t->file, t->start + first, (uint64_t)count, bytes));
        for (int i = 0; i < count; i++)
            piece->tokens[i] = bytes[i];
    } else {
        TRY(datafile_read(&t->file, t->start + 2 * first, 2 * (uint64_t)count, piece->tokens));
    }
    uint16_t largest = 0; /* a loop with no exit, which the compiler can vectorise */
    for (int i = 0; i < count; i++)
        largest = piece->tokens[i] > largest ? piece->tokens[i] : largest;
    for (int i = 0; largest >= vocabulary && i < count; i++)
        if (piece->tokens[i] >= vocabulary)
            return outside(t, piece->tokens[i], first + i, vocabulary);
    return STATUS_OK;
}

bool tokens_can_exceed(const struct tokens *t, int vocabulary)
{
    return vocabulary < (1 << (8 * t->bytes_each));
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
    return t->file.size ? key % (t->count - (uint64_t)context) : key;
}

uint64_t tokens_windows(const struct tokens *t, int context)
{
    return (t->count - 1) / (uint64_t)context;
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
            *out = piece.tokens[i];
    }
    return STATUS_OK;
}
