/* Single slow links between the GPUs of a node. */
#include <math.h>
#include <stdlib.h>

#include "pure/judge/accept/judge.h"
#include "shared/base/statistics.h"

/* `rates` has, for each node, NULL or the best copy from each of its devices to each. */
static void take_copies(const struct fleet *fleet, const cJSON *result, double **rates)
{
    const cJSON *lanes = json_member(result, "per_rank"), *item = NULL;
    int top = 0;
    cJSON_ArrayForEach (item, lanes)
        top = (int)fmax(top, fmin(json_int(item, "rank"), 1 << 20));
    const cJSON **by_rank = allocate((size_t)top + 1, sizeof(cJSON *));
    cJSON_ArrayForEach (item, lanes)
        if (json_int(item, "rank") >= 0 && json_int(item, "rank") <= top)
            by_rank[json_int(item, "rank")] = item;
    cJSON_ArrayForEach (item, json_member(result, "pairs")) {
        const int a = json_int(item, "from"), b = json_int(item, "to");
        if (a < 0 || a > top || b < 0 || b > top || !by_rank[a] || !by_rank[b])
            continue;
        const struct node *node = fleet_node(fleet, json_text(by_rank[a], "host"));
        const struct device *from = node_device(node, by_rank[a]),
                            *to = node_device(node, by_rank[b]);
        if (!from || !to || from == to || json_number(result, "size") != node->largest[TEST_PEER])
            continue;
        const size_t count = (size_t)node->device_count;
        double **own = &rates[node - fleet->nodes];
        *own = *own ? *own : allocate(count * count, sizeof **own);
        double *rate = *own + (from - node->devices) * node->device_count + (to - node->devices);
        *rate = fmax(*rate, json_number(item, "value"));
    }
    free(by_rank);
}

/* The median of those that were measured, in a row or a column. */
static double usual_rate(const double *first, int count, ptrdiff_t stride)
{
    double *values = allocate((size_t)count, sizeof *values);
    int known = 0;
    for (int i = 0; i < count; i++)
        if (first[i * stride] > 0)
            values[known++] = first[i * stride];
    const double usual = known ? median(values, known) : 0;
    free(values);
    return usual;
}

/* A link is held against the usual ones of both its ends, so that neither a slow GPU nor the far
 * side of a PCIe tree is taken for one. Its slower direction is named. */
static void judge_node(struct fleet *fleet, struct node *node, const double *rates)
{
    const int count = node->device_count;
    for (ptrdiff_t a = 0; a < count; a++) {
        for (ptrdiff_t b = a + 1; b < count; b++) {
            const bool back = rates[b * count + a] < rates[a * count + b];
            const ptrdiff_t from = back ? b : a, to = back ? a : b;
            const double rate = rates[from * count + to];
            const double usual = fmin(usual_rate(rates + from * count, count, 1),
                                      usual_rate(rates + to, count, count));
            if (rate > 0 && rate < (1 - 2 * outlier_margin(fleet)) * usual)
                fleet_problem(fleet, node,
                              (struct problem){GRADE_WARNING, TEST_PEER, "slow-link",
                                               &node->devices[from], "GB/s", rate, usual},
                              "its link to GPU %s (%s) gave %.6g GB/s, where the other links of "
                              "both give %.6g. Next: nvidia-smi topo -m",
                              node->devices[to].pci, node->devices[to].uuid, rate, usual);
        }
    }
}

void judge_links(struct fleet *fleet)
{
    double **rates = allocate((size_t)fleet->node_count, sizeof *rates);
    const cJSON *result = NULL;
    for (int i = 0; i < fleet->report_count; i++)
        cJSON_ArrayForEach (result, json_member(fleet->reports[i], "results"))
            if (test_of(result) == TEST_PEER && json_is(result, "status", "ok"))
                take_copies(fleet, result, rates);
    for (int i = 0; i < fleet->node_count; i++) {
        if (rates[i])
            judge_node(fleet, &fleet->nodes[i], rates[i]);
        free(rates[i]);
    }
    free(rates);
}
