/* What ranks and lanes both know about workloads. Nothing here touches a device. */
#pragma once

#include "base/units.h"
#include "kernels/dtype.h"

struct workload_info {
    const char *name, *variant;
    const char *unit;       /* 1e9 of what the workload counts, per second */
    bool shaped;            /* sized by --shape, not by --size */
    int buffers;            /* of that size, in one operation */
    uint64_t scratch_bytes; /* of GPU memory, for each stream */
    bool any_dtype;         /* otherwise f32 only */
    bool collective;        /* all lanes take part in each operation */
    bool opt_in;            /* runs only when named */
};

extern const struct workload_info workload_catalog[];
extern const int workload_count;
bool workload_is_headline(int workload);

enum transport { TRANSPORT_NONE, TRANSPORT_NCCL, TRANSPORT_MPI, TRANSPORT_NCCL_SHARED };

/* The size of one operation: bytes per buffer, or for a shaped workload, the shape. */
struct extent {
    uint64_t bytes;
    struct shape shape;
};

/* One lane's part in one result. */
struct task {
    int workload; /* index in the catalog */
    enum dtype dtype;
    enum transport transport;
    struct extent extent;
    int streams;
    int slots; /* sets of buffers that operations take in turn; a multiple of `streams` */
    int position, lanes;
};

enum { SLOT_ALIGNMENT_BYTES = 256, STREAMS_MAX = 64 };

/* The memory that one slot takes. */
uint64_t task_slot_bytes(const struct task *task);
