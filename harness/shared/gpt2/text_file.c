#include "shared/gpt2/text_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "shared/base/units.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* Merging a word takes up to 28 bytes for each of its own. */
#define UNBROKEN_BYTES_MAX (64 * MIB)
enum { CHARACTER_BYTES_MAX = 4, MARGIN_BYTES = ADDED_TOKEN_BYTES_MAX + CHARACTER_BYTES_MAX };

/* Whole characters of the file, with a margin around the bytes that were asked for. */
struct excerpt {
    char *buffer;
    const char *text;
    uint64_t offset; /* of text[0] in the file */
    size_t length;
};

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static enum status read_excerpt(const struct datafile *file, struct tokenizer *t, uint64_t first,
                                uint64_t end, struct excerpt *x)
{
    const uint64_t from = first - MIN(first, MARGIN_BYTES),
                   to = MIN(end + MARGIN_BYTES, file->size);
    size_t skipped = 0;
    x->buffer = reallocate(x->buffer, to - from, 1);
    TRY(datafile_read(file, from, to - from, x->buffer));
    while (from > 0 && skipped < CHARACTER_BYTES_MAX - 1 && continues_character(x->buffer[skipped]))
        skipped++;
    x->text = x->buffer + skipped;
    x->offset = from + skipped;
    x->length = splitter_valid_bytes(t->splitter, x->text, to - x->offset);
    const uint64_t rest = to - x->offset - x->length;
    if (rest == 0 || (to < file->size && rest < CHARACTER_BYTES_MAX))
        return STATUS_OK;
    return FAIL(STATUS_USAGE,
                "%s is not UTF-8 text, which the tokenizer needs: it has the byte 0x%02x at offset "
                "%" PRIu64 "%s.\nTo convert another encoding: iconv -f ENCODING -t UTF-8\n"
                "To drop broken characters: iconv -c -f UTF-8 -t UTF-8\n"
                "If it holds tokens with no header: --data-format u16 or u32",
                file->path, (unsigned char)x->text[x->length], x->offset + x->length,
                rest < CHARACTER_BYTES_MAX ? ", at its very end, so it may be cut short" : "");
}

/* The first cut from `place` on, as an offset in the file. It can be relied on if it is among the
 * bytes that were asked for. */
static uint64_t next_cut(struct tokenizer *t, const struct excerpt *x, uint64_t place)
{
    size_t start = place - x->offset;
    while (start < x->length && continues_character(x->text[start]))
        start++;
    return x->offset + tokenizer_next_cut(t, x->text, x->length, start);
}

static enum status encode_block(const struct datafile *file, struct tokenizer *t, uint64_t first,
                                uint64_t end, struct excerpt *x, struct token_list *out)
{
    TRY(read_excerpt(file, t, first, end, x));
    uint64_t start = first == 0 ? 0 : next_cut(t, x, first), stop = 0;
    if (start >= end)
        return STATUS_OK;
    for (uint64_t beyond = 4 * KIB;; beyond *= 4) {
        const uint64_t sure = MIN(end + beyond, file->size);
        if (beyond > UNBROKEN_BYTES_MAX)
            return FAIL(STATUS_USAGE,
                        "%s has a word of more than %s around offset %" PRIu64
                        "; break it up with spaces or line ends",
                        file->path, format_bytes(UNBROKEN_BYTES_MAX).text, end);
        TRY(read_excerpt(file, t, first, sure, x));
        stop = next_cut(t, x, end);
        if (stop <= sure)
            break;
    }
    if (start == 0 && stop >= 3 && memcmp(x->text, BYTE_ORDER_MARK, 3) == 0)
        start = 3;
    if (tokenizer_encode(t, x->text + (start - x->offset), stop - start, out) != STATUS_OK)
        return FAIL(STATUS_USAGE, "cannot tokenise %s: %s", file->path, failure_text());
    return STATUS_OK;
}

enum status text_file_encode(const struct datafile *file, struct tokenizer *tokenizer,
                             uint64_t first, uint64_t end, struct token_list *out)
{
    struct excerpt excerpt = {0};
    end = MIN(end, file->size);
    const enum status status =
        first < end ? encode_block(file, tokenizer, first, end, &excerpt, out) : STATUS_OK;
    free(excerpt.buffer);
    return status;
}
