/* A file of --data or --eval, from its path to tokens that the lanes can read. Text is tokenised
 * once on each node, by all of its ranks together, into a temporary file. */
#pragma once

#include "rank/cluster/guard.h"
#include "rank/commands/train/language.h"
#include "shared/gpt2/token_layout.h"

struct data {
    const char *use, *path; /* "data" or "eval", and the user's file; NULL if none was given */
    uint64_t bytes;
    char read_as[PATH_MAX + 128]; /* in words */
    /* What the lanes read. */
    char tokens_path[PATH_MAX];
    struct token_layout layout;
};

enum { BYTE_VALUES = 256 };

static inline bool data_is_bytes(const struct data *data)
{
    return data->path && data->layout.source == SOURCE_BYTES;
}

struct data_reader {
    struct job_start *start;
    struct language *language;
    struct gpt_shape shape;
    struct guard *scratch; /* removes the temporary files; started when the first is needed */
};

/* Not collective. True if reading the file with no checks, as bytes or as tokens with no header,
 * gives `count` tokens. A checkpoint that saved this count has read the file in that layout. */
bool data_layout_of_count(const char *path, enum token_format format, uint64_t count,
                          struct token_layout *layout);
/* Collective. The caller has set `use` and `path`. With a `known` layout, nothing is detected. */
enum status data_prepare(const struct data_reader *reader, const struct token_layout *known,
                         struct data *data);
