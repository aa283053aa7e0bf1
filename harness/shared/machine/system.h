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
/* NVIDIA display and 3D controllers on the PCI bus, whether or not a driver has them. */
int system_gpus_on_bus(void);
/* The same, and the addresses of the first `room`. */
int system_list_gpus(char (*addresses)[PCI_MAX], int room);
bool system_in_container(void);
/* What this process could still allocate: the node's free memory, or less under a cgroup. */
uint64_t system_free_bytes(void);
