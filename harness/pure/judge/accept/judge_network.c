/* What the collectives show about the network, beyond each node's own speed. */
#include <string.h>

#include "pure/judge/accept/steps.h"
#include "pure/judge/slow/culprits.h"

static struct problem network_warning(enum cause cause)
{
    return (struct problem){.grade = GRADE_WARNING, .test = TEST_PAIRS, .cause = cause};
}

static void judge_pairing(struct fleet *fleet, struct node *node)
{
    const bool partly = node->paired_gpus > 0 && node->paired_gpus < node_gpu_count(node);
    if (node->on_gpu && partly && !problems_have(node->problems, GRADE_FAIL))
        fleet_problem(fleet, node, network_warning(CAUSE_PARTLY_PAIRED),
                      "only %d of its %d GPUs worked in a pair, so the speed of the others' ports "
                      "is unknown. Pair it with a node of its own size.",
                      node->paired_gpus, node_gpu_count(node));
}

static bool network_is_unknown(const struct row *row)
{
    if (row->status != ROW_OK || !(TEST_BIT(test_of(row)) & NETWORK_TESTS))
        return false;
    return strcmp(row->transport, "nccl") == 0 &&
           cJSON_IsNull(json_member(json_member(row->json, "network"), "name"));
}

static void judge_fabric(struct fleet *fleet, const struct view *report)
{
    cJSON *findings = fabric_check(report->json);
    const cJSON *finding = NULL, *host = NULL;
    cJSON_ArrayForEach (finding, findings) {
        struct problem problem = network_warning(cause_named(json_text(finding, "cause")));
        /* Over sockets the InfiniBand ports carried nothing, so they have not been tested. */
        if (problem.cause == CAUSE_SOCKETS)
            problem.grade = GRADE_UNTESTED;
        cJSON_ArrayForEach (host, json_member(finding, "hosts")) {
            struct node *node = cJSON_IsString(host) ? fleet_node(fleet, host->valuestring) : NULL;
            if (node)
                fleet_problem(fleet, node, problem, "%s", json_text(finding, "what"));
        }
    }
    cJSON_Delete(findings);
}

/* Both ends of a slow link work well with others, so draining either would be a guess. */
static void judge_slow_links(struct fleet *fleet, const struct view *report)
{
    cJSON *culprits = culprits_find(report->json);
    const cJSON *culprit = NULL;
    cJSON_ArrayForEach (culprit, culprits) {
        if (!json_is(culprit, "kind", "link") && !json_is(culprit, "kind", "rail"))
            continue;
        struct problem problem = network_warning(CAUSE_SLOW_LINK);
        problem.unit = tests[TEST_PAIRS].unit;
        problem.value = json_number(culprit, "value");
        problem.expected = json_number(culprit, "expected");
        fleet_problem(fleet, NULL, problem, "%s.", json_text(culprit, "text"));
    }
    cJSON_Delete(culprits);
}

void judge_network(struct fleet *fleet)
{
    for (int i = 0; i < fleet->node_count; i++)
        judge_pairing(fleet, &fleet->nodes[i]);
    for (const struct view *r = fleet->reports; r < fleet->reports + fleet->report_count; r++) {
        for (int i = 0; i < r->row_count; i++)
            if (network_is_unknown(&r->rows[i]))
                fleet_problem(fleet, NULL, network_warning(CAUSE_NETWORK_UNKNOWN),
                              "NCCL's log did not say which network it used, so it may have been "
                              "TCP sockets.");
        judge_fabric(fleet, r);
        judge_slow_links(fleet, r);
    }
}
