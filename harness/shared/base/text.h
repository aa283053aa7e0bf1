/* Strings: bounded formatting, lists, spelling hints and untrusted text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Both truncate, and return false if they had to. */
bool text_format(char *out, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool text_append(char *out, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define TEXT_SET(array, ...) text_format(array, sizeof(array), __VA_ARGS__)
#define TEXT_ADD(array, ...) text_append(array, sizeof(array), __VA_ARGS__)

bool text_starts(const char *text, const char *prefix);
/* Cuts white space from both ends in place; returns the new start. */
char *text_trim(char *text);
/* Its last bytes, at most that many: host names differ at the end. */
const char *text_tail(const char *text, size_t most);
/* "s" unless count is one. */
const char *text_plural(long long count);

/* FNV-1a. Names that other releases must agree on are made with it, so it cannot change. */
unsigned text_hash(const char *text);

/* Word lists end with NULL. */
int text_index(const char *const *words, const char *word); /* -1 if absent */
/* "; did you mean WORD?", with `before` and `after` around the word; or "" if none is near. */
struct suggestion {
    char text[128];
};
struct suggestion text_suggest(const char *const *words, const char *word, const char *before,
                               const char *after);
void text_join(char *out, size_t size, const char *const *words, const char *separator);
/* Adds an item to a list with commas, unless it is there already or is "". */
void text_list_once(char *list, size_t size, const char *item);

/* Appends 16 bytes in hexadecimal, in groups of 8-4-4-4-12 digits. */
void text_append_uuid(char *out, size_t size, const void *bytes);

/* Ascending numbers as "0-3,7". */
void text_ranges(char *out, size_t size, const int *numbers, int count);

/* Replaces bytes that are not UTF-8 with '?', so that the text may go into JSON. */
void text_make_utf8(char *text);
/* A new string of UTF-8, with U+FFFD for each NUL and each broken character, as Python and Rust
 * count those. */
char *text_from_bytes(const char *bytes, size_t length);
/* As text_make_utf8, also for control characters and those that change the direction of text, so
 * that it may be shown. Keeps line feeds. */
void text_make_printable(char *text);
/* The same, and line feeds become blanks, so that the text cannot pass for lines of our own. */
void text_make_one_line(char *text);
