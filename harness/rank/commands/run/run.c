/* gpubench run: options, placement, plan, samples, report. */
#include <stdlib.h>

#include "rank/commands/run/gate.h"
#include "rank/commands/run/program.h"
#include "rank/commands/run/run.h"
#include "rank/launch/runner.h"
#include "rank/plan/program.h"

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

static void measure(void *runner)
{
    runner_measure(runner);
}

static enum status run_stages(struct runner *runner, struct gate *gate, struct job_start *start)
{
    struct options *options = &start->arguments.options;
    const struct setup *setup = &start->setup;
    const bool own_program = options->program.word_count > 0;
    adopt_mps_limit(options);
    TRY(runner_place(runner, start, own_program ? program_most_sharers : plan_packed_lanes));
    TRY(own_program ? plan_make_for_program(options, &setup->spread, setup->shares, &runner->plan)
                    : plan_make(options, &setup->spread, &setup->packed, &runner->plan));
    TRY(gate_open(gate, runner));
    TRY(runner_begin(runner));
    if (own_program) {
        program_run(runner, gate, start->context);
    } else {
        runner_measure(runner);
        gate_confirm(gate, runner, measure, runner);
    }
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

static enum status complete_options(struct arguments *arguments)
{
    TRY(gate_complete_options(arguments));
    return program_complete_options(arguments);
}

enum status run_main(const struct invocation *invocation)
{
    static const struct job_stages stages = {.complete = complete_options, .body = run_job};
    job_restore_command(invocation->argv);
    /* For a user's program: as it is before MPI and hwloc get their settings. */
    struct environment original = environment_copy(environ);
    const enum status status = with_job_stages(invocation, &stages, &original);
    environment_free(&original);
    return status;
}
