/* Sending a rendering to standard output, or to a file that is replaced whole. */
#pragma once

#include "base/output.h"
#include "render/sheet.h"

/* Stays where it is between the two calls. */
struct delivery {
    FILE *out; /* what to render into */
    struct output output;
    char *text;
    size_t length;
};

/* Fails if writing to the path would replace the input. */
enum status delivery_spares(const char *path, const char *input);

/* An empty path is standard output. `inputs`, which may be NULL and else ends with NULL, are files
 * that it refuses to replace. Only after success must it be finished. */
enum status delivery_start(struct delivery *delivery, const char *path, char *const *inputs);
enum status delivery_finish(struct delivery *delivery);

/* The format that a file's ending stands for, or `otherwise`. */
enum format format_of_path(const char *path, enum format otherwise);
