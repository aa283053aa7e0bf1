/* The files of a Hugging Face tokenizer. They are held in memory, so that a checkpoint gets the
 * very ones that the run began with. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "shared/base/status.h"

enum tokenizer_file {
    TOKENIZER_JSON, /* the whole tokenizer; or else the next two */
    TOKENIZER_VOCAB,
    TOKENIZER_MERGES,
    TOKENIZER_CONFIG,
    TOKENIZER_SPECIAL_TOKENS,
    TOKENIZER_ADDED_TOKENS,
    TOKENIZER_CHAT_TEMPLATE, /* only carried along */
    TOKENIZER_FILE_COUNT
};

extern const char *const tokenizer_file_names[TOKENIZER_FILE_COUNT];

/* Zeroed, it has none. */
struct tokenizer_files {
    char folder[PATH_MAX];
    char *texts[TOKENIZER_FILE_COUNT]; /* NULL where there is no such file */
};

/* Reads those that are there. It must be freed even after a failure. */
enum status tokenizer_files_read(struct tokenizer_files *files, const char *folder);
/* True if the folder has a file that only a tokenizer brings, even if its others are missing. */
bool tokenizer_files_present(const char *folder);
unsigned tokenizer_files_hash(const struct tokenizer_files *files);
void tokenizer_files_free(struct tokenizer_files *files);

/* STATUS_USAGE if the checkpoint's folder has a file of another tokenizer. */
enum status tokenizer_files_check_room(const struct tokenizer_files *files, const char *checkpoint);
/* Writes those that the folder lacks. */
enum status tokenizer_files_write(const struct tokenizer_files *files, const char *checkpoint);
