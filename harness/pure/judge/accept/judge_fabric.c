/* Pairs of nodes that were slow or did not finish, although both ends work well with others. A few
 * are listed one by one. More are one finding about the fabric. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/figures.h"
#include "pure/judge/accept/steps.h"
#include "pure/judge/accept/subjects.h"
#include "pure/report/describe.h"
#include "shared/base/text.h"

enum { LEAST_SCATTERED = 4, NODES_NAMED = 3 };
/* With fewer slow pairs than this share of all, the finding is a warning. */
#define FAILING_SHARE 0.05

void fleet_add_stray_pair(struct fleet *fleet, struct stray_pair pair)
{
    pair.text = duplicate(pair.text);
    fleet->strays = grow_array(fleet->strays, fleet->stray_count, sizeof pair);
    fleet->strays[fleet->stray_count++] = pair;
}

static int by_ends(const void *first, const void *second)
{
    const struct stray_pair *a = first, *b = second;
    for (int i = 0; i < 2; i++)
        if (a->ends[i] != b->ends[i])
            return a->ends[i] < b->ends[i] ? -1 : 1;
    return strcmp(a->text, b->text);
}

static bool repeats_ends(const struct fleet *fleet, const struct stray_pair *pair)
{
    return pair > fleet->strays && pair->ends[0] == pair[-1].ends[0] &&
           pair->ends[1] == pair[-1].ends[1];
}

/* What the stray pairs come to. */
struct scatter {
    int pairs;                                 /* different ones */
    int slow, collapsed, unfinished;           /* measurements */
    int *by_node;                              /* how many of the pairs each node is in */
    const struct stray_pair *slowest, *failed; /* examples, or NULL */
    struct problem problem;
};

static void count_stray(struct scatter *all, const struct stray_pair *pair)
{
    const struct problem *own = &pair->problem;
    if (date_is_before(all->problem.date, own->date))
        all->problem.date = own->date;
    if (own->exit_status != STATUS_OK && all->problem.exit_status != STATUS_WRONG)
        all->problem.exit_status = own->exit_status;
    if (!pair->figure) {
        all->unfinished++;
        if (!all->failed ||
            (own->cause == CAUSE_WRONG_RESULT && all->failed->problem.cause != own->cause))
            all->failed = pair;
        return;
    }
    all->slow++;
    all->collapsed += figure_collapses(pair->figure);
    if (!all->slowest ||
        own->value / own->expected < all->slowest->problem.value / all->slowest->problem.expected)
        all->slowest = pair;
}

static struct scatter scatter_of(const struct fleet *fleet)
{
    struct scatter all = {
        .by_node = allocate((size_t)fleet->node_count, sizeof *all.by_node),
        .problem = {.test = TEST_PAIRS, .cause = CAUSE_SCATTERED_PAIRS, .is_latest = true}};
    for (const struct stray_pair *p = fleet->strays; p < fleet->strays + fleet->stray_count; p++) {
        count_stray(&all, p);
        if (repeats_ends(fleet, p))
            continue;
        all.pairs++;
        all.by_node[p->ends[0] - fleet->nodes]++;
        all.by_node[p->ends[1] - fleet->nodes]++;
    }
    return all;
}

/* Of pairs, in each node's latest run. Both ends have the figure. */
static int count_measurements(const struct fleet *fleet)
{
    int sides = 0;
    for (const struct figure *f = fleet->figures; f < fleet->figures + fleet->figure_count; f++)
        sides += f->partner && !date_is_before(f->report->when, f->node->tested[TEST_PAIRS]);
    return sides / 2;
}

/* It spends `by_node`. */
static void append_nodes(const struct fleet *fleet, int *by_node, char *out, size_t size)
{
    int touched = 0;
    for (int i = 0; i < fleet->node_count; i++)
        touched += by_node[i] > 0;
    text_append(out, size, " They are spread over %d nodes. Those in the most such pairs are",
                touched);
    for (int named = 0; named < NODES_NAMED && named < touched; named++) {
        int most = 0;
        for (int i = 1; i < fleet->node_count; i++)
            most = by_node[i] > by_node[most] ? i : most;
        text_append(out, size, "%s %s (%d)", named ? "," : "", fleet->nodes[most].host,
                    by_node[most]);
        by_node[most] = 0;
    }
    text_append(out, size, ".");
}

static void append_slow(const struct scatter *all, char *out, size_t size)
{
    const struct stray_pair *pair = all->slowest;
    const struct problem *own = &pair->problem;
    text_append(out, size, " %d measurement%s slow", all->slow, all->slow == 1 ? " was" : "s were");
    if (all->collapsed)
        text_append(out, size, ", %d of them because the rate collapses at large sizes",
                    all->collapsed);
    text_append(out, size, "; the slowest, %s between %s and %s, gave %s where %s was expected.",
                figure_label(pair->figure).text, pair->ends[0]->host, pair->ends[1]->host,
                describe_rate(own->value, own->unit).text,
                describe_rate(own->expected, own->unit).text);
}

static void report_scatter(struct fleet *fleet, struct scatter *all)
{
    char details[FAILURE_TEXT_MAX] = "";
    append_nodes(fleet, all->by_node, details, sizeof details);
    if (all->slowest)
        append_slow(all, details, sizeof details);
    if (all->failed)
        TEXT_ADD(details, " %d did not finish or were wrong, such as between %s and %s: %.400s.",
                 all->unfinished, all->failed->ends[0]->host, all->failed->ends[1]->host,
                 all->failed->problem.row->what);
    const bool fails = all->unfinished || all->slow >= FAILING_SHARE * count_measurements(fleet);
    const bool is_excused = !all->unfinished && slowness_is_excused(fleet, fleet->strays->ends[0]);
    all->problem.grade = fails && !is_excused ? GRADE_FAIL : GRADE_WARNING;
    fleet_problem(fleet, NULL, all->problem,
                  "%d pairs of nodes did badly although both of their nodes work well with other "
                  "partners. That points to the fabric, and drains no node.%s Next: %s.",
                  all->pairs, details, causes[CAUSE_SCATTERED_PAIRS].next_step);
}

void judge_fabric(struct fleet *fleet)
{
    if (fleet->stray_count == 0)
        return;
    qsort(fleet->strays, (size_t)fleet->stray_count, sizeof *fleet->strays, by_ends);
    struct scatter all = scatter_of(fleet);
    if (all.pairs >= LEAST_SCATTERED)
        report_scatter(fleet, &all);
    else
        for (int i = 0; i < fleet->stray_count; i++)
            fleet_problem(fleet, NULL, fleet->strays[i].problem, "%s", fleet->strays[i].text);
    free(all.by_node);
}

void write_scattered_pairs(cJSON *problem, const struct fleet *fleet)
{
    cJSON *list = cJSON_AddArrayToObject(problem, "pairs");
    for (const struct stray_pair *p = fleet->strays; p < fleet->strays + fleet->stray_count; p++) {
        cJSON *out = json_add_object(list, NULL), *hosts = cJSON_AddArrayToObject(out, "hosts");
        json_add_text(hosts, NULL, p->ends[0]->host);
        json_add_text(hosts, NULL, p->ends[1]->host);
        json_add_figure(out, "value", p->figure ? p->figure->value : NAN);
        json_add_text(out, "result", p->problem.row->id);
        if (*p->problem.source)
            json_add_text(out, "source", p->problem.source);
    }
}
