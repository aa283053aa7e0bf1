/* gpubench run: options, placement, plan, samples, report. */
#include <stdlib.h>

#include "rank/commands/run/gate.h"
#include "rank/commands/run/run.h"
#include "rank/launch/runner.h"

/* A limit that the site has set applies whether or not we ask for it, so it belongs in the id. */
static void adopt_mps_limit(struct options *options)
{
    const char *inherited = getenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
    double percentage = inherited ? strtod(inherited, NULL) : 0;
    if (percentage >= 1 && percentage < 100 && !options->mps_thread_percentages.count &&
        (!options->modes.count || list_has(&options->modes, MODE_MPS)))
        list_add(&options->mps_thread_percentages, (int)percentage);
    MPI_Bcast(&options->mps_thread_percentages, sizeof(struct int_list), MPI_BYTE, 0,
              MPI_COMM_WORLD);
}

static enum status run_stages(struct runner *runner, struct gate *gate, struct job_start *start)
{
    struct options *options = &start->arguments.options;
    adopt_mps_limit(options);
    TRY(runner_place(runner, start, plan_packed_lanes));
    TRY(plan_make(options, &start->setup.spread, &start->setup.packed, &runner->plan));
    TRY(gate_open(gate, runner));
    TRY(runner_begin(runner));
    runner_measure(runner);
    gate_confirm(gate, runner);
    return runner_finish(runner);
}

static enum status run_job(struct job_start *start)
{
    struct runner runner = {0};
    struct gate gate = {0};
    enum status status = run_stages(&runner, &gate, start);
    gate_close(&gate);
    runner_close(&runner);
    return status;
}

enum status run_main(const struct invocation *invocation)
{
    static const struct job_stages stages = {.complete = gate_complete_options, .body = run_job};
    return with_job_stages(invocation, &stages, NULL);
}
