/* Each GPU's PCIe link against what it can do, and each node's path to the host against others'. */
#include <stdlib.h>

#include "pure/judge/accept/paths.h"
#include "pure/judge/accept/steps.h"
#include "shared/base/slow.h"

static struct problem narrow_link(const struct device *device, const char *unit, double own,
                                  double expected)
{
    struct problem problem = wrong_amount(CAUSE_NARROW_PCIE, unit, own, expected);
    problem.device = device;
    problem.share = own / expected;
    return problem;
}

static void judge_link(struct fleet *fleet, struct node *node, const struct device *device)
{
    const cJSON *link = json_member(device->facts, "pcie");
    const int width = json_int(link, "width"), full_width = pcie_designed_width(device);
    const int generation = json_int(link, "generation"), latest = json_int(link, "max_generation");
    /* An idle link narrows and slows to save power. */
    if (!device->measured || !pcie_carries_data(device))
        return;
    if (width > 0 && width < full_width)
        fleet_problem(fleet, node, narrow_link(device, "lanes", width, full_width),
                      "its PCIe link stayed at x%d under load; expected x%d. Reseat the GPU or its "
                      "riser.",
                      width, full_width);
    else if (generation > 0 && generation < latest)
        fleet_problem(fleet, node, narrow_link(device, "generation", generation, latest),
                      "its PCIe link stayed at generation %d under load; expected %d. Check the "
                      "firmware's PCIe settings, and reseat the GPU or its riser.",
                      generation, latest);
    else if (width > 0 && width < json_int(link, "max_width"))
        fleet_note(fleet, "Some GPUs can use %d PCIe lanes, and their slots have %d.",
                   json_int(link, "max_width"), width);
}

/* NULL if the path of none is known. */
static const struct device *with_narrowest_path(const struct node *node)
{
    const struct device *narrowest = NULL;
    for (const struct device *d = node->devices; d < node->devices + node->device_count; d++)
        if (pcie_best_path_rate(d) > 0 &&
            (!narrowest || pcie_best_path_rate(d) < pcie_best_path_rate(narrowest)))
            narrowest = d;
    return narrowest;
}

/* A node's own PCIe switches may differ by design. */
static void warn_of_uneven_paths(struct fleet *fleet, struct node *node)
{
    const struct device *narrowest = with_narrowest_path(node);
    for (int i = 0; narrowest && i < node->device_count; i++) {
        const double own = pcie_upstream_rate(narrowest),
                     other = pcie_best_path_rate(&node->devices[i]);
        struct problem problem = narrow_link(narrowest, "GB/s", own, other);
        problem.grade = GRADE_WARNING;
        if (own < (1 - SLOW_MARGIN) * other) {
            fleet_problem(fleet, node, problem,
                          "a PCIe link between its switch and the host carries %.3g GB/s, and "
                          "another GPU's path %.3g. Next: sudo lspci -tv",
                          own, other);
            return;
        }
    }
}

/* A narrow path lowers the GPU's floor, so only other nodes can show that it is a fault. */
static void judge_paths(struct fleet *fleet, struct peers peers)
{
    struct rated_part *parts = allocate((size_t)peers.count, sizeof *parts);
    int count = 0;
    for (int i = 0; i < peers.count; i++) {
        const struct device *device = with_narrowest_path(peers.nodes[i]);
        if (device)
            parts[count++] = (struct rated_part){.value = pcie_best_path_rate(device), .owner = i};
    }
    slow_compare(parts, count, SLOW_MARGIN);
    for (const struct rated_part *part = parts; part < parts + count; part++) {
        struct node *node = peers.nodes[part->owner];
        if (falls_short(part->value, part->best))
            fleet_problem(
                fleet, node,
                narrow_link(with_narrowest_path(node), "GB/s", part->value, part->best.rate),
                "its PCIe path to the host carries at most %.3g GB/s; expected %.3g, as on "
                "comparable nodes. Next: sudo lspci -tv, and -vv for each bridge above it",
                part->value, part->best.rate);
        else
            warn_of_uneven_paths(fleet, node);
    }
    free(parts);
}

void judge_pcie(struct fleet *fleet)
{
    for (struct node *node = fleet->nodes; node < fleet->nodes + fleet->node_count; node++)
        for (int i = 0; i < node->device_count; i++)
            judge_link(fleet, node, &node->devices[i]);
    fleet_for_each_peers(fleet, SAME_MODEL_AND_COUNT, judge_paths);
}
