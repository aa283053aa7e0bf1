#include "rank/commands/run/program.h"

#include <stdlib.h>
#include <string.h>

#include "pure/judge/program/recommend.h"
#include "rank/plan/program.h"
#include "shared/base/files.h"
#include "shared/base/streams.h"
#include "shared/base/text.h"
#include "shared/machine/launcher.h"

/* True if the path leads to one file from both folders, and that is in the current one. */
static bool is_ours_on_both_sides(const char *path, const char *against)
{
    char here[PATH_MAX], real[PATH_MAX], from_there[2 * PATH_MAX];
    TEXT_SET(from_there, "%s/%s", *path == '/' ? "" : against, path);
    return realpath(".", here) && TEXT_ADD(here, "/") && realpath(path, real) &&
           text_starts(real, here) && file_is_same(path, from_there);
}

/* A gate that runs the same code on both sides can never fail. */
static void warn_of_same_code(struct runner *runner)
{
    const struct program_options *program = &runner->plan.options->program;
    char found[PATH_MAX], text[FAILURE_TEXT_MAX] = "";
    struct words command = program_command(program);
    for (int i = command.count; i-- > 0;) {
        const char *path = command.items[i];
        if (i == 0 && !strchr(path, '/') && program_on_path(path, found, sizeof found))
            path = found;
        if (is_ours_on_both_sides(path, program->against))
            TEXT_SET(text,
                     "both sides of --against use %s, from the current folder; if it is the code "
                     "to be compared, give a relative path that stays inside the folder",
                     path);
    }
    if (file_is_same(".", program->against))
        TEXT_SET(text, "--against names the current folder, so both sides run the same code");
    if (*text)
        setup_warn(&runner->start->setup, text);
    words_free(&command);
}

static void add_recommendation(struct runner *runner, cJSON *report, bool finished)
{
    (void)runner;
    cJSON *recommendation = finished ? recommend(report) : NULL;
    if (recommendation)
        cJSON_AddItemToObject(report, "recommendation", recommendation);
}

static void save_progress(void *runner)
{
    runner_save_progress(runner);
}

static void measure(void *program)
{
    program_measure(program);
}

/* A mistake in the command or in --metric has been explained, and tables would only bury that. */
static void print_nothing(struct runner *runner, const cJSON *report)
{
    (void)runner, (void)report;
}

void program_run(struct runner *runner, struct gate *gate, struct environment *environment)
{
    const struct options *options = runner->plan.options;
    struct program program = {.session = &runner->session,
                              .environment = environment,
                              .changed = save_progress,
                              .context = runner};
    launcher_leave_job(environment);
    environment_set(environment, STREAMS_OFFER_VARIABLE, NULL);
    if (options->program.against[0]) {
        if (runner->start->cluster.rank == 0)
            warn_of_same_code(runner);
        program_measure_pairs(&program);
    } else if (options->compare.baseline[0]) {
        program_measure(&program);
        gate_confirm(gate, runner, measure, &program);
    } else {
        runner->annotate = add_recommendation;
        if (program_is_searched(options))
            program_search(&program, &runner->plan);
        program_measure(&program);
    }
    if (record_status(&runner->record) == STATUS_USAGE)
        runner->print = print_nothing;
}
