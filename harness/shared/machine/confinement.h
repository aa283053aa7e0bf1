/* Which of the node's GPUs this process cannot use, and whether a fault is the only explanation. */
#pragma once

#include "shared/machine/discover.h"

/* What may keep GPUs from it: "container", "cgroup", "permissions", "visible-list", or NULL. */
const char *confinement_of(const struct discovery *discovery);
/* The node's GPUs, with those that a visible list or a device cgroup keeps from this process; 0 if
 * nothing does. One that NVML has lost does not count. */
int confinement_count_installed(const struct discovery *discovery);
/* The GPUs on the PCI bus, without cards of another kind than the driver has, such as an old one
 * for the console. Returns how many. */
int confinement_list_bus(const struct discovery *discovery, char addresses[GPUS_MAX][PCI_MAX]);
