/* Tokenising a text file in blocks, in any order and by any number of processes. End to end, the
 * blocks' tokens are those of the whole text. */
#pragma once

#include "shared/gpt2/datafile.h"
#include "shared/gpt2/tokenizer.h"

/* Adds the tokens of the block of bytes from `first` up to `end`. Both are moved on to the next
 * place where the text can be cut, so a block may be empty. A byte-order mark that begins the file
 * is left out. STATUS_USAGE if the file is not UTF-8. */
enum status text_file_encode(const struct datafile *file, struct tokenizer *tokenizer,
                             uint64_t first, uint64_t end, struct token_list *out);
