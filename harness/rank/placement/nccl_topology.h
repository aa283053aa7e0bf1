/* The PCI tree as NCCL's topology file gives it. In a virtual machine the tree that hwloc sees is
 * often flat, and only this file says which NIC shares a switch with which GPU. */
#pragma once

#include <hwloc.h>
#include <stdbool.h>

/* Notes on each PCI device where the file puts it. The file is that of NCCL_TOPO_FILE, or if the
 * topology `is_live`, the one that NCCL would find in its settings or its default place. A file
 * that cannot be used gives a warning, and changes nothing. */
void nccl_topology_apply(hwloc_topology_t topology, bool is_live);

/* How many CPU sockets and PCI switches of the file lie above both PCI devices: more is closer.
 * 0 if either is NULL or not in the file. */
int nccl_topology_closeness(hwloc_obj_t a, hwloc_obj_t b);
