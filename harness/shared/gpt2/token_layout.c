#include "shared/gpt2/token_layout.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "shared/base/text.h"
#include "shared/gpt2/npy.h"

/* llm.c's files start with 256 integers: a magic number, a version and the number of tokens. */
enum { LLMC_HEADER_BYTES = 1024 };
static const struct {
    uint32_t magic, version;
    int bytes_each;
} llmc_kinds[] = {{20240520, 1, 2}, {20240801, 7, 4}};

const char *const token_format_names[] = {"auto", "bytes", "u16", "u32", "text", NULL};

/* The start of the file, and a NUL. */
struct head {
    const struct datafile *file;
    size_t size;
    unsigned char bytes[(1 << 16) + 1];
};

static enum status refuse_other_kinds(const struct head *head)
{
#define MAGIC(bytes) bytes, sizeof(bytes) - 1
    static const struct {
        const char *magic;
        size_t length, offset;
        const char *what;
    } kinds[] = {
        {MAGIC("\x1f\x8b\x08"), 0, "compressed; unpack it with gunzip"},
        {MAGIC("\x28\xb5\x2f\xfd"), 0, "compressed; unpack it with unzstd"},
        {MAGIC("\xfd\x37zXZ\0"), 0, "compressed; unpack it with unxz"},
        {MAGIC("1AY&SY"), 4, "compressed; unpack it with bunzip2"},
        {MAGIC("\x04\x22\x4d\x18"), 0, "compressed; unpack it with unlz4"},
        {MAGIC("7z\xbc\xaf\x27\x1c"), 0, "compressed; unpack it with 7z"},
        {MAGIC("PK\x03\x04"), 0,
         "a compressed or packed zip archive, as .npz and .pt files are; unzip it, or save the "
         "tokens with numpy.save"},
        {MAGIC("ustar\0"), 257, "a tar archive; unpack it"},
        {MAGIC("ustar  \0"), 257, "a tar archive; unpack it"},
        {MAGIC("PAR1\x15"), 0, "a Parquet table; write its text to a file"},
        {MAGIC("version https://git-lfs"), 0, "a Git LFS pointer; run git lfs pull"},
    };
#undef MAGIC
    for (int i = 0; i < COUNT_OF(kinds); i++)
        if (head->size >= kinds[i].offset + kinds[i].length &&
            memcmp(head->bytes + kinds[i].offset, kinds[i].magic, kinds[i].length) == 0)
            return FAIL(STATUS_USAGE, "%s is %s", head->file->path, kinds[i].what);
    return STATUS_OK;
}

/* Leaves the layout alone if the file has no such header. */
static enum status read_llmc_header(const struct head *head, struct token_layout *layout)
{
    uint32_t words[3] = {0};
    memcpy(words, head->bytes, MIN(sizeof words, head->size));
    for (int i = 0; i < COUNT_OF(llmc_kinds); i++) {
        if (words[0] != llmc_kinds[i].magic)
            continue;
        if (words[1] != llmc_kinds[i].version)
            return FAIL(STATUS_USAGE, "%s is an llm.c file of version %u, where %u is known",
                        head->file->path, words[1], llmc_kinds[i].version);
        *layout = (struct token_layout){.source = SOURCE_LLMC,
                                        .start = LLMC_HEADER_BYTES,
                                        .count = words[2],
                                        .bytes_each = llmc_kinds[i].bytes_each};
    }
    return STATUS_OK;
}

static int width_of(enum token_format format)
{
    return format == TOKENS_U32 ? 4 : 2;
}

static enum status check_header(const struct datafile *file, enum token_format format,
                                struct token_layout layout)
{
    const uint64_t promised = layout.start + layout.count * (uint64_t)layout.bytes_each;
    if (file->size < promised)
        return FAIL(STATUS_USAGE,
                    "%s is truncated or damaged: its header promises %" PRIu64
                    " bytes, and it has %" PRIu64,
                    file->path, promised, file->size);
    if (file->size > promised)
        return FAIL(STATUS_USAGE,
                    "%s is longer than its header says: %" PRIu64 " bytes, not %" PRIu64
                    ". Files with headers cannot be joined end to end; join their tokens with "
                    "numpy.concatenate, and save those once",
                    file->path, file->size, promised);
    if (format == TOKENS_TEXT)
        return FAIL(STATUS_USAGE, "%s holds %s, not text; leave --data-format out", file->path,
                    token_layout_words(layout).description);
    return STATUS_OK;
}

/* True if, taken as integers of that many bytes, the tokens all fit in their lower halves. */
static bool upper_halves_are_empty(const struct head *head, size_t bytes_each)
{
    enum { ENOUGH_TOKENS = 4 };
    uint64_t lower = 0, upper = 0;
    if (head->file->size % bytes_each || head->size < ENOUGH_TOKENS * bytes_each)
        return false;
    for (size_t at = 0; at + bytes_each <= head->size; at += bytes_each) {
        uint64_t token = 0;
        memcpy(&token, head->bytes + at, bytes_each);
        lower = MAX(lower, token & (((uint64_t)1 << 4 * bytes_each) - 1));
        upper = MAX(upper, token >> 4 * bytes_each);
    }
    /* A vocabulary of over 65,536 reaches a little into the upper half of 32 bits. */
    const bool large_vocabulary = bytes_each == 4 && upper < VOCABULARY_MAX >> 16 && lower > 4096;
    return (upper == 0 && lower > 0) || large_vocabulary;
}

/* In a file of tokens, the upper bytes of the common ones are control characters. */
static bool is_plain_text(const struct head *head)
{
    enum { ENOUGH_BYTES = 64 };
    for (size_t i = 0; i < head->size; i++)
        if (head->bytes[i] < ' ' && (head->bytes[i] < '\t' || head->bytes[i] > '\r'))
            return false;
    return head->size >= ENOUGH_BYTES && strpbrk((const char *)head->bytes, " \n");
}

/* Of many different 16-bit tokens above 255, half have a lower byte of 128 or more. */
static bool is_of_8_bits(const struct head *head)
{
    enum { ENOUGH_VALUES = 24 };
    bool seen[2][128] = {0};
    int lowers = 0, uppers = 0;
    for (size_t at = 0; at + 2 <= head->size; at += 2) {
        const unsigned char lower = head->bytes[at], upper = head->bytes[at + 1];
        if (lower >= 128 || upper >= 128)
            return false;
        lowers += !seen[0][lower];
        uppers += !seen[1][upper];
        seen[0][lower] = seen[1][upper] = true;
    }
    return lowers >= ENOUGH_VALUES && uppers >= ENOUGH_VALUES;
}

/* Read as 32 bits, a pair of 16-bit tokens is beyond most vocabularies. */
static bool is_of_16_bits(const struct head *head)
{
    size_t large = 0, huge = 0;
    for (size_t at = 0; at + 4 <= head->size; at += 4) {
        uint32_t token = 0;
        memcpy(&token, head->bytes + at, sizeof token);
        large += token > UINT16_MAX;
        huge += token >= VOCABULARY_MAX;
    }
    const size_t count = head->size / 4;
    return head->file->size % 4 == 2 || (huge > 0 && large > count / 2);
}

static enum status check_bare(const struct head *head, int bytes_each, bool has_tokenizer)
{
    const char *path = head->file->path;
    if (is_plain_text(head))
        return FAIL(STATUS_USAGE, "%s holds text, not %d-bit tokens; use --data-format %s", path,
                    8 * bytes_each, has_tokenizer ? "text" : "bytes");
    if (head->file->size % 2)
        return FAIL(STATUS_USAGE,
                    "%s has an odd size, so it is not %d-bit tokens; to read it as bytes, add "
                    "--data-format bytes",
                    path, 8 * bytes_each);
    if (upper_halves_are_empty(head, 8))
        return FAIL(STATUS_USAGE,
                    "%s holds 64-bit tokens, not %d-bit ones; save them with numpy.save, or as "
                    "uint16",
                    path, 8 * bytes_each);
    if (bytes_each == 2 && upper_halves_are_empty(head, 4))
        return FAIL(STATUS_USAGE, "%s holds 32-bit tokens, not 16-bit ones; use --data-format u32",
                    path);
    if (is_of_8_bits(head))
        return FAIL(STATUS_USAGE, "%s holds 8-bit tokens, not %d-bit ones; use --data-format bytes",
                    path, 8 * bytes_each);
    if (bytes_each == 4 && is_of_16_bits(head))
        return FAIL(STATUS_USAGE,
                    "%s holds 16-bit tokens, not 32-bit ones, or it is truncated; use "
                    "--data-format u16",
                    path);
    return STATUS_OK;
}

static size_t count_zeros(const struct head *head)
{
    size_t zeros = 0;
    for (size_t i = 0; i < head->size; i++)
        zeros += head->bytes[i] == 0;
    return zeros;
}

/* Without a byte-order mark, English in UTF-16 is valid UTF-8: every other byte is a NUL. */
static enum status check_text(const struct head *head)
{
    const char *text = (const char *)head->bytes;
    if (text_starts(text, "\xff\xfe") || text_starts(text, "\xfe\xff"))
        return FAIL(STATUS_USAGE,
                    "%s is UTF-16, and the tokenizer needs UTF-8; convert it with iconv -f UTF-16 "
                    "-t UTF-8",
                    head->file->path);
    if (count_zeros(head) > head->size / 4)
        return FAIL(STATUS_USAGE,
                    "%s is not UTF-8 text, which the tokenizer needs: it is full of NUL bytes. If "
                    "it is UTF-16, convert it with iconv; if it holds tokens, name their width "
                    "with --data-format",
                    head->file->path);
    return STATUS_OK;
}

static bool is_named_bin(const struct datafile *file)
{
    const char *extension = strrchr(file->path, '.');
    return extension && strcmp(extension, ".bin") == 0;
}

struct token_layout token_layout_by_name(const struct datafile *file, enum token_format format)
{
    if (format == TOKENS_U16 || format == TOKENS_U32 ||
        (format == TOKENS_AUTO && is_named_bin(file)))
        return (struct token_layout){.source = SOURCE_BARE,
                                     .count = file->size / (uint64_t)width_of(format),
                                     .bytes_each = width_of(format)};
    return (struct token_layout){.source = SOURCE_BYTES, .count = file->size, .bytes_each = 1};
}

enum status token_layout_find(const struct datafile *file, enum token_format format,
                              bool has_tokenizer, struct token_layout *layout)
{
    struct head head = {.file = file, .size = MIN(file->size, sizeof head.bytes - 1)};
    *layout = token_layout_by_name(file, format);
    if (format == TOKENS_BYTES)
        return STATUS_OK;
    TRY(datafile_read(file, 0, head.size, head.bytes));
    TRY(refuse_other_kinds(&head));
    TRY(read_llmc_header(&head, layout));
    if (npy_read_header(head.bytes, head.size, layout) != STATUS_OK)
        return FAIL(STATUS_USAGE, "%s is a NumPy file, but %s", file->path, failure_text());
    if (layout->start)
        return check_header(file, format, *layout);
    /* One format covers both of a run's files, and the other one may be the tokens. */
    const bool stays_text = has_tokenizer && !is_named_bin(file) && is_plain_text(&head);
    if (layout->source == SOURCE_BARE && !stays_text)
        return check_bare(&head, layout->bytes_each, has_tokenizer);
    if (!has_tokenizer) {
        layout->is_binary = count_zeros(&head) > head.size / 100;
        return STATUS_OK;
    }
    *layout = (struct token_layout){.source = SOURCE_TEXT};
    return check_text(&head);
}

struct layout_words token_layout_words(struct token_layout layout)
{
    static const char *const wrappings[] = {[SOURCE_BARE] = "",
                                            [SOURCE_LLMC] = " with llm.c's header",
                                            [SOURCE_NPY] = " in a NumPy file"};
    struct layout_words words;
    if (layout.source == SOURCE_BYTES)
        return (struct layout_words){"bytes", "bytes"};
    if (layout.source == SOURCE_TEXT)
        return (struct layout_words){"text", "UTF-8 text"};
    TEXT_SET(words.format, "%c%d", layout.is_signed ? 'i' : 'u', 8 * layout.bytes_each);
    TEXT_SET(words.description, "%d-bit tokens%s", 8 * layout.bytes_each, wrappings[layout.source]);
    return words;
}
