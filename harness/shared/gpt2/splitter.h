/* GPT-2's rule for splitting text into words, within which tokens merge. A word is a run of
 * letters, of digits or of other signs, with one space before it; an English ending such as 'll; or
 * a run of white space. */
#pragma once

#include "shared/base/status.h"

struct splitter;

enum status splitter_open(struct splitter **splitter);
void splitter_close(struct splitter *splitter);

/* How many bytes at the start are whole UTF-8 characters. The others need such text. */
size_t splitter_valid_bytes(struct splitter *splitter, const char *text, size_t length);
/* Where the word that begins at `start` ends. */
size_t splitter_word_end(struct splitter *splitter, const char *text, size_t length, size_t start);
/* The first place from `start` on where two words meet whatever stands before and after the text,
 * so that both sides can be split by themselves. `length` if there is none. */
size_t splitter_next_break(struct splitter *splitter, const char *text, size_t length,
                           size_t start);
