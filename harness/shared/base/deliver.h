/* Sending a rendering to standard output, or to a file that is replaced whole. It is written as it
 * comes, since it may be larger than memory allows. */
#pragma once

#include <stdio.h>

#include "shared/base/format.h"
#include "shared/base/output.h"

/* It must not move between the two calls: `out` points into it. */
struct delivery {
    FILE *out; /* what to render into */
    struct output output;
    struct output_writing writing;
};

/* An empty path is standard output. Only after success must it be finished or cancelled. */
enum status delivery_start(struct delivery *delivery, const char *path);
enum status delivery_finish(struct delivery *delivery);
/* Leaves the file as it was. */
void delivery_cancel(struct delivery *delivery);
