/* One size of a sweep, measured out of place and in place. */
#pragma once

#include "rank/cluster/session.h"
#include "rank/commands/nccl_tests/flags.h"

/* With several groups, the figures are those of the slowest. */
struct cell {
    uint64_t bytes, count;
    double seconds, algbw, busbw;
    double wrong; /* elements, on all ranks; NaN if they were not checked */
};

struct row {
    const char *type, *op;
    int root;
    struct cell cells[2];
};

struct sweep {
    struct session *session;
    const struct flags *flags;

    double *group_sums; /* of each group's own bus bandwidths */
    int cells, failed_checks;
    double sum;
};

/* Collective. Fills the cell that the measurement's settings stand for. On a fault it says why. */
enum dropin_status row_measure_cell(struct sweep *sweep, const struct measurement *measurement,
                                    struct cell *cell);
/* Sets the fault's message as failure_text(), and gives the exit status for it. */
enum dropin_status row_explain(const struct fault *fault);
