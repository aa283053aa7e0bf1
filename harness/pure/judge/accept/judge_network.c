/* What the collectives show about the network, beyond each node's own speed. */
#include <string.h>

#include "pure/judge/accept/judge.h"
#include "pure/judge/slow/culprits.h"
#include "shared/base/text.h"

/* Over sockets the InfiniBand ports carried nothing, so they have not been tested. */
static void judge_fabric(struct fleet *fleet, const cJSON *finding)
{
    const char *text = json_text(finding, "text"), *colon = strstr(text, ": ");
    const struct problem problem = {json_is(finding, "cause", "sockets") ? GRADE_UNTESTED
                                                                         : GRADE_WARNING,
                                    TEST_PAIRS, json_text(finding, "cause")};
    const cJSON *host = NULL;
    cJSON_ArrayForEach (host, json_member(finding, "hosts")) {
        struct node *node = cJSON_IsString(host) ? fleet_node(fleet, host->valuestring) : NULL;
        if (node)
            fleet_problem(fleet, node, problem, "%s", colon ? colon + 2 : text);
    }
}

static void check_known(struct fleet *fleet, const cJSON *report)
{
    const cJSON *result = NULL;
    cJSON_ArrayForEach (result, json_member(report, "results"))
        if (TEST_BIT(test_of(result)) & NETWORK_TESTS && json_is(result, "status", "ok") &&
            json_is(result, "transport", "nccl") &&
            cJSON_IsNull(json_member(json_member(result, "network"), "name")))
            fleet_problem(fleet, NULL,
                          (struct problem){GRADE_WARNING, TEST_PAIRS, "network-unknown"},
                          "NCCL's log did not say which network it used, so it may have been TCP "
                          "sockets.");
}

void judge_network(struct fleet *fleet)
{
    for (struct node *node = fleet->nodes; node < fleet->nodes + fleet->node_count; node++)
        if (node->on_gpu && node->paired && node->paired < node_width(node) &&
            !problems_have(node->problems, GRADE_FAIL))
            fleet_problem(fleet, node, (struct problem){GRADE_WARNING, TEST_PAIRS, "partly-paired"},
                          "only %d of its %d GPUs worked in a pair, so the speed of the others' "
                          "ports is unknown. Pair it with a node of its own size.",
                          node->paired, node_width(node));
    for (int i = 0; i < fleet->report_count; i++) {
        check_known(fleet, fleet->reports[i]);
        cJSON *findings = fabric_check(fleet->reports[i]),
              *culprits = culprits_find(fleet->reports[i]);
        const cJSON *item = NULL;
        cJSON_ArrayForEach (item, findings)
            judge_fabric(fleet, item);
        /* Both ends work well with others, so draining either would be a guess. */
        cJSON_ArrayForEach (item, culprits)
            if (json_is(item, "kind", "link") || json_is(item, "kind", "rail"))
                fleet_problem(fleet, NULL,
                              (struct problem){GRADE_WARNING, TEST_PAIRS, "slow-link", NULL, "GB/s",
                                               json_number(item, "value"),
                                               json_number(item, "expected")},
                              "%s.", json_text(item, "text"));
        cJSON_Delete(findings);
        cJSON_Delete(culprits);
    }
}
