#include "shared/gpt2/splitter.h"

#include <stdbool.h>
#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* Hugging Face's tokenizers know Unicode 16, and the PCRE2 of Debian 12 knows Unicode 14. These are
 * the letters and digits that came in between. scripts/checks/tokenizer-against-hugging-face.py
 * tries every character. */
#define NEWER_LETTERS                                                                              \
    "\\x{1c89}-\\x{1c8a}\\x{a7cb}-\\x{a7cd}\\x{a7da}-\\x{a7dc}\\x{105c0}-\\x{105f3}"               \
    "\\x{10d4a}-\\x{10d65}\\x{10d6f}-\\x{10d85}\\x{10ec2}-\\x{10ec4}\\x{1123f}-\\x{11240}"         \
    "\\x{11380}-\\x{11389}\\x{1138b}\\x{1138e}\\x{11390}-\\x{113b5}\\x{113b7}\\x{113d1}"           \
    "\\x{113d3}\\x{11bc0}-\\x{11be0}\\x{11f02}\\x{11f04}-\\x{11f10}\\x{11f12}-\\x{11f33}"          \
    "\\x{1342f}\\x{13441}-\\x{13446}\\x{13460}-\\x{143fa}\\x{16100}-\\x{1611d}"                    \
    "\\x{16d40}-\\x{16d6c}\\x{18cff}\\x{1b132}\\x{1b155}\\x{1df25}-\\x{1df2a}"                     \
    "\\x{1e030}-\\x{1e06d}\\x{1e4d0}-\\x{1e4eb}\\x{1e5d0}-\\x{1e5ed}\\x{1e5f0}\\x{2b739}"          \
    "\\x{2ebf0}-\\x{2ee5d}\\x{31350}-\\x{323af}"
#define NEWER_DIGITS                                                                               \
    "\\x{10d40}-\\x{10d49}\\x{116d0}-\\x{116e3}\\x{11bf0}-\\x{11bf9}\\x{11f50}-\\x{11f59}"         \
    "\\x{16130}-\\x{16139}\\x{16d70}-\\x{16d79}\\x{1ccf0}-\\x{1ccf9}\\x{1d2c0}-\\x{1d2d3}"         \
    "\\x{1e4f0}-\\x{1e4f9}\\x{1e5f1}-\\x{1e5fa}"

#define LETTERS "\\p{L}" NEWER_LETTERS
#define DIGITS "\\p{N}" NEWER_DIGITS
#define BLANKS "\\t-\\r\\x{85}\\p{Z}" /* PCRE2's \s would also take U+180E */

static const char word_pattern[] = "'(?:[stmd]|re|ve|ll)"
                                   "| ?[" LETTERS "]++"
                                   "| ?[" DIGITS "]++"
                                   "| ?[^" BLANKS LETTERS DIGITS "]++"
                                   "|[" BLANKS "]+(?![^" BLANKS "])"
                                   "|[" BLANKS "]++";

/* Not after white space, whose last space may belong to the next word; nor between a sign and a
 * letter, which may be an ending. */
static const char break_pattern[] = "(?<=[" LETTERS "])[^" LETTERS "]"
                                    "|(?<=[" DIGITS "])[^" DIGITS "]"
                                    "|(?<=[^" BLANKS "])[" BLANKS "]";

struct splitter {
    pcre2_code *word, *word_break;
    pcre2_match_data *match;
};

static enum status compile(const char *pattern, uint32_t options, pcre2_code **code)
{
    int error = 0;
    PCRE2_SIZE offset = 0;
    PCRE2_UCHAR why[160];
    *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, PCRE2_UTF | options, &error,
                          &offset, NULL);
    if (!*code) {
        pcre2_get_error_message(error, why, sizeof why);
        return FAIL(STATUS_ENVIRONMENT, "this PCRE2 library cannot split text: %s", (char *)why);
    }
    pcre2_jit_compile(*code, PCRE2_JIT_COMPLETE);
    return STATUS_OK;
}

enum status splitter_open(struct splitter **splitter)
{
    struct splitter *s = *splitter = allocate(1, sizeof *s);
    s->match = allocated(pcre2_match_data_create(1, NULL));
    TRY(compile(word_pattern, PCRE2_ANCHORED, &s->word));
    return compile(break_pattern, 0, &s->word_break);
}

void splitter_close(struct splitter *s)
{
    if (!s)
        return;
    pcre2_code_free(s->word);
    pcre2_code_free(s->word_break);
    pcre2_match_data_free(s->match);
    free(s);
}

size_t splitter_valid_bytes(struct splitter *s, const char *text, size_t length)
{
    const int found = pcre2_match(s->word, (PCRE2_SPTR)text, length, 0, 0, s->match, NULL);
    const bool invalid = found <= PCRE2_ERROR_UTF8_ERR1 && found >= PCRE2_ERROR_UTF8_ERR21;
    return invalid ? pcre2_get_startchar(s->match) : length;
}

/* The match's start and end, or NULL. */
static const PCRE2_SIZE *find(struct splitter *s, const pcre2_code *code, const char *text,
                              size_t length, size_t start)
{
    if (pcre2_match(code, (PCRE2_SPTR)text, length, start, PCRE2_NO_UTF_CHECK, s->match, NULL) < 0)
        return NULL;
    return pcre2_get_ovector_pointer(s->match);
}

size_t splitter_word_end(struct splitter *s, const char *text, size_t length, size_t start)
{
    const PCRE2_SIZE *word = find(s, s->word, text, length, start);
    return word ? word[1] : length;
}

size_t splitter_next_break(struct splitter *s, const char *text, size_t length, size_t start)
{
    const PCRE2_SIZE *after = find(s, s->word_break, text, length, start);
    return after ? after[0] : length;
}
