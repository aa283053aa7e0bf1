/* Single slow links between the GPUs of a node. */
#include <math.h>
#include <stdlib.h>

#include "pure/judge/accept/figures.h"
#include "pure/judge/accept/steps.h"
#include "pure/report/describe.h"
#include "shared/base/statistics.h"

/* `rates` has, for each node, NULL or a matrix [from][to] of the best copy between its devices. */
static void take_copies(const struct fleet *fleet, const struct view *report, const struct row *row,
                        double **rates)
{
    const struct rank_span span = row_rank_span(row);
    struct place {
        const struct node *node;
        const struct device *device;
    } *by_rank = allocate((size_t)span.count, sizeof *by_rank);
    for (const struct view_entry *e = row->entries; e < row->entries + row->entry_count; e++) {
        const struct node *node = fleet_node(fleet, e->host);
        if (span_place(span, e->rank) >= 0)
            by_rank[span_place(span, e->rank)] =
                (struct place){node, node_device(node, e->uuid, e->rank)};
    }
    for (const struct view_pair *p = row->pairs; p < row->pairs + row->pair_count; p++) {
        const int source = span_place(span, p->from), target = span_place(span, p->to);
        if (source < 0 || target < 0)
            continue;
        const struct node *node = by_rank[source].node;
        const struct device *from = by_rank[source].device, *to = by_rank[target].device;
        if (!from || !to || from == to || by_rank[target].node != node ||
            row->size != node->largest_size[TEST_PEER] ||
            date_is_before(report->when, from->tested[TEST_PEER]))
            continue;
        const ptrdiff_t count = node->device_count;
        double **matrix = &rates[node - fleet->nodes];
        if (!*matrix)
            *matrix = allocate((size_t)(count * count), sizeof **matrix);
        double *rate = *matrix + (from - node->devices) * count + (to - node->devices);
        *rate = fmax(*rate, p->value);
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
 * side of a PCIe tree is taken for a slow link. */
static void judge_link(struct fleet *fleet, struct node *node, const double *rates, ptrdiff_t from,
                       ptrdiff_t to)
{
    const int count = node->device_count;
    const double rate = rates[from * count + to];
    const double usual =
        fmin(usual_rate(rates + from * count, count, 1), usual_rate(rates + to, count, count));
    if (rate <= 0 || rate >= (1 - 2 * criteria_outlier_margin(fleet->criteria)) * usual)
        return;
    const struct problem problem = {.grade = GRADE_WARNING,
                                    .test = TEST_PEER,
                                    .cause = CAUSE_SLOW_LINK,
                                    .device = &node->devices[from],
                                    .unit = tests[TEST_PEER].unit,
                                    .value = rate,
                                    .expected = usual};
    fleet_problem(fleet, node, problem,
                  "its link to GPU %s (%s) gave %s, and the other links of both give %s. Next: "
                  "nvidia-smi topo -m",
                  node->devices[to].pci, node->devices[to].uuid,
                  describe_rate(rate, problem.unit).text, describe_rate(usual, problem.unit).text);
}

/* Each link is judged in its slower direction. */
static void judge_node(struct fleet *fleet, struct node *node, const double *rates)
{
    const int count = node->device_count;
    for (ptrdiff_t a = 0; a < count; a++) {
        for (ptrdiff_t b = a + 1; b < count; b++) {
            if (rates[b * count + a] < rates[a * count + b])
                judge_link(fleet, node, rates, b, a);
            else
                judge_link(fleet, node, rates, a, b);
        }
    }
}

void judge_links(struct fleet *fleet)
{
    double **rates = allocate((size_t)fleet->node_count, sizeof *rates);
    for (const struct view *r = fleet->reports; r < fleet->reports + fleet->report_count; r++)
        for (const struct row *row = r->rows; row < r->rows + r->row_count; row++)
            if (row->status == ROW_OK && test_of(row) == TEST_PEER)
                take_copies(fleet, r, row, rates);
    for (int i = 0; i < fleet->node_count; i++) {
        if (rates[i])
            judge_node(fleet, &fleet->nodes[i], rates[i]);
        free(rates[i]);
    }
    free(rates);
}
