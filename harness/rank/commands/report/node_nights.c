#include "rank/commands/report/node_nights.h"

#include <stdlib.h>
#include <string.h>

#include "pure/render/node_evidence.h"
#include "pure/report/hostlist.h"
#include "pure/report/tests.h"
#include "shared/base/causes.h"
#include "shared/base/index.h"

struct whole_night {
    cJSON *report;
    struct json_index hosts; /* of the nodes in its verdict */
    unsigned *tests;         /* that each came through, by its position */
};

static void night_free(struct whole_night *night)
{
    json_index_free(&night->hosts);
    free(night->tests);
}

/* A figure is judged with the one before it, so it takes two newer runs. */
static bool is_superseded(const struct node_nights *nights, const struct whole_night *old)
{
    for (int i = 0; i < old->hosts.count; i++) {
        const struct json_entry *host = &old->hosts.entries[i];
        const unsigned wanted = old->tests[host->position] | TEST_BIT(TEST_HEALTH);
        unsigned once = 0, twice = 0;
        for (int n = nights->count - 1; n >= 0 && wanted & ~twice; n--) {
            const struct whole_night *other = &nights->whole[n];
            const int at = json_index_position(&other->hosts, host->text);
            if (at < 0 || strcmp(report_date(other->report), report_date(old->report)) <= 0)
                continue;
            twice |= once & other->tests[at];
            once |= other->tests[at];
        }
        if (wanted & ~twice)
            return false;
    }
    return true;
}

static bool has_lasting_problem(const cJSON *node)
{
    const cJSON *problem = NULL;
    cJSON_ArrayForEach (problem, json_member(node, "problems"))
        if (causes[cause_named(json_text(problem, "cause"))].lasts ||
            causes[cause_named(json_text(problem, "root_cause"))].lasts)
            return true;
    return false;
}

/* Keeps the items that have one of the hosts as their "host", or among their "hosts". */
static void keep_items(cJSON *list, const cJSON *hosts)
{
    for (cJSON *item = list ? list->child : NULL, *next = NULL; item; item = next) {
        const cJSON *host = NULL;
        next = item->next;
        cJSON_ArrayForEach (host, hosts)
            if (json_is(item, "host", host->valuestring) ||
                list_has_text(json_member(item, "hosts"), host->valuestring))
                break;
        if (!host)
            cJSON_Delete(cJSON_DetachItemViaPointer(list, item));
    }
}

/* What is left is what those hosts' own files of --node-reports would hold. */
static void thin(cJSON *report, const char *name)
{
    cJSON *acceptance = json_member(report, "acceptance"), *kept = cJSON_CreateArray();
    cJSON *item = NULL;
    cJSON_ArrayForEach (item, json_member(acceptance, "nodes")) {
        const char *host = json_text(item, "host");
        if (host_is_called(host, name) || json_is(item, "slurm_name", name) ||
            has_lasting_problem(item))
            cJSON_AddItemToArray(kept, cJSON_CreateString(host));
    }
    keep_items(json_member(acceptance, "nodes"), kept);
    keep_items(json_member(report, "nodes"), kept);
    keep_items(json_member(report, "ranks"), kept);
    cJSON_ArrayForEach (item, json_member(report, "results")) {
        keep_items(json_member(item, "per_rank"), kept);
        keep_items(json_member(item, "pairs"), kept);
        keep_items(json_member(item, "groups"), kept);
    }
    cJSON_DeleteItemFromObjectCaseSensitive(report, "culprits");
    cJSON_DeleteItemFromObjectCaseSensitive(report, "fabric");
    cJSON_Delete(kept);
}

static void add_whole(struct node_nights *nights, cJSON *report, const cJSON *nodes)
{
    struct whole_night night = {.report = report, .hosts = json_index_make(nodes, "host")};
    night.tests = allocate((size_t)cJSON_GetArraySize(nodes), sizeof *night.tests);
    for (int i = 0; i < night.hosts.count; i++)
        night.tests[night.hosts.entries[i].position] =
            tests_read(json_member(night.hosts.entries[i].item, "tests"));
    nights->whole = reallocate(nights->whole, (size_t)nights->count + 1, sizeof night);
    nights->whole[nights->count++] = night;
}

void node_nights_add(struct node_nights *nights, cJSON *report)
{
    const cJSON *nodes = json_member(json_member(report, "acceptance"), "nodes");
    /* Who is to blame for a wrong result may show only in the other nodes' results. */
    if (!cJSON_IsArray(nodes) || item_with(json_member(report, "results"), "status", "wrong"))
        return;
    add_whole(nights, report, nodes);
    for (int i = nights->count - 1; i >= 0; i--) {
        struct whole_night old = nights->whole[i];
        if (!is_superseded(nights, &old))
            continue;
        nights->count--;
        memmove(&nights->whole[i], &nights->whole[i + 1], (size_t)(nights->count - i) * sizeof old);
        night_free(&old);
        thin(old.report, nights->name);
    }
}

void node_nights_free(struct node_nights *nights)
{
    for (int i = 0; i < nights->count; i++)
        night_free(&nights->whole[i]);
    free(nights->whole);
}
