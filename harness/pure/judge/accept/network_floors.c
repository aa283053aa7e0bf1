/* Floors for collectives between nodes, from what the nodes' own parts can carry. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/floors.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"
#include "shared/base/units.h"

/* Sound ports carry some 90% of their rate. */
#define PAIR_SHARE 0.6
/* Leaves room for an oversubscribed spine, and for the shortcuts that NCCL has for two nodes. */
#define CLUSTER_SHARE (1.0 / 3)
/* With less for each rank, latency takes over. */
#define FULL_RATE_BYTES (2.0 * MIB)
#define PCIE_3_LANE_RATE 0.985 /* GB/s; each later generation doubles it */
enum { LEAST_DATA_WIDTH = 8 }; /* beside a Grace CPU, PCIe is narrow and carries no data */

/* In GB/s. Slower ports, Ethernet beside InfiniBand, and more than one for each GPU are taken to be
 * for storage or management. */
static double port_rate(const struct node *node)
{
    const cJSON *port = NULL;
    int gigabits[2] = {0}, counts[2] = {0};
    cJSON_ArrayForEach (port, json_member(node->facts, "ports")) {
        const int infiniband = json_is(port, "link_layer", "InfiniBand");
        const int rate = json_int(port, "gigabits");
        if (!json_is(port, "state", "ACTIVE") || rate < gigabits[infiniband])
            continue;
        counts[infiniband] = rate > gigabits[infiniband] ? 1 : counts[infiniband] + 1;
        gigabits[infiniband] = rate;
    }
    const int used = counts[1] > 0;
    return gigabits[used] / 8.0 * fmin(counts[used], node_width(node));
}

static double pcie_rate(const struct node *node)
{
    const cJSON *link = json_member(node->device_count ? node->devices->facts : NULL, "pcie");
    const int width = json_int(link, "max_width");
    return width < LEAST_DATA_WIDTH ? INFINITY
                                    : PCIE_3_LANE_RATE * width * node_width(node) *
                                          exp2(json_int(link, "max_generation") - 3.0);
}

static struct floor pair_floor(const struct figure *figure)
{
    const struct node *node = figure->node;
    const double inside = node->fastest[TEST_ALLREDUCE], ports = port_rate(node);
    if (!(ports > 0))
        return (struct floor){NAN, .basis = "the report shows no active RDMA port"};
    if (!inside && node_width(node) > 1 && !json_int(node->devices->facts, "nvlinks"))
        return (struct floor){NAN, .basis = "without NVLink it needs the allreduce test too"};
    const double outside = fmin(ports, pcie_rate(node)) * figure->kind.gpus / 2 / node_width(node);
    const double limit = inside ? fmin(inside, outside) : outside;
    struct floor floor = {PAIR_SHARE * limit};
    TEXT_SET(floor.basis, "the built-in floor of %.0f%% of the %.3g GB/s that %s", 100 * PAIR_SHARE,
             limit, limit < outside ? "it reaches within itself" : "its ports can carry");
    return floor;
}

static struct floor cluster_floor(const struct fleet *fleet, const struct figure *figure)
{
    const struct node *first = NULL;
    const cJSON *lane = NULL;
    cJSON_ArrayForEach (lane, json_member(figure->result, "per_rank")) {
        const struct node *node = fleet_node(fleet, json_text(lane, "host"));
        first = first ? first : node;
        if (node && !nodes_are_alike(node, first))
            return (struct floor){NAN, .basis = "it is for nodes of one kind"};
    }
    double *pairs = allocate((size_t)fleet->node_count, sizeof *pairs);
    int count = 0;
    for (const struct node *n = fleet->nodes; first && n < fleet->nodes + fleet->node_count; n++)
        if (n->fastest[TEST_PAIRS] && nodes_are_alike(n, first))
            pairs[count++] = n->fastest[TEST_PAIRS];
    struct floor floor = {NAN, .basis = "it needs the pairs test too"};
    if (count) {
        const double usual = median(pairs, count);
        const double share =
            CLUSTER_SHARE * fmin(1, figure->kind.size / figure->kind.gpus / FULL_RATE_BYTES);
        floor.least = share * usual;
        TEXT_SET(floor.basis, "the built-in floor of %.0f%% of the pairs' median, %.3g GB/s",
                 100 * share, usual);
    }
    free(pairs);
    return floor;
}

struct floor network_floor(const struct fleet *fleet, const struct figure *figure)
{
    if (!json_is(figure->result, "transport", "nccl"))
        return (struct floor){NAN};
    if (figure->kind.size < (double)GIB)
        return (struct floor){NAN, .basis = "it is for 1 GiB or more"};
    return figure->node ? pair_floor(figure) : cluster_floor(fleet, figure);
}
