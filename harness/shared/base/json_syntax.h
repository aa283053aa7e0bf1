/* Checking JSON before cJSON builds a tree from it. cJSON does not say what is wrong, is vague
 * about where, and lets through things that it then misreads, such as \u0000 and 1e999. */
#pragma once

#include "shared/base/status.h"

/* The second bounds the tree's memory, at about 130 bytes for each value. */
enum { JSON_DEPTH_MAX = 64, JSON_VALUES_MAX = 50 * 1000 * 1000 };

/* A failure names the line and the column. A key that stands twice in one object is a failure too.
 */
enum status json_check_syntax(const char *name, const char *text);
