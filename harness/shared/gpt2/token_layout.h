/* Telling what a data file holds. */
#pragma once

#include "shared/gpt2/datafile.h"
#include "shared/gpt2/gpt.h"

enum token_source { SOURCE_BYTES, SOURCE_TEXT, SOURCE_BARE, SOURCE_LLMC, SOURCE_NPY };

/* Where a file's tokens lie. They are little-endian. */
struct token_layout {
    enum token_source source; /* of text, the rest is known only once it is tokenised */
    uint64_t start, count;    /* the first token's byte, and how many there are */
    int bytes_each;
    bool is_signed;
    bool is_binary; /* it was taken for bytes, but is no text, so it may be tokens */
};

/* STATUS_USAGE if the file is damaged, or plainly not what it would be read as. */
enum status token_layout_find(const struct datafile *file, enum token_format format,
                              bool has_tokenizer, struct token_layout *layout);
/* What a file without a header is taken for where nothing is checked: 16-bit tokens or bytes. The
 * first release read files so. */
struct token_layout token_layout_by_name(const struct datafile *file, enum token_format format);

/* For the report, such as "u16"; and for people, such as "16-bit tokens". */
struct layout_words {
    char format[8], description[64];
};
struct layout_words token_layout_words(struct token_layout layout);
