#include "rank/commands/report/node_sheet.h"

#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/judge.h"
#include "pure/render/node_sheet.h"
#include "pure/render/verdict_words.h"
#include "pure/report/hostlist.h"
#include "pure/report/report_files.h"
#include "pure/report/report_set.h"
#include "pure/report/saved.h"
#include "rank/commands/report/node_nights.h"
#include "rank/launch/offline.h"
#include "shared/base/deliver.h"
#include "shared/base/text.h"

enum { HOSTS_NAMED = 8 };

struct inputs {
    struct report_set set;
    struct node_nights nights;
};

static enum status take_report(void *context, const char *path)
{
    struct inputs *inputs = context;
    struct report_set *set = &inputs->set;
    TRY(report_set_add(set, path));
    cJSON *report = set->items[set->count - 1];
    const char *tool = json_text(json_member(report, "imported"), "tool");
    if (*tool && strcmp(tool, "nccl-tests") != 0)
        return FAIL(STATUS_USAGE, "%s holds results of %s, which say nothing about a node", path,
                    tool);
    if (!json_agree(report, set->items[0], "backend"))
        return FAIL(STATUS_USAGE,
                    "%s is from another backend than the reports before it: give "
                    "those of the GPUs or those of the CPU, not both",
                    path);
    node_nights_add(&inputs->nights, report);
    return STATUS_OK;
}

static int newest_first(const void *first, const void *second)
{
    return strcmp(report_date(*(cJSON *const *)second), report_date(*(cJSON *const *)first));
}

/* The hosts that go by the name, or all if it is NULL. */
static struct words hosts_called(const struct node_evidence *e, const char *name)
{
    struct words hosts = {0};
    for (int i = 0; i < e->count; i++) {
        const cJSON *report = e->reports[i], *item = NULL;
        const cJSON *const lists[] = {json_member(json_member(report, "accept"), "hosts"),
                                      json_member(report, "nodes"), json_member(report, "ranks")};
        for (int j = 0; j < COUNT_OF(lists); j++) {
            cJSON_ArrayForEach (item, lists[j]) {
                const char *host =
                    cJSON_IsString(item) ? item->valuestring : json_text(item, "host");
                if (name ? host_is_called(host, name) || json_is(item, "slurm_name", name) : j != 1)
                    hosts_add_once(&hosts, host);
            }
        }
        if (!name && i + 1 < e->count && newest_first(&e->reports[i], &e->reports[i + 1]))
            break; /* for a hint, the newest run's will do */
    }
    return hosts;
}

static enum status refuse_unknown(const struct node_evidence *e, const char *name)
{
    struct words all = hosts_called(e, NULL), near = {0};
    struct suggestion hint = {""};
    for (int i = 0; i < all.count; i++)
        if (strcasestr(all.items[i], name) || strcasestr(name, all.items[i]))
            words_add(&near, all.items[i]);
    if (all.count && !near.count)
        hint = text_suggest((const char *const *)all.items, name, "", "");
    char *names = names_in_brief(near.count ? &near : &all, HOSTS_NAMED);
    failure_set("no report has a node called %s%s %s %s", name, *hint.text ? hint.text : ".",
                near.count ? "Near names:" : "They have:", *names ? names : "none");
    free(names);
    words_free(&near);
    words_free(&all);
    return STATUS_USAGE;
}

static enum status find_host(const struct node_evidence *e, const char *name, char **host)
{
    struct words found = hosts_called(e, name);
    if (found.count == 0)
        return refuse_unknown(e, name);
    const bool is_exact = text_index((const char *const *)found.items, name) >= 0;
    char *names = names_in_brief(&found, HOSTS_NAMED);
    if (is_exact || found.count == 1)
        *host = duplicate(is_exact ? name : found.items[0]);
    else
        failure_set("%s fits several nodes: %s. Give the whole name", name, names);
    free(names);
    words_free(&found);
    return *host ? STATUS_OK : STATUS_USAGE;
}

/* A run with --tests requires only those, whatever floors the criteria have. */
static unsigned tests_named_by_run(const struct node_evidence *e)
{
    const cJSON *report = evidence_report(e, "");
    const cJSON *options = json_member(json_member(report, "run"), "options");
    if (newest_first(e->reports, e->reports + e->count - 1) || !*json_text(options, "tests"))
        return 0;
    return tests_read(json_member(json_member(report, "accept"), "tests"));
}

/* The labels are those of this node's newest run, which may not be the fleet's. */
static void take_own_labels(cJSON *acceptance, const cJSON *report)
{
    const cJSON *labels = json_member(json_member(report, "run"), "labels");
    cJSON_DeleteItemFromObjectCaseSensitive(acceptance, "labels");
    if (labels)
        cJSON_AddItemToObject(acceptance, "labels", cJSON_Duplicate(labels, true));
}

static enum status judge_and_write(const struct arguments *arguments, struct node_evidence e)
{
    const struct options *options = &arguments->options;
    struct delivery delivery;
    if (!e.criteria)
        e.criteria = criteria_of_report(evidence_report(&e, ""));
    const struct terms terms = {.criteria = e.criteria,
                                .required = tests_named_by_run(&e),
                                .repaired = options->accept.repaired};
    cJSON *acceptance = accept_judge(e.reports, e.count, terms);
    take_own_labels(acceptance, evidence_report(&e, ""));
    labels_write(&options->labels, acceptance);
    e.acceptance = acceptance;
    e.node = item_with(json_member(acceptance, "nodes"), "host", e.host);
    enum status status = e.node ? delivery_start(&delivery, options->output)
                                : FAIL(STATUS_USAGE, "the reports give no verdict on %s", e.host);
    if (status == STATUS_OK) {
        node_sheet_render(&e, chosen_format(arguments), delivery.out);
        status = delivery_finish(&delivery);
    }
    cJSON_Delete(acceptance);
    return status;
}

static enum status write_sheet(const struct arguments *arguments, struct report_set *set,
                               const cJSON *criteria)
{
    char *host = NULL;
    qsort(set->items, (size_t)set->count, sizeof(cJSON *), newest_first);
    struct node_evidence e = {
        .criteria = criteria, .reports = report_set_items(set), .count = set->count};
    TRY(find_host(&e, arguments->options.accept.node, &host));
    e.host = host;
    const enum status status = judge_and_write(arguments, e);
    free(host);
    return status;
}

enum status node_sheet_files(const struct arguments *arguments, int count)
{
    const struct accept_options *options = &arguments->options.accept;
    const enum format format = chosen_format(arguments);
    struct inputs inputs = {.nights.name = options->node};
    cJSON *criteria = NULL;
    if (count == 0)
        return FAIL(STATUS_USAGE,
                    "--node needs saved reports: gpubench report FILE... --node HOST");
    if (format != FORMAT_TEXT && format != FORMAT_MARKDOWN && format != FORMAT_HTML)
        return FAIL(STATUS_USAGE,
                    "the sheet of --node is text, markdown or html; for every node's verdict as "
                    "%s, use gpubench accept FILE... --format %s",
                    format_names[format], format_names[format]);
    if (options->criteria[0])
        TRY(criteria_load(options->criteria, &criteria));
    enum status status = report_walk_deep(arguments->rest, count, take_report, &inputs);
    node_nights_free(&inputs.nights);
    if (status == STATUS_OK)
        status = write_sheet(arguments, &inputs.set, criteria);
    report_set_free(&inputs.set);
    cJSON_Delete(criteria);
    return status;
}
