/* Everything that gpubench can find wrong, in one table. Code passes causes around as data, and
 * asks this table what they mean. docs/causes.md is made from it. */
#pragma once

#include <stdbool.h>

#include "shared/base/status.h"

enum cause {
    CAUSE_NONE,
    /* No GPU was given. */
    CAUSE_NO_GPU,
    CAUSE_CONTAINER,
    CAUSE_SLURM_ALLOCATION,
    CAUSE_PBS_ALLOCATION,
    CAUSE_CGROUP,
    CAUSE_PERMISSIONS,
    CAUSE_VISIBLE_LIST,
    CAUSE_DEVICE_ORDER,
    CAUSE_CONFINED_TASKS,
    CAUSE_GPU_HIDDEN,
    /* The driver. */
    CAUSE_NO_DRIVER,
    CAUSE_DRIVER_TOO_OLD,
    CAUSE_DRIVER_MISMATCH,
    CAUSE_STUB_LIBRARY,
    CAUSE_FORWARD_COMPATIBILITY,
    CAUSE_KERNEL_MODULE,
    CAUSE_UVM_MODULE,
    CAUSE_DRIVER_HANG,
    CAUSE_SLOW_START,
    CAUSE_DRIVER_CRASH,
    CAUSE_FABRIC_MANAGER,
    /* The build. */
    CAUSE_NO_CUDA_BACKEND,
    CAUSE_LIBRARY_MISSING,
    CAUSE_NO_KERNEL_IMAGE,
    CAUSE_PTX,
    /* The GPU is taken or closed. */
    CAUSE_COMPUTE_PROHIBITED,
    CAUSE_COMPUTE_EXCLUSIVE,
    CAUSE_GPU_BUSY,
    CAUSE_LEFTOVER_PROCESS,
    CAUSE_HOST_BUSY,
    CAUSE_OUT_OF_MEMORY,
    CAUSE_MPS,
    CAUSE_MPS_OTHER_USER,
    CAUSE_MIG,
    CAUSE_SIGNALLED,
    /* The user's own work. */
    CAUSE_BLEW_UP,
    CAUSE_PROGRAM_FAILED,
    /* The GPU fails. */
    CAUSE_WRONG_RESULT,
    CAUSE_CRASH,
    CAUSE_HANG,
    CAUSE_GPU_HANG,
    CAUSE_GPU_CRASH,
    CAUSE_ECC,
    CAUSE_ROW_REMAP_PENDING,
    CAUSE_ROW_REMAP_FAILED,
    CAUSE_NVLINK,
    CAUSE_CONTAINED_FAULT,
    CAUSE_OFF_THE_BUS,
    CAUSE_POWER_CABLE,
    CAUSE_NEEDS_RESET,
    CAUSE_FABRIC_ERROR,
    CAUSE_XID,
    CAUSE_COUNTER,
    CAUSE_CUDA_ERROR,
    CAUSE_CUBLAS_ERROR,
    /* Speed. */
    CAUSE_SLOW,
    CAUSE_BELOW_FLOOR,
    CAUSE_THROTTLED,
    CAUSE_DECAY,
    CAUSE_POWER_LIMIT,
    CAUSE_SLOW_LINK,
    CAUSE_SCATTERED_PAIRS,
    CAUSE_SWITCH,
    CAUSE_BOUNDARY,
    CAUSE_COLLAPSE,
    /* What the node has. */
    CAUSE_GPU_COUNT,
    CAUSE_MODEL,
    CAUSE_HOST_MEMORY,
    CAUSE_NARROW_PCIE,
    CAUSE_NVLINK_DOWN,
    CAUSE_VERSION,
    CAUSE_VERSION_MISMATCH,
    /* NCCL and the network. */
    CAUSE_NCCL_SETUP,
    CAUSE_NCCL_ERROR,
    CAUSE_CONNECTION,
    CAUSE_SHM,
    CAUSE_MEMLOCK,
    CAUSE_PORT_COUNT,
    CAUSE_PORT_RATE,
    CAUSE_PORT_LOST,
    CAUSE_SOCKETS,
    CAUSE_NO_GPUDIRECT,
    CAUSE_RAIL_BELOW_PORT_RATE,
    /* What the node already knows. */
    CAUSE_SXID,
    CAUSE_RECOVERY_ACTION,
    CAUSE_REMAPPED_ROWS,
    CAUSE_SRAM_THRESHOLD,
    CAUSE_ECC_OFF,
    CAUSE_LINK_FLAPS,
    CAUSE_COUNTER_FULL,
    CAUSE_RETRANSMITS,
    CAUSE_ADAPTER_PCIE,
    CAUSE_FIRMWARE,
    CAUSE_ACS,
    CAUSE_IOMMU,
    /* Gaps in the test. */
    CAUSE_NOT_RUN,
    CAUSE_CUT_SHORT,
    CAUSE_NETWORK_UNKNOWN,
    CAUSE_RAILS_APART,
    CAUSE_SWITCH_UNKNOWN,
    CAUSE_PARTLY_PAIRED,
    CAUSE_DUPLICATE_HOST,
    CAUSE_COUNT
};

/* Whose fault it is. */
enum party { PARTY_HARDWARE, PARTY_SETUP, PARTY_JOB, PARTY_BUILD, PARTY_OTHER_USER };
/* By enum value; ends with NULL. */
extern const char *const party_names[];

/* What it takes for a cause of the hardware or the set-up to fail a node. */
enum proof {
    PROOF_COMPARISON, /* comparable nodes do not have it; on a lone node, its other GPUs do not */
    PROOF_REPORTED,  /* the hardware reports it, which is enough unless the other nodes' does too */
    PROOF_BY_NATURE, /* nothing more */
    PROOF_NEVER,     /* a sound node may show it too */
};

struct cause_row {
    const char *name; /* in JSON and in criteria, so it never changes */
    enum party party;
    enum proof proof;
    bool tolerable; /* the criteria may turn it into a warning */
    const char *meaning, *next_step;
    const char *next_step_in_container; /* NULL if it is the same */
    bool on_host; /* the next step acts on the driver, GPU or kernel, which a container cannot */
    enum status exit_status;  /* STATUS_WRONG or STATUS_FAULT if it stands for one of them */
    bool leaves_gpu_untested; /* even as a warning, it means that a wanted GPU is not tested */
    bool holds_gpu;           /* accept keeps off a GPU that has it */
    bool lasts;               /* it comes and goes, so a later good run does not disprove it */
    bool measured_again;      /* accept repeats the test before it counts */
};

/* By enum value. The row of CAUSE_NONE has no name. */
extern const struct cause_row causes[CAUSE_COUNT];

/* CAUSE_NONE for an unknown name, such as one from a later release. */
enum cause cause_named(const char *name);
/* False if draining the node would cure nothing. */
bool cause_is_nodes_fault(enum cause cause);

#define SLURM_REQUEST "srun --gres=gpu:1 (or the same with sbatch)"
#define PBS_REQUEST "qsub -l select=1:ngpus=1"
#define UNCONFINE_REMEDY "use srun --gpus-per-node=N --gpu-bind=none"
