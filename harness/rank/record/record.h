/* What a run has found so far. Every rank keeps outcomes and samples; only rank 0, each lane's. */
#pragma once

#include "pure/report/format.h"
#include "rank/plan/plan.h"
#include "shared/base/json.h"
#include "shared/protocol/link.h"

enum result_status {
    RESULT_PENDING,
    RESULT_OK,
    RESULT_SKIPPED,
    RESULT_WRONG,
    RESULT_CRASHED,
    RESULT_TIMEOUT,
};

enum { WHAT_MAX = 640 };

struct blamed_lane {
    int position;
    /* Both are blank for a lane that is only suspected, because it worked with one that failed. */
    struct failure failure;
    char what[WHAT_MAX]; /* what happened on it, as a sentence that does not name it */
};

struct fault {
    enum result_status outcome;
    /* These three are the first failed lane's. The status is STATUS_OK if it reported none. */
    enum status status;
    struct failure failure;
    char what[WHAT_MAX];
    enum phase phase;
    const struct layout *layout;
    int count;
    struct blamed_lane *blamed;
    char text[FAILURE_TEXT_MAX]; /* the whole message: who, what, and what to do next */
};

/* A result that is given up for that reason, with no lane to blame. */
struct fault fault_skipped(enum phase phase, const char *reason);

struct total {
    double work, device_seconds;
    bool staged;
};

static inline double total_rate(struct total total)
{
    return total.work / total.device_seconds;
}

struct lane_total {
    struct total timed, gapless;
    struct telemetry telemetry;
    struct sums sums;
    uint64_t device_bytes, host_bytes;
    struct network network;
};

/* A list that grows. Starts as zeros. */
struct numbers {
    double *values;
    int count;
};
void numbers_add(struct numbers *numbers, double value);
double numbers_largest(struct numbers numbers);

/* What was seen of the copies of a user's program. */
struct copies_seen {
    struct numbers seconds, printed;         /* of each copy in each timed run */
    struct numbers overlaps;                 /* of each timed run */
    struct numbers against, against_seconds; /* the other folder's rate and time in each pair */

    /* From the warm-up. The bytes are the most that one copy took; 0 if unknown. */
    bool gpu_known, gpu_used;
    uint64_t gpu_bytes, host_bytes;
    double held_seconds; /* the shortest time that a copy was on its GPU; infinite if unknown */

    const char *limit; /* if there were too many copies, what for; otherwise NULL */
};
void copies_seen_free(struct copies_seen *seen);

struct result {
    enum result_status status;
    struct fault *fault; /* unless it is ok, or the plan skipped it */
    int rounds;          /* finished */
    int choice;
    double step_seconds; /* in the latest steps */

    int sample_count;
    double *samples; /* in the workload's unit; each round adds as many */
    double shortest_window_seconds;
    struct lane_total *lanes;
    struct total *pairs; /* by position, then by the source GPU's local index */
    const char *mps_evidence;
    double *group_samples; /* by sample, then by group */
    double *latencies;     /* in seconds */
    int latency_count;
    struct copies_seen copies;
};

struct record {
    const struct plan *plan;
    struct result *results; /* one for each measurement */
    cJSON *errors;          /* strings: faults that belong to no result */
    cJSON *error_details;   /* the same faults as data, in the same order */
    cJSON *notes;           /* strings */
    /* Where this rank's time went: in each phase, and in the windows that became samples. */
    double phase_seconds[PHASE_COUNT], timed_seconds;
};

void record_open(struct record *record, const struct plan *plan);
void record_free(struct record *record);
void result_add_sample(struct result *result, double rate, double window_seconds);
/* The median of its samples; 0 unless it was measured. */
double result_rate(const struct result *result);
/* True if it has neither ended nor had all its rounds. */
bool result_is_open(const struct result *result);
/* True if its last three samples are within that percentage of each other. */
bool result_has_settled(const struct result *result, double percent);
/* Adds one window's figures, an entry for each lane, to the lanes' totals. */
void result_add_figures(struct result *result, const struct measurement *measurement,
                        const struct figures *figures, int peer, bool gapless);
/* For the next sample of a grouped collective. Gives the slowest group's rate, and with `keep`,
 * keeps each group's. */
double result_add_groups(struct result *result, const struct measurement *measurement,
                         const struct figures *figures, bool keep);
void result_add_latencies(struct result *result, const struct latencies *latencies, int count);
/* Adds the workload's own sums, from a check that passed. */
void result_add_sums(struct result *result, const struct measurement *measurement,
                     const struct figures *figures);
/* Ends the result with a copy of the fault. Its figures no longer count. */
void result_end(struct result *result, const struct fault *fault);
/* A fault that belongs to no result. `host` may be NULL. */
void record_add_error(struct record *record, const char *text, const char *host,
                      struct failure failure);
enum status record_status(const struct record *record);
