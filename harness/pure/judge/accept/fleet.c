#include "pure/judge/accept/fleet.h"

#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/figures.h"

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

/* Names of hosts, which may repeat. */
struct hosts {
    const char **names;
    int count;
};

static void add_host(struct hosts *hosts, const char *name)
{
    if (hosts->count && strcmp(hosts->names[hosts->count - 1], name) == 0)
        return;
    hosts->names = grow_array(hosts->names, hosts->count, sizeof *hosts->names);
    hosts->names[hosts->count++] = name;
}

/* Those of the report's job. A node's own report has only its own ranks, but lists all hosts. */
static void add_job_hosts(struct hosts *hosts, const struct view *report)
{
    const cJSON *host = NULL;
    cJSON_ArrayForEach (host, json_member(json_member(report->json, "accept"), "hosts"))
        add_host(hosts, cJSON_IsString(host) ? host->valuestring : "");
    for (int i = 0; i < report->rank_count; i++)
        add_host(hosts, report->ranks[i].host);
}

static void add_hosts_with_facts(struct hosts *hosts, const struct view *report)
{
    const cJSON *facts = NULL;
    cJSON_ArrayForEach (facts, json_member(report->json, "nodes"))
        add_host(hosts, json_text(facts, "host"));
}

/* Adds those of the hosts that are new to the fleet. The nodes stay in order, and so they move. */
static void add_nodes(struct fleet *fleet, struct hosts hosts)
{
    int count = fleet->node_count;
    fleet->nodes =
        reallocate(fleet->nodes, (size_t)count + (size_t)hosts.count + 1, sizeof *fleet->nodes);
    for (int i = 0; i < hosts.count; i++)
        if (!fleet_node(fleet, hosts.names[i]))
            fleet->nodes[count++] = (struct node){.host = hosts.names[i], .on_gpu = true};
    if (count == fleet->node_count)
        return;
    qsort(fleet->nodes, (size_t)count, sizeof *fleet->nodes, by_host);
    fleet->node_count = 1;
    for (int i = 1; i < count; i++)
        if (by_host(&fleet->nodes[i], &fleet->nodes[fleet->node_count - 1]) != 0)
            fleet->nodes[fleet->node_count++] = fleet->nodes[i];
}

/* The tests that a report set out to take. One of `run` names none, so it stands for all that its
 * job could have taken. */
static unsigned intended_tests(const struct view *report, bool several_hosts)
{
    const unsigned named = tests_read(json_member(json_member(report->json, "accept"), "tests"));
    const unsigned intended = named ? named : QUICK_TESTS;
    return several_hosts ? intended : intended & ~NETWORK_TESTS;
}

/* Adds every node that the report names, and what is required of each. */
static void read_nodes(struct fleet *fleet, const struct view *report, unsigned required)
{
    struct hosts hosts = {0};
    add_job_hosts(&hosts, report);
    if (!required)
        required = intended_tests(report, hosts.count > 1);
    add_hosts_with_facts(&hosts, report);
    add_nodes(fleet, hosts);
    for (int i = 0; i < hosts.count; i++)
        fleet_node(fleet, hosts.names[i])->required |= required;
    free(hosts.names);
}

struct device *node_device(const struct node *node, const char *uuid, int rank)
{
    for (int i = 0; node && i < node->device_count; i++)
        if (strcmp(node->devices[i].uuid, uuid) == 0 && (*uuid || node->devices[i].rank == rank))
            return &node->devices[i];
    return NULL;
}

/* Gives the one that the node has already, if it does. */
static struct device *add_device(struct node *node, struct device device)
{
    struct device *known = node_device(node, device.uuid, device.rank);
    if (known)
        return known;
    node->devices = grow_array(node->devices, node->device_count, sizeof device);
    node->devices[node->device_count] = device;
    return &node->devices[node->device_count++];
}

static void read_facts(struct fleet *fleet, const struct view *report)
{
    const cJSON *facts = NULL, *gpu = NULL;
    cJSON_ArrayForEach (facts, json_member(report->json, "nodes")) {
        struct node *node = fleet_node(fleet, json_text(facts, "host"));
        node->facts = facts;
        node->reported = true;
        node->on_gpu = report->on_gpu;
        cJSON_ArrayForEach (gpu, json_member(facts, "gpus")) {
            const struct device device = {.name = json_text(gpu, "name"),
                                          .uuid = json_text(gpu, "uuid"),
                                          .pci = json_text(gpu, "pci"),
                                          .rank = NO_RANK};
            add_device(node, device)->facts = gpu;
        }
    }
}

static void read_ranks(struct fleet *fleet, const struct view *report)
{
    for (int i = 0; i < report->rank_count; i++) {
        const struct view_rank *rank = &report->ranks[i];
        struct node *node = fleet_node(fleet, rank->host);
        node->reported = true;
        node->finished |= report->status != REPORT_INCOMPLETE;
        node->on_gpu = report->on_gpu;
        if (rank->number == 0)
            node->software = json_member(json_member(report->json, "run"), "software");
        const struct device device = {
            .name = rank->device_name, .uuid = rank->uuid, .pci = rank->pci, .rank = rank->number};
        add_device(node, device)->rank = rank->number;
    }
}

static int by_time(const void *first, const void *second)
{
    const struct view *a = first, *b = second;
    const int order = strcmp(a->when, b->when);
    const double a_seconds = json_number(a->json, "elapsed_seconds");
    const double b_seconds = json_number(b->json, "elapsed_seconds");
    return order ? order : (a_seconds > b_seconds) - (a_seconds < b_seconds);
}

void fleet_read(struct fleet *fleet, const cJSON *const *reports, int count, const cJSON *criteria,
                unsigned required)
{
    *fleet = (struct fleet){.criteria = criteria,
                            .report_count = count,
                            .reports = allocate((size_t)count, sizeof *fleet->reports),
                            .problems = cJSON_CreateArray(),
                            .notes = cJSON_CreateArray(),
                            .summaries = cJSON_CreateArray()};
    for (int i = 0; i < count; i++)
        fleet->reports[i] = view_make(reports[i]);
    qsort(fleet->reports, (size_t)count, sizeof *fleet->reports, by_time);
    for (int i = 0; i < count; i++) {
        read_nodes(fleet, &fleet->reports[i], required);
        read_facts(fleet, &fleet->reports[i]);
        read_ranks(fleet, &fleet->reports[i]);
    }
    for (int i = 0; i < fleet->node_count; i++)
        fleet->nodes[i].problems = cJSON_CreateArray();
    fleet_read_figures(fleet);
}

void fleet_free(struct fleet *fleet)
{
    for (int i = 0; i < fleet->node_count; i++) {
        free(fleet->nodes[i].devices);
        cJSON_Delete(fleet->nodes[i].problems);
    }
    for (int i = 0; i < fleet->report_count; i++)
        view_free(&fleet->reports[i]);
    free(fleet->nodes);
    free(fleet->reports);
    free(fleet->figures);
    cJSON_Delete(fleet->problems);
    cJSON_Delete(fleet->notes);
    cJSON_Delete(fleet->summaries);
}

int node_gpu_count(const struct node *node)
{
    if (node->facts && node->on_gpu)
        return cJSON_GetArraySize(json_member(node->facts, "gpus"));
    return node->device_count;
}

const char *node_model(const struct node *node)
{
    return node->device_count ? node->devices[node->device_count - 1].name : "";
}

bool nodes_are_alike(const struct node *a, const struct node *b)
{
    return strcmp(node_model(a), node_model(b)) == 0 && node_gpu_count(a) == node_gpu_count(b);
}

bool test_applies(enum test test, const struct node *node)
{
    if (tests[test].needs_gpu && !node->on_gpu)
        return false;
    return !tests[test].needs_two || node_gpu_count(node) > 1;
}

unsigned node_completed_tests(const struct node *node)
{
    unsigned on_every_device = node->device_count ? ~0U : 0;
    for (int i = 0; i < node->device_count; i++)
        on_every_device &= node->devices[i].measured;
    return node->measured | on_every_device;
}
