#include "gpt/tokens.h"

#include <inttypes.h>

#include "base/text.h"
#include "kernels/optimizer.h"

/* llm.c's files start with 256 integers: a magic number, a version and the number of tokens. */
enum { LLMC_HEADER_BYTES = 1024, LLMC_GPT2_MAGIC = 20240520, LLMC_LLAMA_MAGIC = 20240801 };
#define AS_BYTES "to read it as bytes, add --data-format bytes"

const char *const token_format_names[] = {"auto", "bytes", "u16", NULL};

static enum status find_tokens(struct tokens *t, enum token_format format)
{
    const struct mapped *file = &t->file;
    const char *extension = strrchr(file->path, '.');
    uint32_t header[3] = {0};
    if (format != TOKENS_BYTES && file->size >= sizeof header)
        memcpy(header, file->bytes, sizeof header);
    const bool headed = header[0] == LLMC_GPT2_MAGIC;
    if (header[0] == LLMC_LLAMA_MAGIC || (headed && header[1] != 1))
        return FAIL(STATUS_USAGE, "%s is an llm.c file of version %u, not one of 16-bit tokens",
                    file->path, header[1]);
    if (headed && file->size != LLMC_HEADER_BYTES + 2 * (uint64_t)header[2])
        return FAIL(STATUS_USAGE,
                    "%s is truncated or damaged: its header promises %u tokens, and it has "
                    "%" PRIu64 " bytes",
                    file->path, header[2], file->size);
    const bool wide = headed || format == TOKENS_U16 ||
                      (format == TOKENS_AUTO && extension && strcmp(extension, ".bin") == 0);
    if (wide && file->size % 2)
        return FAIL(STATUS_USAGE, "%s has an odd size, so it is not 16-bit tokens; " AS_BYTES,
                    file->path);
    t->start = headed ? LLMC_HEADER_BYTES : 0;
    t->bytes_each = wide ? 2 : 1;
    t->count = (file->size - t->start) / (uint64_t)t->bytes_each;
    return STATUS_OK;
}

enum status tokens_open(struct tokens *t, const char *path, enum token_format format, int context)
{
    *t = (struct tokens){0};
    TRY(mapped_open(&t->file, path));
    TRY(find_tokens(t, format));
    if (t->count <= (uint64_t)context)
        return FAIL(STATUS_USAGE,
                    "%s is too short: it has %" PRIu64 " token%s, and a context of %d needs %d",
                    path, t->count, text_plural((long long)t->count), context, context + 1);
    return STATUS_OK;
}

void tokens_close(struct tokens *t)
{
    mapped_close(&t->file);
}

static int token_at(const struct tokens *t, uint64_t index)
{
    const unsigned char *data = t->file.bytes + t->start;
    return t->bytes_each == 1 ? data[index] : ((const uint16_t *)data)[index];
}

static enum status outside(const struct tokens *t, uint64_t index, int vocabulary)
{
    return FAIL(STATUS_USAGE,
                "%s has token %d at index %" PRIu64 ", outside the vocabulary of %d; choose a "
                "--model or --vocab that has it%s",
                t->file.path, token_at(t, index), index, vocabulary,
                t->bytes_each == 2 && !t->start ? ", or " AS_BYTES : "");
}

bool tokens_can_exceed(const struct tokens *t, int vocabulary)
{
    return vocabulary < 1 << 8 * t->bytes_each;
}

enum status tokens_check(const struct tokens *t, uint64_t first, uint64_t end, int vocabulary)
{
    int largest = 0;
    for (uint64_t i = first; i < end; i++)
        largest = token_at(t, i) > largest ? token_at(t, i) : largest;
    for (uint64_t i = first; largest >= vocabulary && i < end; i++)
        if (token_at(t, i) >= vocabulary)
            return outside(t, i, vocabulary);
    mapped_release(&t->file, t->start + first * t->bytes_each, (end - first) * t->bytes_each);
    return STATUS_OK;
}

uint64_t tokens_pick(const struct tokens *t, int context, uint64_t seed, int step, int sequence)
{
    const uint64_t key = scramble(scramble(scramble(seed, 0), (uint64_t)step), (uint64_t)sequence);
    return t->file.bytes ? key % (t->count - (uint64_t)context) : key;
}

uint64_t tokens_windows(const struct tokens *t, int context)
{
    return (t->count - 1) / (uint64_t)context;
}

enum status tokens_read(const struct tokens *t, struct gpt_shape shape, uint64_t first,
                        int32_t *out, int stride)
{
    for (uint64_t i = 0; i <= (uint64_t)shape.context; i++, out += stride) {
        if (!t->file.bytes)
            *out = (int32_t)(scramble(first, i) % (uint64_t)shape.vocabulary);
        else if (token_at(t, first + i) < shape.vocabulary)
            *out = token_at(t, first + i);
        else /* the file has changed since it was checked */
            return outside(t, first + i, shape.vocabulary);
    }
    return STATUS_OK;
}
