/* What a workload tells the ranks about itself. The workloads are in lane/workloads/, a file for
 * each; vecadd.c is the model. Nothing here touches a device. */
#pragma once

#include "shared/base/json.h"
#include "shared/protocol/peak.h"
#include "shared/protocol/task.h"

/* The options that a workload takes. */
enum { TAKES_SIZE = 1, TAKES_SHAPE = 2, TAKES_DTYPE = 4, TAKES_MODEL = 8 };

/* How its lanes work together. */
enum teamwork {
    WORKS_ALONE,         /* all lanes at once, each by itself */
    WORKS_IN_TURNS,      /* the same, and also one GPU of a node at a time */
    WORKS_IN_PAIRS,      /* one pair of a node's GPUs at a time */
    WORKS_AS_COLLECTIVE, /* all lanes take part in each operation, so their rates do not add up */
    WORKS_AND_SUMS,      /* each lane computes, and they sum floats through the transport */
};

/* What one lane runs on. */
struct hardware {
    const struct gpu *gpu; /* NULL on the CPU backend */
    int threads;           /* on the CPU backend */
    uint64_t cache_bytes;
    int most_gpus_on_node; /* among the nodes of the result */
};

struct task_names {
    const char *variant;
    uint64_t size_bytes;    /* the report's "size" */
    char id_size[128];      /* "size=4096": in the id, after the type */
    char id_settings[96];   /* "/root=1/in-place": in the id, after the transport */
    char label_variant[64]; /* "tiled": in the label, before the type */
    char label_size[64];    /* "4 KiB": in the label, after the type */
};

/* Figures that only the workload understands. A lane hands them in with each check of its output,
 * and the ranks add up those of the checks that passed. */
enum { SUMS_MAX = 12 };
struct sums {
    double values[SUMS_MAX];
};

static inline void sums_add(struct sums *sums, struct sums more)
{
    for (int i = 0; i < SUMS_MAX; i++)
        sums->values[i] += more.values[i];
}

struct measured_lane {
    cJSON *entry; /* in the result's "per_rank"; NULL if the lane had no work, and in add_choices */
    int rank;
    const char *host;
    const struct gpu *gpu;
    struct sums sums;
};

/* Every function is optional unless it says otherwise. */
struct workload {
    const char *unit; /* what it counts, per second; one that starts with G is 1e9 of that */
    unsigned options;
    enum teamwork teamwork;

    /* Which results the plan asks of it. */
    bool needs_two_ranks;
    bool one_stream;         /* whatever --streams says */
    bool large_only;         /* no result at the small default size */
    bool divides;            /* under --scaling strong, its size is divided among the ranks */
    bool f32_only;           /* a variant that --dtype leaves out, unless it is named */
    enum dtype usual_dtype;  /* unless --dtype is given */
    bool prefers_bf16;       /* on GPUs that have it, unless --dtype is given */
    bool unproven;           /* a fault in it is likelier ours than the GPU's */
    bool shows_tensor_cores; /* the default run takes it in a 16-bit type too */

    /* How it is measured. */
    bool one_kernel; /* a step is one kernel: it is tuned, and timed from a graph too if short */
    int parts;       /* each part of a step, from 1 on, is also run alone for a while */

    /* STATUS_UNSUPPORTED, with the reason, if the task cannot run there. It has no size yet. */
    enum status (*applies)(const struct task *task, const struct hardware *hardware);
    /* The same for its size. */
    enum status (*takes_extent)(const struct task *task);
    /* Required if it takes a size or a shape: one that keeps the hardware busy, in powers of two.
     * The plan takes the least over all lanes, and halves it until it fits. */
    struct extent (*large_extent)(const struct task *task, const struct hardware *hardware);

    /* Device memory in each slot, device memory beside the slots, and host memory. */
    uint64_t (*slot_bytes)(const struct task *task);
    double (*fixed_bytes)(const struct task *task);
    double (*host_bytes)(const struct task *task);
    /* If it can run in tiles when it is over the memory limit: a tile with edges of at most that.
     */
    struct extent (*tile)(const struct task *task, uint64_t edge);

    /* The most that the GPU could reach. */
    struct peak (*peak)(const struct task *task, const struct gpu *gpu);

    /* Changes the names, which start as those of its variant, size and shape. */
    void (*name)(const struct task *task, struct task_names *names);
    /* These add members to its result in the report: the first always, the second if the lanes
     * handed in sums, and the third if it was measured. */
    void (*add_settings)(const struct task *task, cJSON *result);
    void (*add_choices)(const struct task *task, const struct measured_lane *lanes, cJSON *result);
    void (*add_figures)(const struct task *task, const struct measured_lane *lanes, cJSON *result);
};

/* A row of lane/workloads/list.def. */
struct catalog_row {
    const char *name, *variant;
    const struct workload *workload;
    bool opt_in;          /* it runs only when named */
    enum collective kind; /* of a collective */
};

extern const struct catalog_row workload_catalog[];
extern const int workload_count;
/* One more row follows those, for a user's program. No option selects it, and no lane runs it. */
#define WORKLOAD_PROGRAM workload_count

static inline const struct workload *workload_at(int index)
{
    return workload_catalog[index].workload;
}

/* Its index, or -1. A NULL variant is the first, which is the workload's headline. */
int workload_find(const char *name, const char *variant);
bool workload_is_headline(int index);
/* From what a workload counts in a second to its unit. */
double workload_unit_scale(int index);
bool task_is(const struct task *task, const char *variant);
struct task_names task_names(const struct task *task);

/* For workloads to use. A buffer well beyond the cache, and a square product that fills the device.
 */
uint64_t filling_bytes(const struct hardware *hardware);
struct shape filling_shape(const struct hardware *hardware);
/* A copy of this many bytes runs at the full rate of any link. */
#define COPY_BYTES (256 * MIB)
/* An `applies` for work that only GPUs can do. */
enum status applies_to_gpus(const struct task *task, const struct hardware *hardware);
/* Fails unless the hardware can multiply matrices of that type. */
enum status hardware_multiplies(const struct hardware *hardware, enum dtype dtype);
