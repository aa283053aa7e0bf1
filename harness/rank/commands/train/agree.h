/* The ranks' agreement about files, which each node reads by itself. Both are collective. */
#pragma once

#include <stdint.h>

#include "rank/cluster/cluster.h"

/* As cluster_agree, and says which node lacks a file that the first one has. */
static inline enum status agree(const struct cluster *cluster, enum status status)
{
    if (status != STATUS_OK && cluster->leader != 0)
        failure_set("on %s: %s", cluster->host, failure_text());
    return cluster_agree(cluster, status);
}

/* Fails unless every rank has found the same number, such as a size, for the path. */
static inline enum status agree_on(const struct cluster *cluster, const char *path, uint64_t own)
{
    uint64_t first = own;
    MPI_Bcast(&first, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    return agree(cluster,
                 first == own ? STATUS_OK : FAIL(STATUS_USAGE, "%s differs from rank 0's", path));
}
