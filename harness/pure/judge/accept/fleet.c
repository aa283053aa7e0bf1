#include "pure/judge/accept/fleet.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/text.h"

static const char *const grade_names[] = {"warning", "untested", "fail"};

/* As people count: node9 comes before node10. */
static int by_host(const void *a, const void *b)
{
    return strverscmp(((const struct node *)a)->host, ((const struct node *)b)->host);
}

struct node *fleet_node(const struct fleet *fleet, const char *host)
{
    return bsearch(&(struct node){.host = host}, fleet->nodes, (size_t)fleet->node_count,
                   sizeof *fleet->nodes, by_host);
}

/* A list holds either hosts' names, or objects that have one. */
static const char *host_of(const cJSON *item)
{
    return cJSON_IsString(item) ? item->valuestring : json_text(item, "host");
}

static const cJSON *roster_of(const cJSON *report)
{
    return json_member(json_member(report, "accept"), "hosts");
}

static void list_nodes(struct fleet *fleet)
{
    int count = 0, room = 0;
    fleet->nodes = allocate(0, sizeof *fleet->nodes);
    for (int i = 0; i < fleet->report_count; i++) {
        const cJSON *report = fleet->reports[i], *item = NULL;
        const cJSON *lists[] = {json_member(report, "ranks"), json_member(report, "nodes"),
                                roster_of(report)};
        for (int j = 0; j < COUNT_OF(lists); j++) {
            cJSON_ArrayForEach (item, lists[j]) {
                if (fleet_node(fleet, host_of(item)))
                    continue;
                if (count == room)
                    fleet->nodes = reallocate(fleet->nodes, (size_t)(room = 2 * room + 8),
                                              sizeof *fleet->nodes);
                fleet->nodes[count++] = (struct node){.host = host_of(item), .on_gpu = true};
            }
            if (count == fleet->node_count)
                continue;
            qsort(fleet->nodes, (size_t)count, sizeof *fleet->nodes, by_host);
            fleet->node_count = 0;
            for (int k = 0; k < count; k++)
                if (k == 0 || by_host(&fleet->nodes[k], &fleet->nodes[k - 1]) != 0)
                    fleet->nodes[fleet->node_count++] = fleet->nodes[k];
            count = fleet->node_count;
        }
    }
    for (int i = 0; i < count; i++)
        fleet->nodes[i].problems = cJSON_CreateArray();
}

static struct device *find_device(const struct node *node, const char *uuid, int rank)
{
    for (int i = 0; node && i < node->device_count; i++)
        if (strcmp(node->devices[i].uuid, uuid) == 0 && (*uuid || node->devices[i].rank == rank))
            return &node->devices[i];
    return NULL;
}

struct device *node_device(const struct node *node, const cJSON *lane)
{
    return find_device(node, json_text(lane, "uuid"), json_int(lane, "rank"));
}

static struct device *add_device(struct node *node, const cJSON *about, int rank)
{
    struct device *device = find_device(node, json_text(about, "uuid"), rank);
    if (device)
        return device;
    node->devices = reallocate(node->devices, (size_t)node->device_count + 1, sizeof *device);
    device = &node->devices[node->device_count++];
    *device = (struct device){json_text(about, "name"), json_text(about, "uuid"),
                              json_text(about, "pci"), rank};
    return device;
}

static void add_devices(struct fleet *fleet, const cJSON *report)
{
    const cJSON *item = NULL, *gpu = NULL;
    const bool on_gpu = !json_is(report, "backend", "cpu");
    cJSON_ArrayForEach (item, json_member(report, "nodes")) {
        struct node *node = fleet_node(fleet, host_of(item));
        node->facts = item;
        node->reported = true;
        node->on_gpu = on_gpu;
        cJSON_ArrayForEach (gpu, json_member(item, "gpus"))
            add_device(node, gpu, -1)->facts = gpu;
    }
    cJSON_ArrayForEach (item, json_member(report, "ranks")) {
        struct node *node = fleet_node(fleet, host_of(item));
        const int rank = json_int(item, "rank");
        node->reported = true;
        node->finished |= !json_is(report, "status", "incomplete");
        node->on_gpu = on_gpu;
        if (rank == 0)
            node->software = json_member(json_member(report, "run"), "software");
        add_device(node, json_member(item, "device"), rank)->rank = rank;
    }
}

/* A report of `run` set out to take no tests, so all that its job could have taken count. */
static void require(struct fleet *fleet, const cJSON *report, unsigned required)
{
    const cJSON *ranks = json_member(report, "ranks"), *item = NULL;
    const cJSON *hosts = roster_of(report) ? roster_of(report) : ranks;
    bool several = false;
    cJSON_ArrayForEach (item, hosts)
        several |= strcmp(host_of(item), host_of(hosts->child)) != 0;
    unsigned own = tests_read(json_member(json_member(report, "accept"), "tests"));
    own = required ? required : (own ? own : QUICK_TESTS) & (several ? ~0U : ~NETWORK_TESTS);
    const cJSON *lists[] = {hosts, ranks, json_member(report, "nodes")};
    for (int i = 0; i < COUNT_OF(lists); i++)
        cJSON_ArrayForEach (item, lists[i])
            fleet_node(fleet, host_of(item))->required |= own;
}

static int by_time(const void *a, const void *b)
{
    const cJSON *x = *(const cJSON *const *)a, *y = *(const cJSON *const *)b;
    const int order =
        strcmp(json_text(json_member(x, "run"), "when"), json_text(json_member(y, "run"), "when"));
    const double first = json_number(x, "elapsed_seconds"),
                 second = json_number(y, "elapsed_seconds");
    return order ? order : (first > second) - (first < second);
}

void fleet_read(struct fleet *fleet, const cJSON *const *reports, int count, const cJSON *criteria,
                unsigned required)
{
    *fleet = (struct fleet){.criteria = criteria,
                            .report_count = count,
                            .reports = allocate((size_t)count, sizeof(cJSON *)),
                            .problems = cJSON_CreateArray(),
                            .notes = cJSON_CreateArray(),
                            .summaries = cJSON_CreateArray()};
    memcpy(fleet->reports, reports, (size_t)count * sizeof(cJSON *));
    qsort(fleet->reports, (size_t)count, sizeof(cJSON *), by_time);
    list_nodes(fleet);
    for (int i = 0; i < count; i++) {
        add_devices(fleet, fleet->reports[i]);
        require(fleet, fleet->reports[i], required);
    }
    const cJSON *result = NULL;
    for (int i = 0; i < count; i++) /* devices no longer move */
        cJSON_ArrayForEach (result, json_member(fleet->reports[i], "results"))
            fleet_add_figures(fleet, fleet->reports[i], result);
    fleet_sort_figures(fleet);
}

void fleet_free(struct fleet *fleet)
{
    for (int i = 0; i < fleet->node_count; i++) {
        free(fleet->nodes[i].devices);
        cJSON_Delete(fleet->nodes[i].problems);
    }
    free(fleet->nodes);
    free(fleet->reports);
    free(fleet->figures);
    cJSON_Delete(fleet->problems);
    cJSON_Delete(fleet->notes);
    cJSON_Delete(fleet->summaries);
}

int node_width(const struct node *node)
{
    return node->facts && node->on_gpu ? cJSON_GetArraySize(json_member(node->facts, "gpus"))
                                       : node->device_count;
}

const char *node_model(const struct node *node)
{
    return node->device_count ? node->devices[node->device_count - 1].name : "";
}

bool nodes_are_alike(const struct node *a, const struct node *b)
{
    return strcmp(node_model(a), node_model(b)) == 0 && node_width(a) == node_width(b);
}

bool test_applies(enum test test, const struct node *node)
{
    return (node->on_gpu || !tests[test].needs_gpu) &&
           (node_width(node) > 1 || !tests[test].needs_two);
}

void fleet_problem(struct fleet *fleet, struct node *node, struct problem problem,
                   const char *format, ...)
{
    char text[FAILURE_TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (criteria_tolerate(fleet->criteria, problem.cause))
        problem.grade = GRADE_WARNING;

    cJSON *list = node ? node->problems : fleet->problems, *out = cJSON_CreateObject();
    const struct device *device = problem.device;
    json_add_text(out, "grade", grade_names[problem.grade]);
    json_add_text(out, "test", test_names[problem.test]);
    json_add_text(out, "cause", problem.cause);
    json_add_text(out, "uuid", device ? device->uuid : NULL);
    json_add_text(out, "pci", device ? device->pci : NULL);
    if (device && device->rank >= 0)
        json_add_count(out, "rank", device->rank);
    if (problem.unit) {
        json_add_figure(out, "value", problem.value);
        json_add_figure(out, "expected", problem.expected);
        json_add_text(out, "unit", problem.unit);
    }
    json_add_text(out, "text", text);
    for (const cJSON *known = list->child; known; known = known->next) {
        if (cJSON_Compare(known, out, true)) {
            cJSON_Delete(out);
            return;
        }
    }
    cJSON_AddItemToArray(list, out);
}

void fleet_note(struct fleet *fleet, const char *format, ...)
{
    char text[FAILURE_TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_utf8(text);
    for (const cJSON *known = fleet->notes->child; known; known = known->next)
        if (cJSON_IsString(known) && strcmp(known->valuestring, text) == 0)
            return;
    json_add_text(fleet->notes, NULL, text);
}

bool problems_have(const cJSON *problems, enum grade grade)
{
    const cJSON *problem = NULL;
    cJSON_ArrayForEach (problem, problems)
        if (json_is(problem, "grade", grade_names[grade]))
            return true;
    return false;
}
