#include "pure/judge/health/summary.h"

#include <string.h>

#include "shared/base/log.h"
#include "shared/base/text.h"

enum { HOSTS_NAMED = 8, NODES_LISTED = 16 };
static const char *const severities[] = {"error", "warning", "note"};

static cJSON *find_with(const cJSON *list, const char *key, const char *text)
{
    cJSON *item = NULL;
    cJSON_ArrayForEach (item, list)
        if (json_is(item, key, text))
            break;
    return item;
}

static void add_finding(cJSON *findings, const cJSON *finding, const char *host)
{
    cJSON *folded = find_with(findings, "evidence", json_text(finding, "evidence"));
    if (!folded) {
        folded = cJSON_Duplicate(finding, true);
        cJSON_AddArrayToObject(folded, "hosts");
        cJSON_AddItemToArray(findings, folded);
    }
    cJSON *hosts = json_member(folded, "hosts");
    const cJSON *known = NULL;
    cJSON_ArrayForEach (known, hosts)
        if (strcmp(known->valuestring, host) == 0)
            return;
    cJSON_AddItemToArray(hosts, cJSON_CreateString(host));
}

static void add_rank(cJSON *nodes, const cJSON *rank)
{
    cJSON *node = find_with(nodes, "host", json_text(rank, "host"));
    const cJSON *gpu = NULL;
    if (!node) {
        node = cJSON_Duplicate(rank, true);
        cJSON_DeleteItemFromObject(node, "findings");
        cJSON_AddItemToArray(nodes, node);
        return;
    }
    cJSON_ArrayForEach (gpu, json_member(rank, "gpus"))
        cJSON_AddItemToArray(json_member(node, "gpus"), cJSON_Duplicate(gpu, true));
}

static const char *version_of(const cJSON *node, const char *name)
{
    return json_text(json_member(node, "versions"), name);
}

/* A node that could not tell its version has a graver finding already. */
static void compare_versions(const cJSON *nodes, const char *name, cJSON *findings)
{
    const cJSON *node = NULL, *other = NULL;
    const char *usual = "";
    int most = 0;
    cJSON_ArrayForEach (node, nodes) {
        int count = 0;
        if (!*version_of(node, name) || strcmp(version_of(node, name), usual) == 0)
            continue;
        cJSON_ArrayForEach (other, nodes)
            count += strcmp(version_of(other, name), version_of(node, name)) == 0;
        usual = count > most ? version_of(node, name) : usual;
        most = count > most ? count : most;
    }
    cJSON_ArrayForEach (node, nodes) {
        char text[320];
        if (!*version_of(node, name) || strcmp(version_of(node, name), usual) == 0)
            continue;
        cJSON *finding = cJSON_CreateObject();
        /* NCCL refuses to connect ranks of different versions. */
        json_add_text(finding, "severity", strcmp(name, "nccl") == 0 ? "error" : "warning");
        json_add_text(finding, "cause", "version-mismatch");
        TEXT_SET(text, "%s is %s here, and %s on %d other node%s", name, version_of(node, name),
                 usual, most, text_plural(most));
        json_add_text(finding, "evidence", text);
        TEXT_SET(text, "install the same %s on every node", name);
        json_add_text(finding, "fix", text);
        add_finding(findings, finding, json_text(node, "host"));
        cJSON_Delete(finding);
    }
}

cJSON *doctor_summarise(const cJSON *ranks)
{
    static const char *const compared[] = {"driver", "cuda", "cublaslt", "nccl", "gpubench"};
    cJSON *nodes = cJSON_CreateArray(), *found = cJSON_CreateArray();
    const cJSON *rank = NULL, *finding = NULL;
    cJSON_ArrayForEach (rank, ranks) {
        add_rank(nodes, rank);
        cJSON_ArrayForEach (finding, json_member(rank, "findings"))
            add_finding(found, finding, json_text(rank, "host"));
    }
    for (int i = 0; i < COUNT_OF(compared); i++)
        compare_versions(nodes, compared[i], found);

    cJSON *summary = cJSON_CreateObject();
    json_add_text(summary, "status", find_with(found, "severity", "error") ? "failed" : "ok");
    cJSON_AddItemToObject(summary, "nodes", nodes);
    cJSON *sorted = cJSON_AddArrayToObject(summary, "findings");
    for (int i = 0; i < COUNT_OF(severities); i++)
        cJSON_ArrayForEach (finding, found)
            if (json_is(finding, "severity", severities[i]))
                cJSON_AddItemToArray(sorted, cJSON_Duplicate(finding, true));
    cJSON_Delete(found);
    return summary;
}

static void print_node(const cJSON *node)
{
    const cJSON *gpus = json_member(node, "gpus"), *item = NULL;
    char text[512] = "";
    int healthy = 0;
    cJSON_ArrayForEach (item, gpus)
        healthy += cJSON_IsTrue(json_member(item, "kernel_ran"));
    if (gpus->child)
        TEXT_SET(text, "a kernel ran right on %d of %d GPU%s (%s)", healthy,
                 cJSON_GetArraySize(gpus), text_plural(cJSON_GetArraySize(gpus)),
                 json_text(gpus->child, "name"));
    else
        TEXT_SET(text, "no usable GPU");
    cJSON_ArrayForEach (item, json_member(node, "versions"))
        if (cJSON_IsString(item))
            TEXT_ADD(text, "; %s %s", item->string, item->valuestring);
    print_wrapped(stdout, "", "%s: %s", json_text(node, "host"), text);
}

static void print_finding(const cJSON *finding, int nodes)
{
    const cJSON *hosts = json_member(finding, "hosts"), *host = NULL;
    const int count = cJSON_GetArraySize(hosts);
    char where[1024] = "";
    int named = 0;
    cJSON_ArrayForEach (host, hosts)
        if (named++ < HOSTS_NAMED)
            TEXT_ADD(where, "%s%s", named > 1 ? ", " : "", host->valuestring);
    if (count > HOSTS_NAMED)
        TEXT_ADD(where, " and %d more", count - HOSTS_NAMED);
    if (count == nodes && nodes > 1)
        TEXT_SET(where, "all %d nodes", nodes);
    print_wrapped(stdout, "", "\n%s (%s) on %s:", json_text(finding, "severity"),
                  json_text(finding, "cause"), where);
    print_wrapped(stdout, "  ", "%s.", json_text(finding, "evidence"));
    print_wrapped(stdout, "  Fix: ", "%s", json_text(finding, "fix"));
}

void doctor_print(const cJSON *summary)
{
    const cJSON *item = NULL;
    int nodes = 0, errors = 0, warnings = 0;
    cJSON_ArrayForEach (item, json_member(summary, "nodes"))
        if (nodes++ < NODES_LISTED)
            print_node(item);
    if (nodes > NODES_LISTED)
        printf("... and %d more nodes, which --json lists\n", nodes - NODES_LISTED);
    cJSON_ArrayForEach (item, json_member(summary, "findings")) {
        print_finding(item, nodes);
        errors += json_is(item, "severity", "error");
        warnings += json_is(item, "severity", "warning");
    }
    printf("\n%s: %d error%s and %d warning%s on %d node%s.\n", errors ? "NOT HEALTHY" : "Healthy",
           errors, text_plural(errors), warnings, text_plural(warnings), nodes, text_plural(nodes));
}
