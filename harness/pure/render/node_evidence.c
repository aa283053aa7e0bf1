#include "pure/render/node_evidence.h"

#include <math.h>
#include <string.h>

#include "shared/base/text.h"

const char *report_date(const cJSON *report)
{
    return json_text(json_member(report, "run"), "when");
}

const cJSON *item_with(const cJSON *list, const char *key, const char *text)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list)
        if (*text && json_is(item, key, text))
            break;
    return item;
}

bool list_has_text(const cJSON *list, const char *text)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list)
        if (cJSON_IsString(item) && strcmp(item->valuestring, text) == 0)
            return true;
    return false;
}

void hosts_add_once(struct words *hosts, const char *host)
{
    if (*host && (!hosts->count || text_index((const char *const *)hosts->items, host) < 0))
        words_add(hosts, host);
}

typedef const cJSON *host_finder(const cJSON *report, const char *host);

static const cJSON *facts_in(const cJSON *report, const char *host)
{
    return item_with(json_member(report, "nodes"), "host", host);
}

static const cJSON *if_holding(const cJSON *report, const char *host)
{
    const bool has_rank = item_with(json_member(report, "ranks"), "host", host);
    return has_rank || facts_in(report, host) ? report : NULL;
}

static const cJSON *if_naming(const cJSON *report, const char *host)
{
    return list_has_text(json_member(json_member(report, "accept"), "hosts"), host) ? report : NULL;
}

static const cJSON *search(const struct node_evidence *e, host_finder *find, const char *host,
                           const char *date)
{
    const cJSON *found = NULL;
    for (int i = 0; i < e->count && !found; i++)
        if (strcmp(report_date(e->reports[i]), date) == 0)
            found = find(e->reports[i], host);
    for (int i = 0; i < e->count && !found; i++)
        found = find(e->reports[i], host);
    return found;
}

const cJSON *evidence_report(const struct node_evidence *e, const char *date)
{
    const cJSON *report = search(e, if_holding, e->host, date);
    return report ? report : search(e, if_naming, e->host, date);
}

const cJSON *evidence_facts(const struct node_evidence *e, const char *host, const char *date)
{
    return search(e, facts_in, host, date);
}

const cJSON *evidence_result(const struct node_evidence *e, const cJSON *problem)
{
    const cJSON *result = NULL;
    for (int i = 0; i < e->count && !result; i++) {
        const cJSON *report = e->reports[i];
        if (json_is(problem, "when", report_date(report)) && if_holding(report, e->host))
            result = item_with(json_member(report, "results"), "id", json_text(problem, "result"));
    }
    return result;
}

bool group_showed(const cJSON *group, const cJSON *problem)
{
    if (*json_text(problem, "source"))
        return json_agree(group, problem, "source");
    /* A verdict keeps six digits. */
    return fabs(json_number(group, "value") / json_number(problem, "value") - 1) < 1e-5;
}

const cJSON *evidence_group(const struct node_evidence *e, const cJSON *problem)
{
    const cJSON *group = NULL, *slowest = NULL;
    cJSON_ArrayForEach (group, json_member(evidence_result(e, problem), "groups")) {
        if (!list_has_text(json_member(group, "hosts"), e->host))
            continue;
        if (group_showed(group, problem))
            return group;
        if (!slowest || json_number(group, "value") < json_number(slowest, "value"))
            slowest = group;
    }
    return slowest;
}

static const cJSON *gpu_in(const cJSON *report, const char *host, const char *key, const char *text)
{
    const cJSON *gpu = item_with(json_member(facts_in(report, host), "gpus"), key, text);
    const cJSON *rank = NULL;
    cJSON_ArrayForEach (rank, json_member(report, "ranks"))
        if (!gpu && *text && json_is(rank, "host", host) &&
            json_is(json_member(rank, "device"), key, text))
            gpu = json_member(rank, "device");
    return gpu;
}

/* A GPU that cannot be opened has only an address, and an earlier run may know what sat there. */
const cJSON *evidence_gpu(const struct node_evidence *e, const cJSON *problem)
{
    const char *key = *json_text(problem, "uuid") ? "uuid" : "pci";
    const cJSON *gpu = NULL;
    for (int i = 0; i < e->count && !gpu; i++)
        if (strcmp(report_date(e->reports[i]), json_text(problem, "when")) <= 0)
            gpu = gpu_in(e->reports[i], e->host, key, json_text(problem, key));
    return gpu;
}

const char *evidence_own_verdict(const struct node_evidence *e)
{
    const cJSON *report = search(e, if_holding, e->host, "");
    const cJSON *judged = facts_in(json_member(report, "acceptance"), e->host);
    return json_text(judged ? judged : json_member(report, "accept"), "verdict");
}

bool node_has_problem_in(const cJSON *node, const char *test)
{
    const cJSON *problem = NULL;
    cJSON_ArrayForEach (problem, json_member(node, "problems"))
        if (json_is(problem, "test", test) && !json_is(problem, "grade", "warning"))
            return true;
    return false;
}

/* A node that has lost a GPU is like those that have more. */
static bool is_alike(const cJSON *node, const cJSON *other, bool same_count)
{
    const int own = json_int(node, "gpus"), others = json_int(other, "gpus");
    if (own == 0 && !json_is(node, "model", "CPU"))
        return true;
    return json_agree(node, other, "model") && (same_count ? others == own : others > own);
}

static void add_sound_hosts(const struct node_evidence *e, const char *test, const char *verdict,
                            struct words *hosts)
{
    const bool same_count = !item_with(json_member(e->node, "problems"), "cause", "gpu-count");
    const cJSON *other = NULL;
    cJSON_ArrayForEach (other, json_member(e->acceptance, "nodes"))
        if (other != e->node && json_is(other, "verdict", verdict) &&
            list_has_text(json_member(other, "tests"), test) &&
            is_alike(e->node, other, same_count) && !node_has_problem_in(other, test))
            words_add(hosts, json_text(other, "host"));
}

struct words evidence_sound_hosts(const struct node_evidence *e, const char *test)
{
    struct words hosts = {0};
    add_sound_hosts(e, test, "PASS", &hosts);
    add_sound_hosts(e, test, "UNTESTED", &hosts);
    return hosts;
}
