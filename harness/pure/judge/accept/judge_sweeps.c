/* What only imported sweeps show: a rate that collapses at large sizes, and one group of several
 * nodes that is slower than the other groups. Pairs are in judge_pairs.c. */
#include <math.h>

#include "pure/judge/accept/figures.h"
#include "pure/judge/accept/subjects.h"
#include "pure/report/describe.h"
#include "shared/base/text.h"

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

void judge_sweep(struct fleet *fleet, const struct subject *subject)
{
    const struct figure *f = subject->best;
    if (!f->node && falls_short(f->value, subject->rating.best))
        report_slow_group(fleet, subject);
    if (f->node && f->sweep.missed_size && !subject->rating.others && isnan(subject->floor.least))
        report_missed_size(fleet, f);
    if (!figure_collapses(f))
        return;
    struct problem problem = collapse_problem(f, subject);
    if (f->node && !f->steady)
        problem.grade = GRADE_UNTESTED;
    fleet_problem(fleet, f->node, problem, "on %d GPUs, %s. Next: %s.", f->conditions.gpus,
                  describe_collapse(f).text, causes[CAUSE_COLLAPSE].next_step);
}
