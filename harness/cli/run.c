/* gpubench run: options, placement, plan, samples, report. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cpus.h"
#include "base/files.h"
#include "base/log.h"
#include "base/output.h"
#include "base/socket.h"
#include "base/text.h"
#include "cli/start.h"
#include "cluster/measure.h"
#include "cluster/watchdog.h"
#include "report/report.h"

#define RANK_MARGIN_SECONDS 5.0
enum { SAVE_TIME_RATIO = 20 }; /* saving may take one part in this many of the run */

struct run {
    struct job_start *start;
    struct plan plan;
    struct record record;
    struct guard guard;
    struct crew_base base;

    /* Rank 0 only. */
    struct output output;
    cJSON *about, *ranks;
    double began, next_save;
};

static enum status open_output(struct run *run)
{
    const char *given = run->start->arguments.options.output;
    if (*given)
        return output_open(&run->output, given);
    char path[PATH_MAX];
    struct tm parts;
    strftime(path, sizeof path, "results/gpubench-%Y%m%dT%H%M%SZ",
             gmtime_r(&(time_t){time(NULL)}, &parts));
    TEXT_ADD(path, "-%d.json", (int)getpid());
    mkdir("results", 0777);
    if (output_open(&run->output, path) != STATUS_OK)
        return FAIL(STATUS_ENVIRONMENT, "%s; name a file with -o", failure_text());
    return STATUS_OK;
}

static cJSON *make_report(const struct run *run, bool finished)
{
    const struct setup *setup = &run->start->setup;
    cJSON *report = cJSON_CreateObject();
    json_add_count(report, "schema_version", SCHEMA_VERSION);
    json_add_text(report, "status",
                  !finished                     ? "incomplete"
                  : record_status(&run->record) ? "failed"
                                                : "ok");
    json_add_text(report, "backend", backend_names[setup->spread.backend]);
    json_add_text(report, "backend_reason", setup->backend_note);
    json_add_figure(report, "elapsed_seconds", clock_seconds() - run->began);
    json_add_count(report, "planned", run->plan.count);
    cJSON_AddItemReferenceToObject(report, "run", run->about);
    cJSON_AddItemReferenceToObject(report, "warnings", setup->warnings);
    cJSON_AddItemReferenceToObject(report, "notes", run->record.notes);
    cJSON_AddItemReferenceToObject(report, "errors", run->record.errors);
    cJSON_AddItemReferenceToObject(report, "ranks", run->ranks);
    report_add_results(report, &run->record);
    report_add_comparisons(report, &run->record);
    return report;
}

static enum status save(struct run *run, bool finished)
{
    const double start = clock_seconds();
    cJSON *report = make_report(run, finished);
    char *text = cJSON_Print(report);
    if (finished && !output_is_stdout(&run->output))
        print_results(report);
    enum status status = text ? output_write(&run->output, text, finished)
                              : FAIL(STATUS_ENVIRONMENT, "no memory for the report");
    cJSON_free(text);
    cJSON_Delete(report);
    run->next_save = start + SAVE_TIME_RATIO * (clock_seconds() - start);
    return status;
}

/* A failure here is not final: the disk may have room again by the end. */
static void save_progress(void *context)
{
    struct run *run = context;
    if (run->start->cluster.rank == 0 && clock_seconds() >= run->next_save)
        save(run, false);
}

static enum status begin_report(struct run *run)
{
    const struct setup *setup = &run->start->setup;
    run->about =
        report_run(run->start->argv, arguments_echo(&run->start->arguments), setup->discovery);
    run->ranks = report_ranks(&setup->spread);
    if (run->output.temporary[0])
        TRY(guard_order(&run->guard, GUARDIAN_ADOPT_FILE, run->output.temporary, NULL, 0));
    TRY(save(run, false));
    run->next_save = 0;
    if (run->output.temporary[0])
        watchdog_mention_report(run->output.path);
    if (!output_is_stdout(&run->output)) {
        printf("gpubench " GPUBENCH_VERSION ", backend %s\n", backend_names[setup->spread.backend]);
        print_ranks(run->ranks, false);
        fflush(stdout);
    }
    return STATUS_OK;
}

static enum status open_links(struct run *run)
{
    const struct cluster *cluster = &run->start->cluster;
    const struct setup *setup = &run->start->setup;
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
    enum status status = cluster->local_rank == 0 ? guard_start(&run->guard) : STATUS_OK;
    cpus_bind(&own, -1);
    TRY(cluster_agree(cluster, status));
    MPI_Bcast(run->guard.directory, sizeof run->guard.directory, MPI_CHAR, 0, cluster->node);

    char path[PATH_MAX];
    TEXT_SET(path, LINK_SOCKET_FORMAT, run->guard.directory, cluster->rank);
    run->base = (struct crew_base){cluster->rank, -1, run->guard.directory, setup->discovery,
                                   &run->start->arguments.options};
    return cluster_agree(cluster, socket_listen(path, &run->base.listener));
}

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

static enum status run_stages(struct run *run)
{
    struct cluster *cluster = &run->start->cluster;
    struct options *options = &run->start->arguments.options;
    struct setup *setup = &run->start->setup;
    const bool root = cluster->rank == 0;
    adopt_mps_limit(options);
    TRY(cluster_agree(cluster, root && options->output[0] ? open_output(run) : STATUS_OK));
    TRY(setup_make(cluster, options, plan_packed_lanes, setup));
    TRY(plan_make(options, &setup->spread, &setup->packed, &run->plan));
    TRY(cluster_agree(cluster, root && !options->output[0] ? open_output(run) : STATUS_OK));
    if (root && run->plan.idle_options[0])
        setup_warn(setup, run->plan.idle_options);
    record_open(&run->record, &run->plan);
    TRY(open_links(run));
    TRY(cluster_agree(cluster, root ? begin_report(run) : STATUS_OK));

    cluster->patience_seconds = options->timeout_seconds + RANK_MARGIN_SECONDS;
    struct session session = {cluster, &run->guard, &run->base, &run->record, .generation = 0};
    measure_plan(&session, save_progress, run);

    watchdog_expect(0); /* a reader of our output may take its time */
    cluster->patience_seconds = 86400;
    enum status written = cluster_agree(cluster, root ? save(run, true) : STATUS_OK);
    enum status found = record_status(&run->record);
    if (root && written != STATUS_OK)
        log_message("%s", failure_text());
    else if (root && !output_is_stdout(&run->output))
        print_wrapped(stdout, "Report: ", "%s", run->output.path);
    run->start->explained = true;
    return found != STATUS_OK ? found : written;
}

static enum status run_job(struct job_start *start)
{
    struct run run = {.start = start, .base.listener = -1, .began = clock_seconds()};
    enum status status = run_stages(&run);
    file_close(&run.base.listener);
    guard_stop(&run.guard);
    cJSON_Delete(run.about);
    cJSON_Delete(run.ranks);
    record_free(&run.record);
    plan_free(&run.plan);
    return status;
}

enum status run_main(const struct invocation *invocation)
{
    return with_job(invocation, run_job);
}
