/* What ranks and lanes both know about workloads. Nothing here touches a device. */
#pragma once

#include "kernels/dtype.h"
#include "shared/base/units.h"
#include "shared/gpt2/memory.h"
#include "shared/protocol/collective_facts.h"

/* What limits a workload's rate, where that is known. */
enum bound { BOUND_UNKNOWN, BOUND_MEMORY, BOUND_ARITHMETIC, BOUND_LINK, BOUND_BOTH_WAYS };

struct workload_info {
    const char *name, *variant;
    const char *unit; /* what it counts, per second; one that starts with G is 1e9 of that */
    enum bound bound;
    bool shaped, sizeless;     /* sized by --shape, or not at all; otherwise by --size */
    int buffers, host_buffers; /* of that size, in one operation */
    bool any_dtype;            /* the vendor's matmul; the others are f32 only */
    bool spills;               /* can run in tiles when it is over the memory limit */
    bool collective;           /* all lanes take part in each operation */
    enum collective kind;      /* of a collective */
    bool serial;               /* each step is waited for */
    bool each_alone;           /* is also measured on one GPU of a node at a time */
    bool in_pairs;             /* is measured on one pair of GPUs of a node at a time */
    bool trains;               /* the lanes are replicas of a model */
    bool needs_gpu;
    bool opt_in; /* runs only when named */
};

extern const struct workload_info workload_catalog[];
extern const int workload_count;
bool workload_is_headline(int workload);
/* From what a workload counts in a second to its unit. */
double workload_unit_scale(int workload);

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
    struct collective_call call; /* on a transport: its rank among those that it works with */
    struct collective_settings collective;
    uint64_t registered_bytes; /* that hold its buffers; 0 if they are not registered */
    struct train_task train;
    bool sits_out;               /* of its grouping: it gets no further order */
    int grouping_key;            /* 0 where all the lanes work together */
    int local_index, node_gpus;  /* the lane's place on its node; how many GPUs the node uses */
    uint64_t memory_limit_bytes; /* on the device; 0 for none */
    bool spilled;                /* to stay under it; there is one slot then, on the host */
};

enum { SLOT_ALIGNMENT_BYTES = 256, STREAMS_MAX = 64, SPILL_PIPELINES = 3 };

/* The room that a buffer of that many bytes takes in a slot. */
uint64_t task_buffer_bytes(const struct task *task, uint64_t bytes);
/* The device memory that one slot takes, unspilled. */
uint64_t task_slot_bytes(const struct task *task);
/* All that the task takes. As doubles, since a wish can be past 2^64. */
double task_device_bytes(const struct task *task);
double task_host_bytes(const struct task *task);
/* The streams that it runs on, and the vendor's scratch memory for each. */
int task_pipelines(const struct task *task);
uint64_t task_workspace_bytes(const struct task *task);
/* For a spilled task. Under a tiny limit, even this may not fit. */
struct extent task_tile(const struct task *task);
