/* Floors for collectives between nodes, from what the nodes' own parts can carry. Rates are in
 * GB/s. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/floors.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"
#include "shared/base/units.h"

/* Of what a node can carry. Healthy ports reach some 90% of their rate. */
#define PAIR_SHARE 0.6
/* Of the pairs' median. It leaves room for an oversubscribed spine, and for the shortcuts that NCCL
 * has for two nodes. */
#define CLUSTER_SHARE (1.0 / 3)
/* With less for each rank, latency takes over. */
#define FULL_RATE_BYTES (2.0 * MIB)
#define PCIE_3_LANE_RATE 0.985 /* each later generation doubles it */
enum { LEAST_DATA_WIDTH = 8 }; /* beside a Grace CPU, PCIe is narrow and carries no data */

static struct floor no_floor(const char *why)
{
    struct floor floor = {.least = NAN};
    TEXT_SET(floor.basis, "%s", why);
    return floor;
}

struct fastest_ports {
    int gigabits, count;
};

/* What the node's ports carry together. Slower ports, Ethernet beside InfiniBand, and more than one
 * for each GPU are taken to be for storage or management. */
static double port_rate(const struct node *node)
{
    struct fastest_ports infiniband = {0}, ethernet = {0};
    const cJSON *port = NULL;
    cJSON_ArrayForEach (port, json_member(node->facts, "ports")) {
        struct fastest_ports *fastest =
            json_is(port, "link_layer", "InfiniBand") ? &infiniband : &ethernet;
        const int gigabits = json_int(port, "gigabits");
        if (!json_is(port, "state", "ACTIVE"))
            continue;
        if (gigabits > fastest->gigabits)
            *fastest = (struct fastest_ports){.gigabits = gigabits, .count = 1};
        else if (gigabits == fastest->gigabits)
            fastest->count++;
    }
    const struct fastest_ports used = infiniband.count ? infiniband : ethernet;
    return used.gigabits / 8.0 * fmin(used.count, node_gpu_count(node));
}

/* What the PCIe links of the node's GPUs carry together. */
static double pcie_rate(const struct node *node)
{
    const cJSON *link = json_member(node->device_count ? node->devices->facts : NULL, "pcie");
    const int width = json_int(link, "max_width");
    if (width < LEAST_DATA_WIDTH)
        return INFINITY;
    return PCIE_3_LANE_RATE * width * node_gpu_count(node) *
           exp2(json_int(link, "max_generation") - 3.0);
}

static struct floor pair_floor(const struct figure *figure)
{
    const struct node *node = figure->node;
    const double inside = node->best_value[TEST_ALLREDUCE], ports = port_rate(node);
    if (!(ports > 0))
        return no_floor("the report shows no active RDMA port");
    if (!inside && node_gpu_count(node) > 1 && !json_int(node->devices->facts, "nvlinks"))
        return no_floor("without NVLink it needs the allreduce test too");
    const double share_of_gpus = figure->conditions.gpus / 2.0 / node_gpu_count(node);
    const double outside = fmin(ports, pcie_rate(node)) * share_of_gpus;
    const double limit = inside ? fmin(inside, outside) : outside;
    struct floor floor = {.least = PAIR_SHARE * limit};
    TEXT_SET(floor.basis, "the built-in floor of %.0f%% of the %.3g GB/s that %s", 100 * PAIR_SHARE,
             limit, limit < outside ? "it reaches within itself" : "its ports can carry");
    return floor;
}

/* Over the nodes that are like `example`, the median of each one's best pair; NaN if none has one.
 */
static double median_pair_rate(const struct fleet *fleet, const struct node *example)
{
    double *rates = allocate((size_t)fleet->node_count, sizeof *rates);
    int count = 0;
    for (const struct node *node = fleet->nodes; node < fleet->nodes + fleet->node_count; node++)
        if (node->best_value[TEST_PAIRS] && nodes_are_alike(node, example))
            rates[count++] = node->best_value[TEST_PAIRS];
    const double rate = count ? median(rates, count) : NAN;
    free(rates);
    return rate;
}

static struct floor cluster_floor(const struct fleet *fleet, const struct figure *figure)
{
    const struct node *first = NULL;
    for (int i = 0; i < figure->row->entry_count; i++) {
        const struct node *node = fleet_node(fleet, figure->row->entries[i].host);
        if (!first)
            first = node;
        if (node && !nodes_are_alike(node, first))
            return no_floor("it is for nodes with the same model and number of GPUs");
    }
    const double pairs = first ? median_pair_rate(fleet, first) : NAN;
    if (isnan(pairs))
        return no_floor("it needs the pairs test too");
    const double bytes_per_rank = figure->conditions.size / figure->conditions.gpus;
    const double share = CLUSTER_SHARE * fmin(1, bytes_per_rank / FULL_RATE_BYTES);
    struct floor floor = {.least = share * pairs};
    TEXT_SET(floor.basis, "the built-in floor of %.0f%% of the pairs' median, %.3g GB/s",
             100 * share, pairs);
    return floor;
}

struct floor network_floor(const struct fleet *fleet, const struct figure *figure)
{
    if (strcmp(figure->row->transport, "nccl") != 0)
        return no_floor("");
    if (figure->conditions.size < (double)GIB)
        return no_floor("it is for 1 GiB or more");
    return figure->node ? pair_floor(figure) : cluster_floor(fleet, figure);
}
