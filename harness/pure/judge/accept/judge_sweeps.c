/* What only imported sweeps show: a rate that collapses at large sizes, repeats that disagree, a
 * sweep that is missing, and a slow group of several nodes. Slow pairs are in judge_pairs.c. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/blame.h"
#include "pure/judge/accept/figures.h"
#include "pure/judge/accept/steps.h"
#include "pure/judge/accept/subjects.h"
#include "pure/report/describe.h"
#include "shared/base/text.h"

/* Repeats disagree if the slowest is under this share of the fastest. */
#define AGREEING_SHARE 0.8

struct problem collapse_problem(const struct figure *figure, const struct subject *subject)
{
    struct problem problem = slow_problem(figure, subject, CAUSE_COLLAPSE, figure->sweep.peak);
    problem.value = figure->sweep.last;
    problem.share = 0;
    problem.basis = "the same sweep at a smaller size";
    return problem;
}

struct description describe_collapse(const struct figure *figure)
{
    const struct sweep_shape *sweep = &figure->sweep;
    const char *unit = figure->row->unit;
    struct description out;
    TEXT_SET(out.text, "%s collapses at large sizes, from %s at %s to %s at %s",
             figure->row->workload, describe_rate(sweep->peak, unit).text,
             format_bytes((uint64_t)sweep->peak_size).text, describe_rate(sweep->last, unit).text,
             format_bytes((uint64_t)sweep->last_size).text);
    return out;
}

/* Any of its nodes may be the cause, so none passes and none is drained. */
static void report_slow_group(struct fleet *fleet, const struct subject *subject)
{
    const struct figure *f = subject->best;
    struct problem problem = slow_problem(f, subject, CAUSE_SLOW, subject->rating.best.rate);
    problem.grade = GRADE_UNTESTED;
    problem.basis = "the fastest comparable groups of nodes";
    for (int i = 0; i < f->row->entry_count; i++) {
        struct node *node = fleet_node(fleet, f->row->entries[i].host);
        if (!node || date_is_before(f->report->when, node->tested[TEST_CLUSTER]))
            continue;
        fleet_problem(
            fleet, node, problem,
            "%s gave %s in a group of %d nodes, %.0f%% slower than the %s "
            "of other such groups. Any of those nodes may be the cause: test them in pairs.",
            figure_label(f).text, describe_rate(f->value, problem.unit).text, f->row->nodes,
            100 * (1 - f->value / problem.expected),
            describe_rate(problem.expected, problem.unit).text);
    }
}

static void report_missed_size(struct fleet *fleet, const struct figure *f)
{
    const struct problem problem = {.grade = GRADE_UNTESTED,
                                    .test = f->conditions.test,
                                    .cause = CAUSE_NOT_RUN,
                                    .report = f->report,
                                    .row = f->row,
                                    .source = f->source,
                                    .date = f->report->when};
    fleet_problem(fleet, f->node, problem,
                  "its sweep of %s lacks %s, at which the other nodes are compared. Repeat it with "
                  "the same sizes as theirs.",
                  f->row->workload, format_bytes((uint64_t)f->sweep.missed_size).text);
}

static void warn_of_disagreement(struct fleet *fleet, const struct subject *subject)
{
    const struct figure *f = subject->best;
    struct problem problem = slow_problem(f, subject, CAUSE_SLOW, f->sweep.fastest_run);
    problem.grade = GRADE_WARNING;
    problem.value = f->sweep.slowest_run;
    problem.basis = "its fastest run in the logs";
    fleet_problem(fleet, f->node, problem,
                  "the logs hold several runs of %s, and they gave from %s to %s. If those are of "
                  "different days or machines, import them apart.",
                  figure_label(f).text, describe_rate(problem.value, problem.unit).text,
                  describe_rate(problem.expected, problem.unit).text);
}

void judge_sweep(struct fleet *fleet, const struct subject *subject)
{
    const struct figure *f = subject->best;
    if (!f->node && falls_short(f->value, subject->rating.best))
        report_slow_group(fleet, subject);
    if (f->node && f->sweep.missed_size && !subject->rating.others && isnan(subject->floor.least))
        report_missed_size(fleet, f);
    if (f->at_largest_size && !f->shows_latency && isfinite(f->sweep.fastest_run) &&
        f->sweep.slowest_run < AGREEING_SHARE * f->sweep.fastest_run)
        warn_of_disagreement(fleet, subject);
    if (!figure_collapses(f))
        return;
    struct problem problem = collapse_problem(f, subject);
    if (f->node && f->sweep.fastest_run >= COLLAPSE_SHARE * f->sweep.peak &&
        f->conditions.size == f->sweep.last_size)
        problem.grade = GRADE_UNTESTED;
    fleet_problem(fleet, f->node, problem, "on %d GPUs, %s. Next: %s.", f->conditions.gpus,
                  describe_collapse(f).text, causes[CAUSE_COLLAPSE].next_step);
}

static bool is_same_kind(struct conditions a, struct conditions b)
{
    b.size = a.size;
    return conditions_compare_but_path(&a, &b) == 0;
}

/* Only logs say anything of the node, and it has the figure's model. */
static bool is_comparable(const struct node *node, const struct figure *f)
{
    return node->logged_gpus && strcmp(node_model(node), f->conditions.model) == 0;
}

/* The figures from `example` to `end` are of one kind of sweep. */
static void judge_kind(struct fleet *fleet, const struct figure *example, const struct figure *end)
{
    const enum test test = example->conditions.test;
    bool *has = allocate((size_t)fleet->node_count, sizeof *has);
    int having = 0, comparable = 0;
    for (const struct figure *f = example; f < end; f++)
        has[f->node - fleet->nodes] = true;
    for (int i = 0; i < fleet->node_count; i++) {
        comparable += is_comparable(&fleet->nodes[i], example);
        having += has[i];
    }
    const struct problem problem = {.grade = GRADE_UNTESTED, .test = test, .cause = CAUSE_NOT_RUN};
    for (int i = 0; 2 * having > comparable && i < fleet->node_count; i++) {
        struct node *node = &fleet->nodes[i];
        /* judge_coverage speaks of a node that lacks the whole test. */
        if (!has[i] && is_comparable(node, example) &&
            !problems_have(&node->problems, GRADE_FAIL) &&
            node->logged & node->required & TEST_BIT(test))
            fleet_problem(fleet, node, problem,
                          "the logs hold no finished run of %s on %d GPUs with this node, as they "
                          "do for most others.",
                          example->conditions.workload, example->conditions.gpus);
    }
    free(has);
}

void judge_missing_sweeps(struct fleet *fleet)
{
    const struct figure *last = fleet->figures + fleet->figure_count;
    for (const struct figure *first = fleet->figures, *end = first; first < last; first = end) {
        bool imported = false;
        for (; end < last && is_same_kind(first->conditions, end->conditions); end++)
            imported |= end->row->imported;
        if (first->node && imported)
            judge_kind(fleet, first, end);
    }
}

/* One kind of sweep may have too few pairs to show how often the fabric spoils one. */
double measure_logged_trouble(const struct fleet *fleet, struct subjects all)
{
    struct pair_list pairs = {0};
    for (const struct subject *s = all.items; s < all.items + all.count; s++)
        for (const struct figure *f = s->first; f < s->end; f++)
            if (f->row->imported && f->at_largest_size && f->partner && f->node < f->partner)
                pair_list_add(&pairs, (struct pair){.ends = {(int)(f->node - fleet->nodes),
                                                             (int)(f->partner - fleet->nodes)},
                                                    .bad = falls_short(f->value, s->rating.usual) ||
                                                           figure_collapses(f)});
    for (const struct failed_result *r = fleet->failures;
         r < fleet->failures + fleet->failure_count; r++)
        if (r->row->imported)
            add_unfinished_pair(fleet, *r, &pairs);
    const double share = pairs_unexplained_share(pairs.items, pairs.count, fleet->node_count);
    free(pairs.items);
    return share;
}
