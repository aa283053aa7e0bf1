/* Facts from /proc, /sys and /dev. Paths are taken below system_root(). */
#pragma once

#include <glob.h>
#include <stdbool.h>
#include <stdint.h>

#include "shared/machine/probe.h"

/* False if nothing matches; otherwise the caller calls globfree. */
bool system_find(const char *pattern, glob_t *found);
/* How many files match the pattern. */
int system_count(const char *pattern);
bool system_in_container(void);
/* What this process could still allocate: the node's free memory, or less under a cgroup. */
uint64_t system_free_bytes(void);
