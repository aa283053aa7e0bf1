/* Sending a rendering to standard output, or to a file that is replaced whole. */
#pragma once

#include <stdio.h>

#include "shared/base/format.h"
#include "shared/base/output.h"

/* It must not move between the two calls: `out` points into it. */
struct delivery {
    FILE *out; /* what to render into */
    struct output output;
    char *text;
    size_t length;
};

/* An empty path is standard output. Only after success must it be finished. */
enum status delivery_start(struct delivery *delivery, const char *path);
enum status delivery_finish(struct delivery *delivery);
