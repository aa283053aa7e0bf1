#include "pure/judge/accept/saved_terms.h"

#include <stdlib.h>
#include <string.h>

#include "pure/report/history.h"
#include "shared/base/text.h"

/* True if the node had no criteria yet. */
static bool take_say(const struct fleet *fleet, const char *host, bool *has_said)
{
    const struct node *node = fleet_node(fleet, host);
    if (!node || has_said[node - fleet->nodes])
        return false;
    has_said[node - fleet->nodes] = true;
    return true;
}

/* One of the report's nodes that has had no say yet, or NULL. Afterwards they all have had it. */
static const char *take_says(const struct fleet *fleet, const struct view *report, bool *has_said)
{
    const cJSON *facts = NULL;
    const char *found = NULL;
    cJSON_ArrayForEach (facts, json_member(report->json, "nodes"))
        if (take_say(fleet, json_text(facts, "host"), has_said) && !found)
            found = json_text(facts, "host");
    return found;
}

struct saved_criteria saved_criteria_of(const struct fleet *fleet)
{
    struct saved_criteria saved = {0};
    const char *first_host = NULL;
    bool *has_said = allocate((size_t)fleet->node_count, sizeof *has_said);
    for (int i = fleet->report_count - 1; i >= 0 && !saved.hosts[0]; i--) {
        const struct view *report = &fleet->reports[i];
        const cJSON *criteria = criteria_of_report(report->json);
        const char *host = criteria ? take_says(fleet, report, has_said) : NULL;
        if (host && !first_host) {
            saved = (struct saved_criteria){.criteria = criteria, .date = report->when};
            first_host = host;
        } else if (host && !cJSON_Compare(criteria, saved.criteria, true)) {
            saved = (struct saved_criteria){.hosts = {first_host, host}};
        }
    }
    free(has_said);
    return saved;
}

const char *verdict_in_run(const struct node *node)
{
    const cJSON *report = node->report->json, *judged = NULL;
    cJSON_ArrayForEach (judged, json_member(json_member(report, "acceptance"), "nodes"))
        if (json_is(judged, "host", node->host))
            return json_text(judged, "verdict");
    return json_text(json_member(report, "accept"), "verdict");
}

static void write_if_worse(cJSON *judged, const char *saved)
{
    if (text_index(verdict_names, saved) > text_index(verdict_names, json_text(judged, "verdict")))
        json_add_text(judged, "saved_verdict", saved);
}

void write_saved_verdicts(cJSON *acceptance, const struct fleet *fleet)
{
    cJSON *judged = NULL;
    cJSON_ArrayForEach (judged, json_member(acceptance, "nodes")) {
        const struct node *node = fleet_node(fleet, json_text(judged, "host"));
        if (node && node->report)
            write_if_worse(judged, verdict_in_run(node));
    }
    /* A fault of the cluster shows in no node's verdict. */
    for (int i = fleet->report_count - 1; i >= 0; i--) {
        const struct view *report = &fleet->reports[i];
        if (strcmp(report->when, fleet->reports[fleet->report_count - 1].when) != 0 ||
            json_member(acceptance, "saved_verdict"))
            break;
        write_if_worse(acceptance, json_text(json_member(report->json, "acceptance"), "verdict"));
    }
}
