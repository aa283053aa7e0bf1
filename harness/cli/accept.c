/* gpubench accept: a verdict on every node, from a live test or from saved reports. */
#include <stdlib.h>
#include <string.h>

#include "accept/failed_list.h"
#include "accept/judge.h"
#include "accept/show.h"
#include "accept/trial.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "render/deliver.h"
#include "report/saved.h"

static enum status spare_input(const struct options *options, const char *input)
{
    TRY(delivery_spares(options->accept.failed_nodes, input));
    TRY(delivery_spares(options->accept.write_criteria, input));
    return delivery_spares(options->output, input);
}

/* Everything that can be refused is, before any test takes time. */
static enum status check_files(const struct options *options)
{
    const struct accept_options *o = &options->accept;
    const char *const outputs[] = {o->failed_nodes, o->write_criteria, options->output};
    for (int i = 0; i < COUNT_OF(outputs); i++) {
        struct output output;
        if (!*outputs[i])
            continue;
        TRY(output_open(&output, outputs[i]));
        if (outputs[i] != options->output && output_is_stdout(&output))
            return FAIL(STATUS_USAGE, "standard output is for the verdict: name a file");
        for (int j = 0; j < i && output.temporary[0]; j++)
            if (strcmp(outputs[i], outputs[j]) == 0 || file_is_same(outputs[i], outputs[j]))
                return FAIL(STATUS_USAGE, "%s is named for two outputs", outputs[i]);
    }
    TRY(spare_input(options, o->criteria));
    return spare_input(options, options->config);
}

static unsigned named_tests(const struct options *options)
{
    unsigned set = 0;
    for (int i = 0; i < options->workloads.count; i++)
        set |= TEST_BIT(options->workloads.values[i]);
    return set;
}

static enum status check_options(const struct job_start *start, bool live)
{
    static const char *const only_live[] = {"burn", "node-reports", "size", "shape", NULL};
    const struct options *options = &start->arguments.options;
    for (int i = 0; !live && option_table[i].name; i++)
        if (start->arguments.given[i] && !options->config[0] &&
            text_index(only_live, option_table[i].name) >= 0)
            return FAIL(STATUS_USAGE, "--%s is for a live test, not for saved reports",
                        option_table[i].name);
    if (options->sizes.count > 1 || options->shapes.count > 1)
        return FAIL(STATUS_USAGE, "accept takes one --size and one --shape");
    if (live && named_tests(options) & BURN_TESTS && !options->accept.burn_seconds)
        return FAIL(STATUS_USAGE, "--tests names a burn test: say for how long, as in --burn 30m");
    if (live && options->accept.format != FORMAT_TEXT && strcmp(options->output, "-") == 0)
        return FAIL(STATUS_USAGE, "-o - and --format both want standard output");
    return check_files(options);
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
                                  const cJSON *const *reports, int count)
{
    if (acceptance_status(acceptance) != STATUS_OK)
        return FAIL(STATUS_VERDICT, "%s was not written: criteria come only from a run that passes",
                    path);
    cJSON *criteria = criteria_from(acceptance, reports, count);
    const enum status status = write_json(path, criteria);
    cJSON_Delete(criteria);
    return status;
}

/* One file that cannot be written does not keep back the others, or hide a failed verdict. */
static enum status conclude(const struct options *options, const cJSON *acceptance,
                            const cJSON *const *reports, int count, enum status status)
{
    const struct accept_options *o = &options->accept;
    if (o->failed_nodes[0] && failed_list_write(o->failed_nodes, acceptance) != STATUS_OK) {
        log_message("%s", failure_text());
        status = STATUS_ENVIRONMENT;
    }
    if (o->write_criteria[0] &&
        write_criteria(o->write_criteria, acceptance, reports, count) != STATUS_OK) {
        log_message("%s", failure_text());
        status = STATUS_ENVIRONMENT;
    }
    return acceptance_status(acceptance) ? acceptance_status(acceptance) : status;
}

static enum status deliver(const char *path, enum format format, const cJSON *acceptance)
{
    struct delivery delivery;
    TRY(delivery_start(&delivery, path, NULL));
    acceptance_render(acceptance, format, delivery.out);
    return delivery_finish(&delivery);
}

struct saved {
    const struct options *options;
    int count;
    cJSON **reports;
};

static enum status take_report(void *context, const char *path)
{
    struct saved *saved = context;
    const bool wants_cpu = saved->options->backend == BACKEND_CPU;
    cJSON *report = NULL;
    TRY(spare_input(saved->options, path));
    TRY(report_load(path, &report));
    saved->reports = reallocate(saved->reports, (size_t)saved->count + 1, sizeof(cJSON *));
    saved->reports[saved->count++] = report;
    if (json_is(report, "backend", "cpu") == wants_cpu)
        return STATUS_OK;
    return FAIL(
        STATUS_USAGE, "%s comes from %s", path,
        wants_cpu
            ? "GPUs: leave out --backend cpu"
            : "the CPU backend and says nothing of GPUs; to judge it all the same: --backend cpu");
}

static enum status judge_saved(struct job_start *start, const cJSON *criteria)
{
    const struct options *options = &start->arguments.options;
    struct saved saved = {options};
    int operands = 0;
    while (start->arguments.rest[operands])
        operands++;
    enum status status = report_walk(start->arguments.rest, operands, NULL, take_report, &saved);
    if (status == STATUS_OK) {
        const cJSON *const *reports = (const cJSON *const *)saved.reports;
        cJSON *acceptance = accept_judge(reports, saved.count, criteria, named_tests(options));
        const enum format format = options->accept.format;
        status = deliver(options->output, format ? format : format_of_path(options->output, format),
                         acceptance);
        if (status != STATUS_OK)
            log_message("%s", failure_text());
        status = conclude(options, acceptance, reports, saved.count, status);
        start->explained = true;
        cJSON_Delete(acceptance);
    }
    for (int i = 0; i < saved.count; i++)
        cJSON_Delete(saved.reports[i]);
    free(saved.reports);
    return status;
}

static enum status test_live(struct job_start *start, const cJSON *criteria)
{
    const struct options *options = &start->arguments.options;
    struct trial *trial = allocate(1, sizeof *trial);
    enum status status = trial_open(trial, start, criteria);
    if (status == STATUS_OK) {
        trial_run(trial);
        status = trial_finish(trial);
    }
    if (trial->acceptance) {
        cJSON *report = runner_report(&trial->runner, true);
        status = conclude(options, trial->acceptance, (const cJSON *[]){report}, 1, status);
        if (!output_is_stdout(&trial->runner.output))
            acceptance_render(trial->acceptance, options->accept.format, stdout);
        cJSON_Delete(report);
    }
    trial_close(trial);
    free(trial);
    return status;
}

static enum status accept_job(struct job_start *start)
{
    const struct options *options = &start->arguments.options;
    const struct cluster *cluster = &start->cluster;
    cJSON *criteria = NULL;
    enum status status = STATUS_OK;
    if (cluster->rank == 0 && start->joined && *start->arguments.rest)
        status =
            FAIL(STATUS_USAGE, "saved reports need no launcher: run gpubench accept by itself");
    else if (cluster->rank == 0)
        status = check_options(start, start->joined);
    if (cluster->rank == 0 && status == STATUS_OK && options->accept.criteria[0])
        status = criteria_load(options->accept.criteria, &criteria);
    if (start->joined)
        status = cluster_agree(cluster, status);
    if (status == STATUS_OK)
        status = (start->joined ? test_live : judge_saved)(start, criteria);
    cJSON_Delete(criteria);
    return status;
}

static void forget_verdict(const struct invocation *invocation, const struct options *options)
{
    failed_list_forget(typed_value(invocation, "--failed-nodes", options->accept.failed_nodes));
}

static enum status accept_main(const struct invocation *invocation)
{
    return with_job(invocation, accept_job);
}

const struct command_entry accept_command = {
    "accept",
    "test a cluster, and pass or fail each node",
    "[REPORT...]",
    "Start one rank for each GPU. Given saved reports or a folder of them, it merges and judges "
    "those instead, and -o "
    "names a file for the verdict. It exits 0 only if every node passed; otherwise 3 for a wrong "
    "result, 4 for a crash or hang, 5 if no node has a usable GPU, and else 1.",
    accept_main,
    .prepare = forget_verdict};
