/* The tables that list.def stands for.
 *
 * This folder is built twice. Workers get all of it, with LANE_SIDE defined. gpubench itself has no
 * backend, so it gets only what each file has before its #ifdef LANE_SIDE. */
#include "shared/protocol/workload.h"

/* NOLINTBEGIN(*-redundant-declaration): variants share their tables */
#define WORKLOAD(name, variant, prefix, ...) extern const struct workload prefix##_workload;
#include "lane/workloads/list.def"
#undef WORKLOAD

static const struct workload program_workload = {.unit = "runs/s"};

const struct catalog_row workload_catalog[] = {
#define WORKLOAD(name, variant, prefix, ...) {#name, #variant, &prefix##_workload, __VA_ARGS__},
#include "lane/workloads/list.def"
#undef WORKLOAD
    {.name = "program", .variant = "", .workload = &program_workload, .opt_in = true},
};

const int workload_count = COUNT_OF(workload_catalog) - 1;

#ifdef LANE_SIDE
#include "lane/job/operations.h"

#define WORKLOAD(name, variant, prefix, ...) extern const struct operations prefix##_operations;
#include "lane/workloads/list.def"
#undef WORKLOAD

const struct operations *const workload_operations[] = {
#define WORKLOAD(name, variant, prefix, ...) &prefix##_operations,
#include "lane/workloads/list.def"
#undef WORKLOAD
};
#endif
/* NOLINTEND(*-redundant-declaration) */
