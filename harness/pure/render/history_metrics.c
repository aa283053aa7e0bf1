/* The newest night and the drifts, for Prometheus. */
#include <string.h>

#include "pure/render/history.h"
#include "pure/render/node_metrics.h"
#include "pure/render/sheet_prometheus.h"

/* A node that is absent keeps its last figures and a verdict against it, but does not pass. */
void history_render_node_metrics(const struct history *history, FILE *out)
{
    cJSON *acceptance = cJSON_CreateObject(), *nodes = cJSON_AddArrayToObject(acceptance, "nodes");
    for (int i = 0; i < history->node_count; i++) {
        const struct history_node *node = history->nodes[i];
        const struct node_night *last = node_last_night(node);
        if (node_is_gone(history, node))
            continue;
        cJSON *item = cJSON_Duplicate(node->latest, true);
        if (last->verdict == VERDICT_PASS && history_age(history, last->night) > 0)
            cJSON_DeleteItemFromObjectCaseSensitive(item, "verdict");
        cJSON_AddItemToArray(nodes, item);
    }
    render_node_metrics(acceptance, out);
    cJSON_Delete(acceptance);
}

static void put_nodes(const struct history *history, FILE *out)
{
    struct metric absent = {.name = "gpubench_node_absent_nights",
                            .help = "How many nights have passed without a report of the node."};
    struct metric drifting = {.name = "gpubench_node_drifting",
                              .help = "1 if one of the node's figures is drifting down, else 0."};
    struct history_node *const *nodes = history->nodes;
    for (int i = 0; i < history->node_count; i++)
        if (!node_is_gone(history, nodes[i]))
            metric_put(&absent, METRIC_LABELS("host", nodes[i]->host),
                       history_age(history, node_last_night(nodes[i])->night), out);
    for (int i = 0; i < history->node_count; i++)
        if (!node_is_gone(history, nodes[i]))
            metric_put(&drifting, METRIC_LABELS("host", nodes[i]->host), nodes[i]->drifts, out);
}

static const struct track no_track = {.uuid = "", .pci = ""};

static bool share_series(const struct drift *a, const struct drift *b)
{
    const struct track *x = a->track ? a->track : &no_track, *y = b->track ? b->track : &no_track;
    return x->node == y->node && a->measure->test == b->measure->test &&
           strcmp(a->measure->label, b->measure->label) == 0 && strcmp(x->uuid, y->uuid) == 0 &&
           strcmp(x->pci, y->pci) == 0;
}

/* Of several with the same labels, the first has the largest loss. */
static bool repeats_series(const struct history *history, const struct drift *drift)
{
    for (const struct drift *earlier = history->drifts; earlier < drift; earlier++)
        if (share_series(earlier, drift))
            return true;
    return false;
}

static void put_drifts(const struct history *history, struct metric metric, bool of_fleet,
                       FILE *out)
{
    for (int i = 0; i < history->drift_count; i++) {
        const struct drift *drift = &history->drifts[i];
        const struct track *track = drift->track ? drift->track : &no_track;
        if (of_fleet != !drift->track || repeats_series(history, drift))
            continue;
        metric_put(&metric,
                   METRIC_LABELS("host", track->node ? track->node->host : "", "test",
                                 test_names[drift->measure->test], "workload",
                                 drift->measure->label, "pci", track->pci, "uuid", track->uuid),
                   (int)(1e4 * drift->loss + 0.5) / 1e4, out);
    }
}

void history_render_metrics(const struct history *history, FILE *out)
{
    struct metric passed = {.name = "gpubench_history_passed",
                            .help = "1 if all that ran on the newest night passed, else 0."};
    struct metric unread = {.name = "gpubench_history_unread_files",
                            .help = "How many files could not be used."};
    struct metric improved = {.name = "gpubench_history_improved_verdicts",
                              .help = "How many recorded verdicts --criteria made better."};
    struct metric labels = {.name = "gpubench_history_label_info", .help = LABEL_INFO_HELP};
    metric_put(&passed, NULL,
               night_verdict(&history->nights[history->night_count - 1]) == VERDICT_PASS, out);
    metric_put(&unread, NULL, history->unread.count, out);
    if (history->judged_anew)
        metric_put(&improved, NULL, history->improved_count, out);
    metric_put_labels(&labels, NULL, history->labels, out);
    history_render_node_metrics(history, out);
    put_nodes(history, out);
    put_drifts(history,
               (struct metric){.name = "gpubench_node_drift_ratio",
                               .help = "The share of its rate that a drifting part has lost."},
               false, out);
    put_drifts(history,
               (struct metric){.name = "gpubench_fleet_drift_ratio",
                               .help = "The share of its rate that the whole fleet has lost."},
               true, out);
}
