#include "rank/launch/runner.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "pure/judge/slow/culprits.h"
#include "pure/render/terminal.h"
#include "rank/cluster/measure.h"
#include "rank/cluster/watchdog.h"
#include "rank/launch/provenance.h"
#include "rank/record/json.h"
#include "shared/base/clock.h"
#include "shared/base/cpus.h"
#include "shared/base/files.h"
#include "shared/base/log.h"
#include "shared/base/output.h"
#include "shared/base/socket.h"
#include "shared/base/text.h"

#define RANK_MARGIN_SECONDS 5.0
#define WRITING_SECONDS 60.0
#define READER_SECONDS 86400.0
enum { SAVE_TIME_RATIO = 20 }; /* saving may take one part in this many of the run */

static enum status open_output(struct runner *runner)
{
    const char *given = runner->start->arguments.options.output;
    if (*given)
        return output_open(&runner->output, given);
    char path[PATH_MAX];
    struct tm parts;
    strftime(path, sizeof path, "results/gpubench-%Y%m%dT%H%M%SZ",
             gmtime_r(&(time_t){time(NULL)}, &parts));
    TEXT_ADD(path, "-%d.json", (int)getpid());
    if (!file_make_folders("results"))
        return FAIL(STATUS_ENVIRONMENT, "cannot make the folder results: %s; name a file with -o",
                    strerror(errno));
    if (output_open(&runner->output, path) != STATUS_OK)
        return FAIL(STATUS_ENVIRONMENT, "%s; name a file with -o", failure_text());
    return STATUS_OK;
}

cJSON *runner_report(struct runner *runner, bool finished)
{
    const struct setup *setup = &runner->start->setup;
    cJSON *report = cJSON_CreateObject();
    json_add_count(report, "schema_version", SCHEMA_VERSION);
    const char *ending = record_status(&runner->record) ? "failed" : "ok";
    json_add_text(report, "status", finished ? ending : "incomplete");
    json_add_text(report, "backend", backend_names[setup->spread.backend]);
    json_add_text(report, "backend_reason", setup->backend_note);
    json_add_figure(report, "elapsed_seconds", clock_seconds() - runner->began);
    json_add_count(report, "planned", plan_count_awake(&runner->plan));
    cJSON_AddItemReferenceToObject(report, "run", runner->about);
    cJSON_AddItemReferenceToObject(report, "warnings", setup->warnings);
    cJSON_AddItemReferenceToObject(report, "notes", runner->record.notes);
    cJSON_AddItemReferenceToObject(report, "errors", runner->record.errors);
    cJSON_AddItemReferenceToObject(report, "error_details", runner->record.error_details);
    cJSON_AddItemReferenceToObject(report, "ranks", runner->ranks);
    report_add_results(report, &runner->record);
    report_add_comparisons(report, &runner->record);
    if (finished) {
        cJSON_AddItemToObject(report, "culprits", culprits_find(report));
        cJSON_AddItemToObject(report, "fabric", fabric_check(report));
    }
    if (cJSON_GetArraySize(json_member(report, "culprits")) > 0) {
        runner->verdict = STATUS_VERDICT;
        cJSON_ReplaceItemInObject(report, "status", cJSON_CreateString("failed"));
    }
    if (runner->annotate)
        runner->annotate(runner, report, finished);
    return report;
}

static enum status save(struct runner *runner, bool finished)
{
    const double start = clock_seconds();
    cJSON *report = runner_report(runner, finished);
    char *text = cJSON_Print(report);
    const bool prints = finished && !output_is_stdout(&runner->output);
    if (prints && runner->print)
        runner->print(runner, report);
    else if (prints)
        print_results(report);
    enum status status = text ? output_write(&runner->output, text, finished)
                              : FAIL(STATUS_ENVIRONMENT, "no memory for the report");
    cJSON_free(text);
    cJSON_Delete(report);
    runner->next_save = start + SAVE_TIME_RATIO * (clock_seconds() - start);
    return status;
}

/* A failure here is not final: the disk may have room again by the end. */
void runner_save_progress(struct runner *runner)
{
    if (runner->start->cluster.rank == 0 && clock_seconds() >= runner->next_save)
        save(runner, false);
}

static enum status begin_report(struct runner *runner)
{
    const struct setup *setup = &runner->start->setup;
    runner->about = report_run(runner->start->argv, arguments_echo(&runner->start->arguments),
                               setup->discovery);
    labels_write(&runner->start->arguments.options.labels, runner->about);
    if (runner->plan.options->program.word_count)
        report_add_command(runner->about, runner->plan.options, &setup->spread);
    runner->ranks = report_ranks(&setup->spread);
    if (runner->output.temporary[0])
        TRY(guard_order(&runner->guard, GUARDIAN_ADOPT_FILE, runner->output.temporary, NULL, 0));
    TRY(save(runner, false));
    runner->next_save = 0;
    if (runner->output.temporary[0])
        watchdog_mention_report(runner->output.path);
    if (!output_is_stdout(&runner->output) && !runner->quiet) {
        printf("gpubench " GPUBENCH_VERSION ", backend %s\n", backend_names[setup->spread.backend]);
        print_ranks(runner->ranks, false);
        fflush(stdout);
    }
    return STATUS_OK;
}

enum status runner_connect(struct runner *runner)
{
    struct cluster *cluster = &runner->start->cluster;
    const struct setup *setup = &runner->start->setup;
    cpu_set_t on_node = {0}, own = {0};
    for (int i = 0; i < setup->spread.count; i++) {
        const struct lane *lane = &setup->spread.lanes[i];
        if (lane->node.real && lane->node.leader == cluster->leader)
            CPU_OR(&on_node, &on_node, &lane->place.cpus);
        if (lane->node.real && lane->place.owner == cluster->rank)
            CPU_OR(&own, &own, &lane->place.cpus);
    }
    /* The MPS server serves the whole node. A rank runs host collectives where its lanes run. */
    cpus_bind(&on_node, -1);
    enum status status = cluster->local_rank == 0 ? guard_start(&runner->guard) : STATUS_OK;
    cpus_bind(&own, -1);
    TRY(cluster_agree(cluster, status));
    MPI_Bcast(runner->guard.directory, sizeof runner->guard.directory, MPI_CHAR, 0, cluster->node);

    char path[PATH_MAX];
    TEXT_SET(path, LINK_SOCKET_FORMAT, runner->guard.directory, cluster->rank);
    runner->base = (struct worker_settings){.rank = cluster->rank,
                                            .listener = -1,
                                            .directory = runner->guard.directory,
                                            .discovery = setup->discovery,
                                            .options = &runner->start->arguments.options};
    runner->session = (struct session){.cluster = cluster,
                                       .guard = &runner->guard,
                                       .base = &runner->base,
                                       .record = &runner->record,
                                       .generation = 0};
    TRY(cluster_agree(cluster, socket_listen(path, &runner->base.listener)));
    cluster->patience_seconds = runner->base.options->timeout_seconds + RANK_MARGIN_SECONDS;
    return STATUS_OK;
}

enum status runner_place(struct runner *runner, struct job_start *start,
                         int (*packed_lanes)(const struct options *, enum backend))
{
    const struct options *options = &start->arguments.options;
    runner->start = start;
    runner->base.listener = -1;
    runner->began = clock_seconds();
    const bool opens = start->cluster.rank == 0 && options->output[0];
    TRY(cluster_agree(&start->cluster, opens ? open_output(runner) : STATUS_OK));
    return setup_make(&start->cluster, options, packed_lanes, &start->setup);
}

enum status runner_begin(struct runner *runner)
{
    const struct cluster *cluster = &runner->start->cluster;
    const bool root = cluster->rank == 0, named = runner->start->arguments.options.output[0];
    /* The default file comes last, so that a refused run makes no folder. */
    TRY(cluster_agree(cluster, root && !named ? open_output(runner) : STATUS_OK));
    runner->streams =
        cluster_combine(cluster, root && !runner->output.temporary[0], clock_seconds());
    if (root && runner->plan.idle_options[0])
        setup_warn(&runner->start->setup, runner->plan.idle_options);
    record_open(&runner->record, &runner->plan);
    TRY(runner_connect(runner));
    return cluster_agree(cluster, root ? begin_report(runner) : STATUS_OK);
}

static void on_change(void *runner)
{
    runner_save_progress(runner);
}

void runner_measure(struct runner *runner)
{
    measure_plan(&runner->session, on_change, runner);
}

enum status runner_finish(struct runner *runner)
{
    struct cluster *cluster = &runner->start->cluster;
    const bool root = cluster->rank == 0;
    watchdog_expect(0); /* a reader of our output may take its time */
    const enum status saved = root ? save(runner, true) : STATUS_OK;
    if (root && saved != STATUS_OK)
        log_message("%s", failure_text());
    else if (root && runner->quiet && !output_is_stdout(&runner->output))
        log_message("report: %s", runner->output.path);
    else if (root && !output_is_stdout(&runner->output))
        print_wrapped(stdout, "Report: ", "%s", runner->output.path);
    fflush(stdout);

    /* The other ranks give rank 0 time to write, but only here: a rank may still stop later. */
    struct cluster patient = *cluster;
    if (!root)
        patient.patience_seconds +=
            runner->streams || runner->quiet ? READER_SECONDS : WRITING_SECONDS;
    const enum status written = cluster_agree(&patient, saved);
    const enum status found = record_status(&runner->record);
    runner->start->explained = true;
    if (found != STATUS_OK)
        return found;
    return written != STATUS_OK ? written : runner->verdict;
}

void runner_close(struct runner *runner)
{
    file_close(&runner->base.listener);
    guard_stop(&runner->guard);
    cJSON_Delete(runner->about);
    cJSON_Delete(runner->ranks);
    record_free(&runner->record);
    plan_free(&runner->plan);
}
