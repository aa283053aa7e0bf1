/* Each node's verdict on one night: what its run recorded, or where that does not settle it, what
 * accept makes of that night's reports. */
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/history_night.h"
#include "pure/judge/accept/judge.h"
#include "shared/base/index.h"
#include "shared/base/text.h"

/* What the night's reports hold about one node. */
struct record {
    enum verdict verdict;           /* of its newest run that has one */
    const char *when;               /* of that run */
    const cJSON *acceptance, *item; /* of that run, and the node's in it; NULL in a node's file */
    bool disagree, several_runs;
    bool failed;          /* in any of its runs */
    const cJSON *failure; /* the item of such a run, or NULL */
    const char *silent;   /* the date of a report that has its results but no verdict, or NULL */
};

struct night_reader {
    struct fleet *fleet;
    struct terms terms;
    struct record *records; /* by the fleet's nodes */
    cJSON *judged;          /* NULL until it is needed */
    struct json_index judged_nodes;
};

static enum verdict verdict_named(const char *name)
{
    const int index = text_index(verdict_names, name);
    return index < 0 ? VERDICT_NONE : (enum verdict)index;
}

static struct record *record_of(const struct night_reader *reader, const char *host)
{
    const struct node *node = fleet_node(reader->fleet, host);
    return node ? &reader->records[node - reader->fleet->nodes] : NULL;
}

static void note_verdict(struct record *record, const struct view *report, const char *word,
                         const cJSON *item)
{
    enum verdict verdict = verdict_named(word);
    if (!record || !verdict)
        return;
    if (verdict == VERDICT_PASS && report->status == REPORT_INCOMPLETE)
        verdict = VERDICT_UNTESTED;
    const bool same_run = record->when && strcmp(record->when, report->when) == 0;
    record->several_runs |= record->when && !same_run;
    record->disagree |= record->verdict && record->verdict != verdict;
    record->failed |= verdict == VERDICT_FAIL;
    if (verdict == VERDICT_FAIL && item)
        record->failure = item;
    if (same_run && !item && record->item)
        return; /* the job's report says more than the node's own */
    record->verdict = verdict;
    record->when = report->when;
    record->item = item;
    record->acceptance = item ? json_member(report->json, "acceptance") : NULL;
}

static void read_records(const struct night_reader *reader, const struct view *report)
{
    const cJSON *items = json_member(json_member(report->json, "acceptance"), "nodes"),
                *item = NULL;
    const cJSON *facts = json_member(report->json, "nodes");
    const char *own = json_text(json_member(report->json, "accept"), "verdict");
    cJSON_ArrayForEach (item, items)
        note_verdict(record_of(reader, json_text(item, "host")), report, json_text(item, "verdict"),
                     item);
    if (!items && *own)
        note_verdict(record_of(reader, json_text(cJSON_GetArrayItem(facts, 0), "host")), report,
                     own, NULL);
    for (int i = 0; !items && !*own && i < report->rank_count; i++) {
        struct record *record = record_of(reader, report->ranks[i].host);
        if (record && !record->silent)
            record->silent = report->when;
    }
}

static void judge_night(struct night_reader *reader)
{
    if (reader->judged)
        return;
    reader->judged = accept_judge_fleet(reader->fleet, reader->terms);
    reader->judged_nodes = json_index_make(json_member(reader->judged, "nodes"), "host");
}

static const cJSON *judged_item(struct night_reader *reader, const struct node *node)
{
    judge_night(reader);
    return json_index_find(&reader->judged_nodes, node->host);
}

/* The first problem that has the verdict's grade, or NULL. */
static const cJSON *deciding_problem(const cJSON *item, enum verdict verdict)
{
    const cJSON *problem = NULL;
    cJSON_ArrayForEach (problem, json_member(item, "problems"))
        if (strcasecmp(json_text(problem, "grade"), verdict_names[verdict]) == 0)
            break;
    return problem;
}

static char *name_problem(const cJSON *problem)
{
    char text[128];
    TEXT_SET(text, "%.32s %.32s %.32s", json_text(problem, "test"), json_text(problem, "cause"),
             json_text(problem, "pci"));
    return problem ? duplicate(text_trim(text)) : NULL;
}

static bool is_settled(const struct record *record, const struct node *node)
{
    return record->verdict && !record->disagree && !date_is_before(record->when, node->named) &&
           (!record->silent || strcmp(record->silent, record->when) == 0);
}

/* Judging again never improves on the node's newest recorded verdict, since that run may have
 * known more: the other nodes' files, or criteria that it did not save. */
static enum verdict decide(struct night_reader *reader, const struct node *node,
                           const struct record *record)
{
    if (!reader->terms.criteria && is_settled(record, node))
        return record->verdict;
    enum verdict judged = verdict_named(json_text(judged_item(reader, node), "verdict"));
    if (!judged)
        judged = VERDICT_UNTESTED;
    return reader->terms.criteria || judged > record->verdict ? judged : record->verdict;
}

/* The item that explains the verdict. */
static const cJSON *explanation(struct night_reader *reader, const struct node *node,
                                const struct record *record, enum verdict verdict)
{
    const bool recorded =
        !reader->terms.criteria && json_is(record->item, "verdict", verdict_names[verdict]);
    return recorded ? record->item : judged_item(reader, node);
}

static void set_member(cJSON *object, const char *key, cJSON *item)
{
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    cJSON_AddItemToObject(object, key, item);
}

/* A node's own file and a report of the first release have no figures beside the verdict, and a
 * re-test may have only some. */
static cJSON *copy_latest(struct night_reader *reader, const struct node *node,
                          const struct record *record, enum verdict verdict)
{
    const cJSON *item = explanation(reader, node, record, verdict);
    cJSON *copy = cJSON_IsObject(item) ? cJSON_Duplicate(item, true) : cJSON_CreateObject();
    set_member(copy, "host", cJSON_CreateString(node->host));
    set_member(copy, "verdict", cJSON_CreateString(verdict_names[verdict]));
    if (!*json_text(copy, "when") && node->named)
        set_member(copy, "when", cJSON_CreateString(node->named));
    if (!json_member(item, "figures") || record->several_runs)
        set_member(copy, "figures",
                   cJSON_Duplicate(json_member(judged_item(reader, node), "figures"), true));
    return copy;
}

/* A node's own file does not say why it failed, and judging takes as long as all the rest. So of
 * nights in a row with one such verdict, only the last is judged for its cause. */
static bool wants_cause(const struct night_reader *reader, const struct record *record,
                        const struct history_node *kept, enum verdict verdict)
{
    const bool goes_on =
        kept->night_count && kept->nights[kept->night_count - 1].verdict == verdict;
    return record->item || reader->judged || !goes_on;
}

/* `item` explains a night on which the node failed. */
static void keep_uncleared(struct history_node *kept, const cJSON *item, int day)
{
    const cJSON *problem = NULL;
    cJSON_ArrayForEach (problem, json_member(item, "problems")) {
        const char *uuid = json_text(problem, "uuid");
        const bool lasts = causes[cause_named(json_text(problem, "cause"))].lasts ||
                           causes[cause_named(json_text(problem, "root_cause"))].lasts;
        const bool replaced = *uuid && kept->uuids.count &&
                              text_index((const char *const *)kept->uuids.items, uuid) < 0;
        if (json_is(problem, "grade", "fail") && lasts && !replaced && !kept->repaired &&
            !kept->uncleared) {
            kept->uncleared = name_problem(problem);
            kept->uncleared_day = day;
        }
    }
}

static void read_node(struct history *history, struct night_reader *reader, int index)
{
    const struct node *node = &reader->fleet->nodes[index];
    const struct record *record = &reader->records[index];
    struct history_node *kept = history_node(history, node->host);
    struct node_night said = {.verdict = decide(reader, node, record)};
    history->improved_count += said.verdict < record->verdict;
    said.failed_earlier = !reader->terms.criteria && record->failed && said.verdict != VERDICT_FAIL;
    if (said.verdict != VERDICT_PASS && wants_cause(reader, record, kept, said.verdict))
        said.why = name_problem(
            deciding_problem(explanation(reader, node, record, said.verdict), said.verdict));
    else if (said.failed_earlier)
        said.why = name_problem(deciding_problem(record->failure, VERDICT_FAIL));
    if (said.why && said.verdict == VERDICT_FAIL)
        keep_uncleared(kept, explanation(reader, node, record, said.verdict),
                       history->nights[history->night_count - 1].day);
    kept->repaired |= node->repaired != NULL;
    for (int i = 0; !kept->latest && i < node->device_count; i++)
        words_add(&kept->uuids, node->devices[i].uuid);
    if (!kept->latest)
        kept->latest = copy_latest(reader, node, record, said.verdict);
    history_add_verdict(history, kept, said);
}

static void note_cluster(struct night *night, const cJSON *acceptance)
{
    for (enum verdict verdict = VERDICT_FAIL; verdict > VERDICT_PASS; verdict--) {
        const cJSON *problem = deciding_problem(acceptance, verdict);
        if (!problem || verdict <= night->cluster)
            continue;
        free(night->problem);
        night->problem = duplicate(json_text(problem, "text"));
        night->cluster = verdict;
    }
}

/* A node's own file shows a problem of the cluster only in a status that no node explains. */
static void read_cluster(struct night *night, struct night_reader *reader)
{
    const struct fleet *fleet = reader->fleet;
    const bool all_passed = night->counts[VERDICT_PASS] == fleet->node_count;
    const cJSON *noted = NULL;
    for (int i = 0; i < fleet->node_count; i++) {
        const struct record *record = &reader->records[i];
        const struct view *report = fleet->nodes[i].report;
        const cJSON *acceptance = reader->terms.criteria ? NULL : record->acceptance;
        if (!acceptance && all_passed && report && report->status != REPORT_OK)
            judge_night(reader);
        acceptance = acceptance ? acceptance : reader->judged;
        if (acceptance != noted)
            note_cluster(night, acceptance);
        noted = acceptance;
    }
}

void history_read_verdicts(struct history *history, struct fleet *fleet, struct terms terms)
{
    struct night_reader reader = {.fleet = fleet,
                                  .terms = terms,
                                  .records =
                                      allocate((size_t)fleet->node_count, sizeof *reader.records)};
    for (int i = 0; i < fleet->report_count; i++)
        read_records(&reader, &fleet->reports[i]);
    for (int i = 0; i < fleet->node_count; i++)
        read_node(history, &reader, i);
    read_cluster(&history->nights[history->night_count - 1], &reader);
    json_index_free(&reader.judged_nodes);
    cJSON_Delete(reader.judged);
    free(reader.records);
}
