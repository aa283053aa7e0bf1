/* Criteria from the nodes that passed. */
#include <math.h>
#include <stdlib.h>

#include "pure/judge/accept/judge.h"
#include "pure/judge/accept/ports.h"
#include "pure/judge/accept/saved_terms.h"
#include "pure/judge/accept/subjects.h"
#include "shared/base/text.h"

/* A floor is the lower of these. The lowest figure has passed, so it should pass again. */
#define SHARE_OF_MEDIAN 0.9
#define SHARE_OF_LOWEST 0.95

/* `known` is NULL, one value, or a list. */
static bool holds(const cJSON *known, const cJSON *value)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, known)
        if (cJSON_Compare(item, value, true))
            return true;
    return cJSON_Compare(known, value, true);
}

/* Keeps the distinct values under the key: one by itself, several as a list. Takes over `value`. */
static void allow(cJSON *parent, const char *key, cJSON *value)
{
    cJSON *known = json_member(parent, key);
    if (holds(known, value)) {
        cJSON_Delete(value);
    } else if (!known) {
        cJSON_AddItemToObject(parent, key, value);
    } else if (cJSON_IsArray(known)) {
        cJSON_AddItemToArray(known, value);
    } else {
        cJSON *list = cJSON_CreateArray();
        cJSON_AddItemToArray(list, cJSON_Duplicate(known, false));
        cJSON_AddItemToArray(list, value);
        cJSON_ReplaceItemInObjectCaseSensitive(parent, key, list);
    }
}

static void allow_node(cJSON *criteria, cJSON *versions, const struct node *node)
{
    static const char *const names[] = {"driver", "cuda", "nccl"};
    for (int i = 0; i < node->device_count; i++)
        if (*node->devices[i].name)
            allow(criteria, "model", cJSON_CreateString(node->devices[i].name));
    if (!node->facts)
        return;
    if (node->on_gpu)
        allow(criteria, "gpus_per_node", cJSON_CreateNumber(node_gpu_count(node)));
    allow(criteria, "ports_per_node",
          cJSON_CreateNumber(node->fabric.count ? node->fabric.count : active_port_count(node)));
    for (int i = 0; i < COUNT_OF(names); i++) {
        const char *version = json_text(json_member(node->facts, "versions"), names[i]);
        if (*version)
            allow(versions, names[i], cJSON_CreateString(version));
    }
}

/* What a rule takes over from a summary of figures. */
static const char *const keys[] = {"unit", "model", "gpus", "threads", "dtype", "size"};

static bool match_the_same(const cJSON *a, const cJSON *b)
{
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (!json_agree(a, b, keys[i]))
            return false;
    return json_is(a, "test", json_text(b, "test")) && json_agree(a, b, "workload");
}

/* A rule cannot name a path, so of those that differ only in that, the lowest stays. Takes over
 * the rule. */
static void keep_lowest(cJSON *floors, cJSON *rule)
{
    cJSON *known = floors->child;
    while (known && !match_the_same(known, rule))
        known = known->next;
    if (!known)
        cJSON_AddItemToArray(floors, rule);
    else if (json_number(rule, "min") < json_number(known, "min"))
        cJSON_ReplaceItemViaPointer(floors, known, rule);
    else
        cJSON_Delete(rule);
}

static void add_floor(cJSON *floors, const cJSON *figure)
{
    cJSON *rule = cJSON_CreateObject();
    char text[160];
    TEXT_SET(text, "%.3g", /* a round number is easier to read and to edit */
             fmin(SHARE_OF_MEDIAN * json_number(figure, "median"),
                  SHARE_OF_LOWEST * json_number(figure, "lowest")));
    json_add_text(rule, "test", json_text(figure, "test"));
    json_add_figure(rule, "min", strtod(text, NULL));
    if (!json_is(figure, "workload", tests[rule_test(rule)].workload))
        json_add_text(rule, "workload", json_text(figure, "workload"));
    for (int i = 0; i < COUNT_OF(keys); i++) {
        const cJSON *value = json_member(figure, keys[i]);
        if (value && !cJSON_IsNull(value))
            cJSON_AddItemToObject(rule, keys[i], cJSON_Duplicate(value, false));
    }
    TEXT_SET(text, "%.60s: the median of %d was %g", json_text(figure, "label"),
             json_int(figure, "count"), json_number(figure, "median"));
    json_add_text(rule, "comment", text);
    keep_lowest(floors, rule);
}

/* By the node's place in the fleet. The caller frees the array. */
static bool *find_passed(const struct fleet *fleet, const cJSON *acceptance)
{
    bool *passed = allocate((size_t)fleet->node_count, sizeof *passed);
    const cJSON *judged = NULL;
    cJSON_ArrayForEach (judged, json_member(acceptance, "nodes")) {
        const struct node *node = fleet_node(fleet, json_text(judged, "host"));
        if (node)
            passed[node - fleet->nodes] = json_is(judged, "verdict", "PASS");
    }
    return passed;
}

/* The whole cluster's figure is sound only if everything passed. */
static void keep_sound_figures(struct fleet *fleet, const bool *passed, bool all_passed)
{
    int kept = 0;
    for (const struct figure *f = fleet->figures; f < fleet->figures + fleet->figure_count; f++) {
        const bool is_sound = f->node ? passed[f->node - fleet->nodes] : all_passed;
        if (is_sound && !f->shows_latency && (!f->partner || passed[f->partner - fleet->nodes]))
            fleet->figures[kept++] = *f;
    }
    fleet->figure_count = kept;
}

cJSON *criteria_from(const cJSON *acceptance, const cJSON *const *reports, int count,
                     const cJSON *applied)
{
    static const char *const allowances[] = {"tolerate", "counters", "outlier_percent"};
    struct fleet fleet;
    fleet_read(&fleet, reports, count, (struct terms){0});
    if (!applied)
        applied = saved_criteria_of(&fleet).criteria;
    cJSON *criteria = cJSON_CreateObject(), *versions = cJSON_CreateObject();
    json_add_count(criteria, "schema_version", CRITERIA_VERSION);
    bool *passed = find_passed(&fleet, acceptance);
    for (int i = 0; i < fleet.node_count; i++)
        if (passed[i])
            allow_node(criteria, versions, &fleet.nodes[i]);
    keep_sound_figures(&fleet, passed, json_is(acceptance, "verdict", "PASS"));
    free(subjects_rate(&fleet).items); /* for its summaries */
    free(passed);
    cJSON_AddItemToObject(criteria, "versions", versions);
    cJSON *floors = cJSON_AddArrayToObject(criteria, "floors");
    const cJSON *figure = NULL;
    cJSON_ArrayForEach (figure, fleet.summaries)
        add_floor(floors, figure);
    for (int i = 0; i < COUNT_OF(allowances); i++)
        if (json_member(applied, allowances[i]))
            cJSON_AddItemToObject(criteria, allowances[i],
                                  cJSON_Duplicate(json_member(applied, allowances[i]), true));
    fleet_free(&fleet);
    return criteria;
}
