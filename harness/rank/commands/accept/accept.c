/* gpubench accept: a verdict on every node, from a live test or from saved reports. */
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/judge.h"
#include "pure/render/acceptance.h"
#include "pure/render/verdict_words.h"
#include "pure/report/report_set.h"
#include "pure/report/saved.h"
#include "rank/commands/accept/accept.h"
#include "rank/commands/accept/earlier_file.h"
#include "rank/commands/accept/failed_list.h"
#include "rank/commands/accept/live_test.h"
#include "rank/commands/accept/wiring.h"
#include "rank/launch/paths.h"
#include "shared/base/deliver.h"
#include "shared/base/log.h"
#include "shared/base/streams.h"
#include "shared/base/text.h"
#include "shared/machine/launcher.h"

/* What rank 0 reads before it starts. */
struct inputs {
    const struct options *options;
    cJSON *criteria;
    struct switch_map switches;
    struct report_set reports;
    struct earlier_file earlier;
};

static unsigned named_tests(const struct options *options)
{
    unsigned set = 0;
    for (int i = 0; i < options->workloads.count; i++)
        set |= TEST_BIT(options->workloads.values[i]);
    return set;
}

static enum status check_options(struct job_start *start)
{
    static const char *const only_live[] = {"burn", "node-reports", "fabric", "interface",
                                            "size", "shape",        NULL};
    const struct options *options = &start->arguments.options;
    const bool live = !*start->arguments.rest;
    if (!live && launcher_detect().name)
        return FAIL(STATUS_USAGE, "saved reports need no launcher: run gpubench accept by itself");
    for (int i = 0; !live && option_table[i].name; i++)
        if (start->arguments.given[i] && !start->arguments.from_config[i] &&
            text_index(only_live, option_table[i].name) >= 0)
            return FAIL(STATUS_USAGE, "--%s is for a live test, not for saved reports",
                        option_table[i].name);
    if (live && options->accept.interface[0] && options->backend != BACKEND_CPU)
        return FAIL(STATUS_USAGE, "--interface is for --backend cpu; on GPUs, NCCL_IB_HCA and "
                                  "NCCL_SOCKET_IFNAME choose the network");
    if (options->sizes.count > 1 || options->shapes.count > 1)
        return FAIL(STATUS_USAGE, "accept takes one --size and one --shape");
    if (live && named_tests(options) & BURN_TESTS && !options->accept.burn_seconds)
        return FAIL(STATUS_USAGE, "--tests names a burn test: say for how long, as in --burn 30m");
    if (live && named_tests(options) & TEST_BIT(TEST_COLLECTIVE))
        return FAIL(STATUS_USAGE, "the test \"collective\" is only for imported logs; name "
                                  "allreduce, allgather, reduce_scatter or alltoall");
    if (live && options->accept.format != FORMAT_TEXT && output_names_stdout(options->output))
        return FAIL(STATUS_USAGE, "-o - and --format both want standard output");
    if (output_names_stdout(options->accept.failed_nodes) ||
        output_names_stdout(options->accept.write_criteria))
        return FAIL(STATUS_USAGE, "standard output is for the verdict: name a file");
    return STATUS_OK;
}

static enum status write_json(const char *path, const cJSON *tree)
{
    struct output output;
    TRY(output_open(&output, path));
    char *text = cJSON_Print(tree);
    const enum status status = text ? output_write(&output, text, true)
                                    : FAIL(STATUS_ENVIRONMENT, "no memory for %s", path);
    cJSON_free(text);
    return status;
}

static enum status write_criteria(const char *path, const cJSON *acceptance,
                                  const cJSON *const *reports, int count, const cJSON *applied)
{
    const int nodes = cJSON_GetArraySize(json_member(acceptance, "nodes"));
    const int passed = nodes - cJSON_GetArraySize(json_member(acceptance, "named"));
    if (passed == 0)
        return FAIL(STATUS_VERDICT, "%s was not written: criteria come only from nodes that pass",
                    path);
    cJSON *criteria = criteria_from(acceptance, reports, count, applied);
    const enum status status = write_json(path, criteria);
    cJSON_Delete(criteria);
    if (status == STATUS_OK && passed < nodes)
        log_message("%s comes from the %d of %d nodes that passed", path, passed, nodes);
    return status;
}

/* One file that cannot be written does not keep back the others, or hide a failed verdict. */
static enum status conclude(const struct inputs *inputs, const cJSON *acceptance,
                            const cJSON *const *reports, int count, enum status status)
{
    const struct accept_options *o = &inputs->options->accept;
    if (o->failed_nodes[0] && failed_list_write(o->failed_nodes, acceptance) != STATUS_OK) {
        log_message("%s", failure_text());
        status = STATUS_ENVIRONMENT;
    }
    if (o->write_criteria[0] && write_criteria(o->write_criteria, acceptance, reports, count,
                                               inputs->criteria) != STATUS_OK) {
        log_message("%s", failure_text());
        status = STATUS_ENVIRONMENT;
    }
    return acceptance_status(acceptance) ? acceptance_status(acceptance) : status;
}

static enum status deliver(const char *path, enum format format, const cJSON *acceptance)
{
    struct delivery delivery;
    TRY(delivery_start(&delivery, path));
    acceptance_render(acceptance, format, delivery.out);
    return delivery_finish(&delivery);
}

static enum status take_report(void *context, const char *path)
{
    struct inputs *saved = context;
    const bool wants_cpu = saved->options->backend == BACKEND_CPU;
    TRY(report_set_add(&saved->reports, path));
    const cJSON *report = saved->reports.items[saved->reports.count - 1];
    const char *tool = json_text(json_member(report, "imported"), "tool");
    if (*tool && strcmp(tool, "nccl-tests") != 0)
        return FAIL(STATUS_USAGE,
                    "%s holds results of %s, which say nothing about a node; judge them with "
                    "gpubench compare",
                    path, tool);
    if (json_is(report, "backend", "cpu") == wants_cpu)
        return STATUS_OK;
    return FAIL(
        STATUS_USAGE, "%s comes from %s", path,
        wants_cpu
            ? "GPUs: leave out --backend cpu"
            : "the CPU backend and says nothing of GPUs; to judge it all the same: --backend cpu");
}

static enum status read_inputs(struct job_start *start, struct inputs *inputs)
{
    int operands = 0;
    while (start->arguments.rest[operands])
        operands++;
    if (inputs->options->accept.criteria[0])
        TRY(criteria_load(inputs->options->accept.criteria, &inputs->criteria));
    if (inputs->options->accept.fabric[0] && !operands)
        TRY(switch_map_load(inputs->options->accept.fabric, &inputs->switches));
    return report_walk(start->arguments.rest, operands, NULL, take_report, inputs);
}

/* Bad input is refused before the earlier list of failed nodes goes. */
static enum status prepare(struct job_start *start, enum status status)
{
    struct inputs *inputs = start->context;
    inputs->options = &start->arguments.options;
    if (status == STATUS_OK)
        status = read_inputs(start, inputs);
    if (status != STATUS_USAGE)
        earlier_file_remove(inputs->options->accept.failed_nodes, &inputs->earlier);
    return status;
}

static enum status judge_saved(struct job_start *start, const struct inputs *inputs)
{
    const struct options *options = inputs->options;
    const cJSON *const *reports = report_set_items(&inputs->reports);
    const struct terms terms = {.criteria = inputs->criteria,
                                .required = named_tests(options),
                                .repaired = options->accept.repaired};
    cJSON *acceptance = accept_judge(reports, inputs->reports.count, terms);
    labels_write(&options->labels, acceptance);
    const enum format given = options->accept.format;
    const enum format format = given ? given : format_of_path(options->output, given);
    streams_survive_failure(); /* a closed stdout must not cost the other files */
    enum status status = deliver(options->output, format, acceptance);
    if (status != STATUS_OK)
        log_message("%s", failure_text());
    const struct saved_warning warning = verdict_saved_warning(acceptance);
    const bool in_file = options->output[0] && !output_names_stdout(options->output);
    if (*warning.text && (format != FORMAT_TEXT || in_file)) /* where no person may read it */
        log_message("%s", warning.text);
    status = conclude(inputs, acceptance, reports, inputs->reports.count, status);
    start->explained = true;
    cJSON_Delete(acceptance);
    return status;
}

static enum status test_live(struct job_start *start, const struct inputs *inputs)
{
    const struct options *options = &start->arguments.options;
    struct live_test *live = allocate(1, sizeof *live);
    enum status status = live_test_open(live, start, inputs->criteria);
    if (status == STATUS_OK) {
        wiring_open(live, &inputs->switches);
        live_test_run(live);
        status = live_test_finish(live);
    }
    if (live->acceptance) {
        cJSON *report = runner_report(&live->runner, true);
        status = conclude(inputs, live->acceptance, (const cJSON *[]){report}, 1, status);
        if (!output_is_stdout(&live->runner.output))
            acceptance_render(live->acceptance, options->accept.format, stdout);
        cJSON_Delete(report);
    }
    live_test_close(live, status);
    free(live);
    return status;
}

static enum status accept_job(struct job_start *start)
{
    const struct inputs *inputs = start->context;
    const struct cluster *cluster = &start->cluster;
    if (!start->joined)
        return judge_saved(start, inputs);
    const bool saves_own = cluster->rank > 0 && cluster->local_rank == 0 &&
                           start->arguments.options.accept.node_reports[0];
    TRY(cluster_agree(cluster, saves_own ? paths_check_overlap(&start->arguments) : STATUS_OK));
    return test_live(start, inputs);
}

enum status accept_main(const struct invocation *invocation)
{
    static const struct job_stages stages = {
        .check = check_options, .prepare = prepare, .body = accept_job};
    struct inputs inputs = {0};
    const enum status status = with_job_stages(invocation, &stages, &inputs);
    /* Some mistakes, such as an --np that the launcher contradicts, show only once the job has
     * started. */
    if (status == STATUS_USAGE)
        earlier_file_restore(&inputs.earlier);
    free(inputs.earlier.content);
    cJSON_Delete(inputs.criteria);
    switch_map_free(&inputs.switches);
    report_set_free(&inputs.reports);
    return status;
}
