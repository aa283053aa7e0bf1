/* The links that a figure's data took, and what they can carry. Rates are in GB/s in one direction,
 * and NaN if they are not known. */
#pragma once

#include "pure/judge/accept/fleet.h"

/* The same text for figures that took the same kind of path. */
void path_describe(const struct figure *figure, char *out, size_t size);

/* False beside a Grace CPU, and for a GPU that shares the CPU's memory. */
bool pcie_carries_data(const struct device *device);
/* The GPU's own link as it ran under load. */
double pcie_own_rate(const struct device *device);
/* The narrowest of the links between its own and the host. */
double pcie_upstream_rate(const struct device *device);
/* The lesser of those two. */
double pcie_path_rate(const struct device *device);
/* The same with its own link at its best. */
double pcie_best_path_rate(const struct device *device);
/* The lanes that both the GPU and its slot have; 0 if that is not known. */
int pcie_designed_width(const struct device *device);

int active_nvlinks(const struct device *device);
/* How many of its GPUs have an active NVLink. */
int node_linked_gpus(const struct node *node);
/* Every GPU reaches every other without PCIe. */
bool node_is_joined_by_nvlink(const struct node *node);
double nvlink_rate_to_one_peer(const struct node *node, const struct device *device);
/* Of each GPU, in a collective among so many of the node's. */
double nvlink_rate_among(const struct node *node, int gpus);

/* NCCL joins the hosts of one NVLink domain by NVLink, whichever network its log names. */
bool pair_is_on_nvlink(const struct figure *figure);
/* True if the node may be in an NVLink domain that its report is too old to show. */
bool may_hide_nvlink_domain(const struct node *node);
bool pair_is_on_sockets(const struct figure *figure);
/* `list` is a member of the result's "network". */
bool network_lists_host(const struct row *row, const char *list, const char *host);
