/* Sending a rendering to standard output, or to a file that is replaced whole. */
#pragma once

#include "pure/render/sheet.h"
#include "shared/base/output.h"

/* Stays where it is between the two calls. */
struct delivery {
    FILE *out; /* what to render into */
    struct output output;
    char *text;
    size_t length;
};

/* An empty path is standard output. Only after success must it be finished. */
enum status delivery_start(struct delivery *delivery, const char *path);
enum status delivery_finish(struct delivery *delivery);

/* The format that a file's ending stands for, or `otherwise`. */
enum format format_of_path(const char *path, enum format otherwise);
