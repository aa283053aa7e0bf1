#include "rank/commands/run/gate.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/regression/compare.h"
#include "pure/judge/regression/pairs.h"
#include "pure/render/regression.h"
#include "pure/render/terminal.h"
#include "pure/report/id.h"
#include "rank/record/json.h"
#include "shared/base/files.h"
#include "shared/base/index.h"
#include "shared/base/log.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"
#include "shared/machine/launcher.h"

static enum status load_baselines(const struct options *options, struct runs *baselines)
{
    char *path = (char *)options->compare.baseline;
    if (file_is_special(path))
        return FAIL(STATUS_USAGE, "--baseline reads %s more than once, so it cannot be a pipe",
                    path);
    TRY(runs_load(&path, 1, options->output, baselines));
    return compare_choose_baselines(baselines, NULL, false);
}

static enum status adopt_options(struct arguments *arguments, const cJSON *report)
{
    /* These belong to the baseline's machine, or to its own verdict. */
    static const char *const own[] = {
        "np", "devices", "threshold", "noise", "strict", "allow-different-hardware", NULL};
    const cJSON *option = NULL, *rank = NULL;
    char text[2 * PATH_MAX];
    cJSON_ArrayForEach (option, json_member(json_member(report, "run"), "options")) {
        text[0] = '\0';
        if (text_index(own, option->string) < 0 && json_as_typed(option, text, sizeof text))
            TRY(arguments_suggest(arguments, option->string, text));
    }
    int last = -1;
    cJSON_ArrayForEach (rank, json_member(report, "ranks"))
        last = (int)fmax(last, json_int(rank, json_member(rank, "mpi_rank") ? "mpi_rank" : "rank"));
    if (last < 0 || launcher_detect().name || arguments->options.compare.other_hardware)
        return STATUS_OK;
    if (!json_is(json_member(report, "ranks")->child, "host",
                 json_text(json_member(report, "ranks")->child->prev, "host")))
        return STATUS_OK; /* only a launcher can repeat a run on several nodes */
    TEXT_SET(text, "%lld", last + 1LL);
    return arguments_suggest(arguments, "np", text);
}

/* A report may come from anywhere, so the command in it is never run. */
static enum status check_same_kind(const struct arguments *arguments, const struct run *baseline)
{
    if (baseline->view.program && !*arguments->rest)
        return FAIL(STATUS_USAGE,
                    "the baseline %s measured your own program, and gpubench never runs a command "
                    "from a report.\nNext: give the command after --.",
                    baseline->path);
    if (!baseline->view.program && *arguments->rest)
        return FAIL(STATUS_USAGE,
                    "the baseline %s measured gpubench's own workloads, and no command.\nNext: "
                    "take a baseline with the same command.",
                    baseline->path);
    return STATUS_OK;
}

static void warn_if_given(struct arguments *arguments, const char *name)
{
    if (arguments_given(arguments, name) && launcher_detect().rank <= 0)
        TEXT_SET(arguments->warning, "--%s has no effect without --baseline", name);
}

enum status gate_complete_options(struct arguments *arguments)
{
    if (!arguments->options.compare.baseline[0]) {
        if (!arguments->options.program.against[0])
            warn_if_given(arguments, "strict");
        warn_if_given(arguments, "noise");
        warn_if_given(arguments, "allow-different-hardware");
        return STATUS_OK;
    }
    struct runs baselines = {0};
    enum status status = load_baselines(&arguments->options, &baselines);
    if (status == STATUS_OK)
        status = check_same_kind(arguments, runs_newest(&baselines));
    if (status == STATUS_OK &&
        adopt_options(arguments, runs_newest(&baselines)->report) != STATUS_OK)
        status = FAIL(STATUS_USAGE, "%s: run.options: %s", runs_newest(&baselines)->path,
                      failure_text());
    runs_free(&baselines);
    return status;
}

/* What the id's setting says, read as the option of that name. Zeros if it is absent or bad. */
static struct extent setting_of(const cJSON *result, const char *name)
{
    char text[64];
    struct options *parsed = allocate(1, sizeof *parsed);
    struct extent extent = {0};
    if (id_value(json_text(result, "id"), name, text, sizeof text) &&
        option_set(option_named(COMMAND_RUN, name), text, parsed) == STATUS_OK)
        extent = parsed->sizes.count ? parsed->sizes.values[0] : parsed->shapes.values[0];
    free(parsed);
    return extent;
}

static struct extent extent_of(const cJSON *result)
{
    return (struct extent){.bytes = setting_of(result, "size").bytes,
                           .shape = setting_of(result, "shape").shape};
}

static double magnitude(struct extent extent)
{
    return (double)extent.bytes + (double)extent.shape.m;
}

/* A workload's two default sizes are the largest and the smallest that the baseline has for it. */
static void find_sizes(const cJSON *report, const char *workload, struct extent sizes[SIZE_GIVEN])
{
    const cJSON *result = NULL;
    cJSON_ArrayForEach (result, json_member(report, "results")) {
        if (!json_is(result, "workload", workload))
            continue;
        const struct extent extent = extent_of(result);
        if (magnitude(extent) > magnitude(sizes[SIZE_LARGE]))
            sizes[SIZE_LARGE] = extent;
        if (!magnitude(sizes[SIZE_SMALL]) || magnitude(extent) < magnitude(sizes[SIZE_SMALL]))
            sizes[SIZE_SMALL] = extent;
    }
    if (magnitude(sizes[SIZE_SMALL]) == magnitude(sizes[SIZE_LARGE]))
        sizes[SIZE_SMALL] = (struct extent){0};
}

/* A micro-batch follows the free memory, which need not be what it was. */
static void adopt_micro_batches(const struct gate *gate, struct runner *runner)
{
    const struct cluster *cluster = &runner->start->cluster;
    const cJSON *results = cluster->rank == 0
                               ? json_member(runs_newest(&gate->baselines)->report, "results")
                               : NULL,
                *result = NULL;
    int *sizes = allocate((size_t)runner->plan.count, sizeof *sizes);
    for (int i = 0; i < runner->plan.count; i++) {
        const struct measurement *m = &runner->plan.items[i];
        cJSON_ArrayForEach (result, results)
            if (json_int(result, "micro_batch") > 0 &&
                json_number(result, "batch") == m->train.recipe.batch &&
                json_is(result, "dtype", dtype_names[m->dtype]) &&
                json_int(result, "ranks") == m->lanes &&
                json_is(result, "mode", mode_names[m->mode]) &&
                (!json_int(result, "gpus") || json_int(result, "gpus") == m->usage.devices))
                sizes[i] = json_int(result, "micro_batch");
    }
    cluster_merge(cluster, sizes, (size_t)runner->plan.count * sizeof *sizes);
    for (int i = 0; i < runner->plan.count; i++)
        runner->plan.items[i].fixed_micro_batch = sizes[i];
    free(sizes);
}

static enum status adopt_sizes(const struct gate *gate, struct runner *runner)
{
    const struct cluster *cluster = &runner->start->cluster;
    struct extent(*sizes)[SIZE_GIVEN] = allocate((size_t)workload_count, sizeof *sizes);
    for (int i = 0; cluster->rank == 0 && i < workload_count; i++)
        find_sizes(runs_newest(&gate->baselines)->report, workload_catalog[i].name, sizes[i]);
    cluster_merge(cluster, sizes, (size_t)workload_count * sizeof *sizes);
    for (int i = 0; i < runner->plan.count; i++) {
        struct measurement *m = &runner->plan.items[i];
        if (m->size_class < SIZE_GIVEN && magnitude(sizes[m->workload][m->size_class])) {
            measurement_fill_extent(m, sizes[m->workload][m->size_class]);
            m->size_class = SIZE_GIVEN;
        }
    }
    free(sizes);
    adopt_micro_batches(gate, runner);
    if (plan_choose_sizes(&runner->plan) != STATUS_OK)
        return FAIL(STATUS_ENVIRONMENT, "at the baseline's sizes, %s", failure_text());
    return STATUS_OK;
}

/* The "results" of an answer or a report, by the plan's order; NULL where it has none. The caller
 * frees the array. */
static cJSON **entries_by_plan(const cJSON *answer, const struct plan *plan)
{
    cJSON **entries = allocate((size_t)plan->count, sizeof(cJSON *));
    struct json_index by_id = json_index_make(json_member(answer, "results"), "id");
    for (int i = 0; i < plan->count; i++) {
        char id[ID_MAX];
        measurement_id(plan, &plan->items[i], id);
        entries[i] = (cJSON *)json_index_find(&by_id, id);
    }
    json_index_free(&by_id);
    return entries;
}

/* A search could take another path this time. So it is not repeated: its results are. */
static void adopt_search(const struct gate *gate, struct runner *runner)
{
    struct plan *plan = &runner->plan;
    unsigned char *measured = allocate((size_t)plan->count, 1);
    for (int b = 0; b < gate->baselines.count; b++) {
        cJSON **entries = entries_by_plan(gate->baselines.items[b].report, plan);
        for (int i = 0; i < plan->count; i++)
            measured[i] |= json_is(entries[i], "status", "ok");
        free(entries);
    }
    cluster_merge(&runner->start->cluster, measured, (size_t)plan->count);
    for (int i = 0; i < plan->count; i++)
        plan->items[i].dormant &= !measured[i];
    free(measured);
}

static enum status check_baselines(struct gate *gate, const struct runner *runner)
{
    const struct options *options = &runner->start->arguments.options;
    const struct layout *layout = &runner->start->setup.spread;
    TRY(load_baselines(options, &gate->baselines));
    cJSON *here = cJSON_CreateObject();
    json_add_text(here, "backend", backend_names[layout->backend]);
    cJSON_AddItemToObject(here, "ranks", report_ranks(layout));
    enum status status = compare_check(&gate->baselines, here, &options->compare);
    cJSON_Delete(here);
    return status;
}

static void add_measurements(const struct gate *gate, const struct runner *runner, cJSON *answer)
{
    cJSON **entries = entries_by_plan(answer, &runner->plan);
    for (int i = 0; i < runner->plan.count; i++) {
        if (!entries[i] || !gate->measured[i][1])
            continue;
        cJSON *values = cJSON_AddArrayToObject(entries[i], "measurements");
        for (int j = 0; j < GATE_ATTEMPTS && gate->measured[i][j]; j++)
            json_add_figure(values, NULL, gate->measured[i][j]);
    }
    free(entries);
}

static void add_verdict(struct runner *runner, cJSON *report, bool finished)
{
    const struct gate *gate = runner->context;
    const struct compare_options *options = &runner->start->arguments.options.compare;
    const struct run current = {.path = runner->output.path, .report = report};
    if (!finished)
        return;
    cJSON *answer = options->baseline[0] ? compare_runs(&gate->baselines, &current, options)
                                         : compare_pairs(&current, options);
    runs_label_comparison(&gate->baselines, report, answer);
    if (gate->measured)
        add_measurements(gate, runner, answer);
    cJSON_AddItemToObject(report, "regression", answer);
    if (!json_is(answer, "verdict", "pass"))
        runner->verdict = STATUS_VERDICT;
}

static void print_verdict(struct runner *runner, const cJSON *report)
{
    (void)runner;
    print_results(report);
    puts("\nIs it slower than the baseline?");
    compare_print(json_member(report, "regression"), stdout);
}

enum status gate_open(struct gate *gate, struct runner *runner)
{
    const struct cluster *cluster = &runner->start->cluster;
    const struct options *options = &runner->start->arguments.options;
    if (runner->start->arguments.warning[0])
        setup_warn(&runner->start->setup, runner->start->arguments.warning);
    if (options->compare.baseline[0] || options->program.against[0]) {
        runner->annotate = add_verdict;
        runner->print = print_verdict;
        runner->context = gate;
    }
    if (!options->compare.baseline[0])
        return STATUS_OK;
    TRY(cluster_agree(cluster, cluster->rank == 0 ? check_baselines(gate, runner) : STATUS_OK));
    if (options->program.word_count)
        adopt_search(gate, runner);
    else
        TRY(adopt_sizes(gate, runner));
    gate->measured = allocate((size_t)runner->plan.count, sizeof *gate->measured);
    return STATUS_OK;
}

/* Marks the results that fail for their rate or look as if they might, and counts them. */
static int find_suspects(struct runner *runner, unsigned char *suspects)
{
    const int total = runner->plan.count;
    memset(suspects, 0, (size_t)total);
    if (runner->start->cluster.rank == 0) {
        const enum status verdict = runner->verdict; /* this one is only a trial */
        cJSON *report = runner_report(runner, true), *answer = json_member(report, "regression");
        cJSON **entries = entries_by_plan(answer, &runner->plan);
        for (int i = 0; i < total; i++) {
            const double change = json_number(entries[i], "change");
            suspects[i] = change < -json_number(answer, "threshold") ||
                          (!isnan(change) && cJSON_IsTrue(json_member(entries[i], "failed")));
        }
        runner->verdict = verdict;
        free(entries);
        cJSON_Delete(report);
    }
    cluster_merge(&runner->start->cluster, suspects, (size_t)total);
    int count = 0;
    for (int i = 0; i < total; i++)
        count += suspects[i];
    return count;
}

static void swap(struct result *a, struct result *b)
{
    const struct result kept = *a;
    *a = *b;
    *b = kept;
}

/* A suspect result is measured up to three times. The first measurement that passes is kept. If
 * none passes, the median is kept: with the last, a real regression would have three chances to
 * come out as inconclusive. */
void gate_confirm(struct gate *gate, struct runner *runner, void (*measure)(void *), void *context)
{
    if (!gate->measured)
        return;
    const int total = runner->plan.count;
    struct result *results = runner->record.results;
    struct record earlier[GATE_ATTEMPTS - 1] = {0};
    unsigned char *suspects = allocate((size_t)total, 1);
    int count = find_suspects(runner, suspects);
    for (int attempt = 0; attempt < COUNT_OF(earlier) && count; attempt++) {
        if (runner->start->cluster.rank == 0)
            log_message("measuring %d suspect result%s again", count, text_plural(count));
        record_open(&earlier[attempt], &runner->plan);
        for (int i = 0; i < total; i++) {
            suspects[i] =
                suspects[i] && (attempt == 0 || result_rate(&earlier[attempt - 1].results[i]));
            if (suspects[i])
                swap(&results[i], &earlier[attempt].results[i]);
        }
        measure(context);
        for (int i = 0; i < total; i++) {
            if (suspects[i]) {
                gate->measured[i][attempt] = result_rate(&earlier[attempt].results[i]);
                gate->measured[i][attempt + 1] = result_rate(&results[i]);
            }
        }
        count = find_suspects(runner, suspects);
    }
    for (int i = 0; count && i < total; i++) {
        const double middle = median(gate->measured[i], GATE_ATTEMPTS);
        for (int attempt = 0; attempt < COUNT_OF(earlier); attempt++)
            if (suspects[i] && gate->measured[i][GATE_ATTEMPTS - 1] &&
                gate->measured[i][attempt] == middle)
                swap(&results[i], &earlier[attempt].results[i]);
    }
    for (int attempt = 0; attempt < COUNT_OF(earlier); attempt++)
        record_free(&earlier[attempt]);
    free(suspects);
}

void gate_close(struct gate *gate)
{
    runs_free(&gate->baselines);
    free(gate->measured);
}
