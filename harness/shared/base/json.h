/* Conveniences over cJSON. */
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdio.h>

#include "shared/base/status.h"

/* Without this, cJSON silently leaves out of a tree whatever it has no memory for. With it, the
 * process ends as in allocate(). */
void json_exit_without_memory(void);

/* Over a gigabyte of reports, allocating and freeing each value takes longer than parsing it. While
 * a thread uses a pool, the trees that it makes live there. They are freed with the pool, and
 * nothing in them may be deleted afterwards. It needs json_exit_without_memory. */
struct obstack *json_pool_make(void);
void json_pool_use(struct obstack *pool); /* NULL ends its use */
void json_pool_free(struct obstack *pool);

/* Reads as file_read_text does. A syntax error names the file, line and column; json_syntax.h has
 * the limits. */
enum status json_read_file(const char *path, size_t limit_bytes, cJSON **root);
enum status json_parse(const char *name, const char *text, cJSON **root);

/* A NULL key appends to an array. */
cJSON *json_add_object(cJSON *parent, const char *key);
/* Any bytes are safe to add. NULL or empty text becomes null. */
void json_add_text(cJSON *parent, const char *key, const char *text);
/* A whole number, kept exactly. */
void json_add_count(cJSON *parent, const char *key, long long count);
/* A measured figure, kept to six digits. NaN becomes null. */
void json_add_figure(cJSON *parent, const char *key, double figure);

/* Where the member is absent or of another type, these give NULL, "", NaN and 0. */
cJSON *json_member(const cJSON *object, const char *key);
const char *json_text(const cJSON *object, const char *key);
double json_number(const cJSON *object, const char *key);
int json_int(const cJSON *object, const char *key);
bool json_is(const cJSON *object, const char *key, const char *text);
/* Both objects have the same value for the key, or both lack it. */
bool json_agree(const cJSON *a, const cJSON *b, const char *key);

/* A value as it would be typed: a list's items joined with commas. False if it is too long, or is
 * not a string, number, truth value or list of them. */
bool json_as_typed(const cJSON *value, char *out, size_t size);

/* Both print the tree and a line feed; the second on stdout. */
void json_write(const cJSON *root, FILE *out);
void json_print(const cJSON *root);
