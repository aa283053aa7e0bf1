/* Each node's software, against the criteria and against the other nodes. */
#include "pure/judge/accept/steps.h"
#include "pure/judge/health/summary.h"

static void judge_stated_versions(struct fleet *fleet, struct node *node)
{
    const cJSON *allowed = NULL;
    cJSON_ArrayForEach (allowed, json_member(fleet->criteria, "versions")) {
        const char *name = allowed->string;
        const char *own = node->facts ? json_text(json_member(node->facts, "versions"), name)
                                      : json_text(json_member(node->software, name), "version");
        if (criteria_allow_text(allowed, own))
            continue;
        const struct problem problem = {.grade = *own ? GRADE_FAIL : GRADE_UNTESTED,
                                        .test = TEST_HEALTH,
                                        .cause = CAUSE_VERSION};
        char wanted[256];
        criteria_describe(allowed, wanted, sizeof wanted);
        fleet_problem(fleet, node, problem, "its %s is %s; expected %s, by the criteria.", name,
                      *own ? own : "of no known version", wanted);
    }
}

/* Adds the node as doctor_summarise takes it, with the versions that the criteria leave open. */
static void add_open_versions(cJSON *list, const struct node *node, const cJSON *criteria)
{
    cJSON *entry = json_add_object(list, NULL);
    cJSON_AddStringToObject(entry, "host", node->host);
    cJSON *versions = json_add_object(entry, "versions");
    const cJSON *version = NULL;
    cJSON_ArrayForEach (version, json_member(node->facts, "versions"))
        if (version->string && !json_member(json_member(criteria, "versions"), version->string))
            json_add_text(versions, version->string, cJSON_GetStringValue(version));
}

static void report_mismatch(struct fleet *fleet, const cJSON *finding)
{
    const bool is_error = json_is(finding, "severity", "error");
    const struct problem problem = {.grade = is_error ? GRADE_FAIL : GRADE_WARNING,
                                    .test = TEST_HEALTH,
                                    .cause = CAUSE_VERSION};
    const cJSON *host = NULL;
    cJSON_ArrayForEach (host, json_member(finding, "hosts"))
        fleet_problem(fleet, fleet_node(fleet, host->valuestring), problem, "%s. Fix: %s",
                      json_text(finding, "evidence"), json_text(finding, "fix"));
}

void judge_versions(struct fleet *fleet)
{
    cJSON *open_versions = cJSON_CreateArray();
    for (struct node *node = fleet->nodes; node < fleet->nodes + fleet->node_count; node++) {
        if (node_gpu_count(node) == 0) /* doctor's findings say why */
            continue;
        judge_stated_versions(fleet, node);
        add_open_versions(open_versions, node, fleet->criteria);
    }
    cJSON *summary = doctor_summarise(open_versions);
    const cJSON *finding = NULL;
    cJSON_ArrayForEach (finding, json_member(summary, "findings"))
        report_mismatch(fleet, finding);
    cJSON_Delete(summary);
    cJSON_Delete(open_versions);
}
