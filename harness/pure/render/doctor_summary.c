/* Doctor's nodes and findings, for the terminal. */
#include <stdlib.h>
#include <string.h>

#include "pure/render/not_checked.h"
#include "pure/render/terminal.h"
#include "shared/base/log.h"
#include "shared/base/name_list.h"
#include "shared/base/text.h"

enum { HOSTS_NAMED = 8, NODES_LISTED = 16 };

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

struct hosts_text {
    char text[1024];
};

static struct hosts_text describe_hosts(const cJSON *hosts, int nodes)
{
    const cJSON *host = NULL;
    struct hosts_text where = {""};
    struct name_list list = NAME_LIST(where.text, HOSTS_NAMED);
    cJSON_ArrayForEach (host, hosts)
        name_list_add(&list, "%s", host->valuestring);
    if (name_list_end(&list) == nodes && nodes > 1)
        TEXT_SET(where.text, "all %d nodes", nodes);
    return where;
}

/* A line for each list of such checks, with the nodes that have it. */
static void print_not_checked(const cJSON *nodes)
{
    cJSON *lists = cJSON_CreateObject();
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, nodes) {
        const struct not_checked_text list = not_checked_describe(item);
        if (!*list.text)
            continue;
        cJSON *hosts = json_member(lists, list.text);
        cJSON_AddItemToArray(hosts ? hosts : cJSON_AddArrayToObject(lists, list.text),
                             cJSON_CreateString(json_text(item, "host")));
    }
    cJSON_ArrayForEach (item, lists)
        print_wrapped(stdout, "", "%sNot checked on %s: %s.", item == lists->child ? "\n" : "",
                      describe_hosts(item, cJSON_GetArraySize(nodes)).text, item->string);
    cJSON_Delete(lists);
}

static void print_finding(const cJSON *finding, int nodes)
{
    print_wrapped(stdout, "", "\n%s (%s) on %s:", json_text(finding, "severity"),
                  json_text(finding, "cause"),
                  describe_hosts(json_member(finding, "hosts"), nodes).text);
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
    print_not_checked(json_member(summary, "nodes"));
    printf("\n%s: %d error%s and %d warning%s on %d node%s.\n", errors ? "NOT HEALTHY" : "Healthy",
           errors, text_plural(errors), warnings, text_plural(warnings), nodes, text_plural(nodes));
}
