/* Each node's own part of the report, saved on that node: what is left if MPI dies. */
#pragma once

#include "rank/cluster/cluster.h"
#include "rank/commands/accept/earlier_file.h"
#include "rank/plan/options.h"
#include "shared/base/output.h"

/* It is used on a node's first rank. */
struct node_report {
    struct output output;
    struct earlier_file earlier;
    char path[PATH_MAX]; /* "" until the file is this run's */
};

/* Collective. Replaces what an earlier run left with a report that has no results yet. */
enum status node_report_open(const struct cluster *cluster, const struct options *options,
                             struct node_report *own);
/* Collective. `report` and `acceptance` count on rank 0. The report's "nodes" are in order of their
 * first ranks. */
enum status node_reports_save(const struct cluster *cluster, const cJSON *report,
                              const cJSON *acceptance, const struct node_report *own);
/* After a usage error, it puts the earlier file back. */
void node_report_close(struct node_report *own, enum status status);
