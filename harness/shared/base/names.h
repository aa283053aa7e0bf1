/* Names that the side which measures writes into reports, and that the side which judges reads. */
#pragma once

/* By enum dtype; ends with NULL. */
extern const char *const dtype_names[];
/* A GPU's error counters in the order of enum gpu_counter, then those in a network port's
 * counters/, then those in its hw_counters/; ends with NULL. */
extern const char *const counter_names[];
enum { FIRST_PORT_COUNTER = 6, FIRST_HW_COUNTER = 12 };
/* The members of a node's "versions"; ends with NULL. */
extern const char *const software_names[];

/* The orders that a rank gives a lane. A fault is reported with the phase that it came in. */
enum phase {
    PHASE_START,     /* open the device */
    PHASE_PREPARE,   /* allocate and fill */
    PHASE_CONNECT,   /* make the communicator and use it once */
    PHASE_TUNE,      /* the first lane, alone, tries the workload's choices */
    PHASE_WARM_UP,   /* steps */
    PHASE_POISON,    /* overwrite the output with NaN */
    PHASE_MEASURE,   /* steps */
    PHASE_GAPLESS,   /* steps, from a graph */
    PHASE_LATENCY,   /* steps, each timed by itself */
    PHASE_ONCE,      /* one plain step, for an operation that overwrites its input */
    PHASE_VALIDATE,  /* check what they wrote */
    PHASE_OPEN_DATA, /* these five are training's, and name a file or folder */
    PHASE_LOAD_WEIGHTS,
    PHASE_RESUME,
    PHASE_SAVE,
    PHASE_EVALUATE,
    PHASE_PREDICT, /* the first lane gives the next token of a text */
    PHASE_RELEASE,
    PHASE_SHUTDOWN,
    PHASE_COUNT
};

const char *phase_name(enum phase phase);
