/* Result ids. Nothing else takes one apart.
 *
 *   matmul/vendor/f32/shape=512x512x512/multi/ranks=2/gpus=2/nodes=1/streams=1/alone/mps-threads=50
 *
 * An id is parts with slashes between them; a part is a word, or a setting with its value. Every id
 * has the parts up to "streams". Each later one is absent at its default, so that a new setting
 * leaves old ids as they are. An id from a file may be any text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "pure/report/format.h"

/* Adds a part to an id, or to "". */
void id_add(char id[ID_MAX], const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Adds a word of the user's, with _ for what would make it several parts, or a setting. */
void id_add_word(char id[ID_MAX], const char *word);

/* Adds any text as one part, such that different texts give different parts. What an id cannot hold
 * is escaped with %, and a long text ends in its digest. `setting` is NULL for a word. */
void id_add_name(char id[ID_MAX], const char *setting, const char *name);
/* Sixteen hexadecimal digits. Ids that other releases must agree on hold it, so it cannot change.
 */
struct id_digest {
    char text[17];
};
struct id_digest id_digest(const char *text);

/* Copies a setting's value. False, with "", if the id has no such setting. */
bool id_value(const char *id, const char *setting, char *out, size_t size);
/* Takes a setting out, if it is there. */
void id_remove(char *id, const char *setting);
/* The id's length up to that setting, or its whole length. */
size_t id_length_before(const char *id, const char *setting);
/* The length of the parts that name the work: up to and including the first setting, its size. */
size_t id_work_length(const char *id);

/* It points into the id, so print it with "%.*s". */
struct id_part {
    const char *text;
    int length;
};

/* Walks the parts that follow "streams". Start with a zeroed part; false after the last. */
bool id_next_extra(const char *id, struct id_part *part);
/* The value if the part is that setting, and otherwise the part as it is. */
struct id_part id_part_value(struct id_part part, const char *setting);
