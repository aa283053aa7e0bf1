/* Figures against those of comparable devices, and against floors. */
#include <math.h>
#include <stdlib.h>

#include "pure/judge/accept/figures.h"
#include "pure/judge/accept/floors.h"
#include "pure/judge/accept/outliers.h"
#include "pure/judge/accept/steps.h"
#include "pure/report/describe.h"
#include "shared/base/text.h"

/* One device, one node or the cluster, with all its figures under the same conditions. */
struct subject {
    const struct figure *first, *end;
    const struct figure *best; /* the one that it is judged by */
    struct expectation others;
    struct floor floor;
    bool level_with_others; /* its floor is built in, and no other node does clearly better */
};

/* The subjects that can be compared with each other, in order of node. */
struct comparables {
    struct subject *subjects;
    int count;
};

/* A disturbance only ever slows, so the better of the latest run's last two figures counts. In
 * pairs the best of all counts, since one good partner is enough to clear a node. */
static const struct figure *best_figure(const struct figure *first, const struct figure *end)
{
    const struct figure *best = end - 1;
    if (first->partner)
        best = first;
    else if (best > first && figures_share_run(best - 1, best))
        best--;
    for (const struct figure *f = best; f < end; f++)
        if (f->value > best->value)
            best = f;
    return best;
}

static struct subject take_subject(const struct figure *first, const struct figure *end_of_all)
{
    const struct figure *end = first;
    while (end < end_of_all && figures_share_subject(end, first))
        end++;
    return (struct subject){.first = first, .end = end, .best = best_figure(first, end)};
}

static bool is_outlier(const struct subject *subject)
{
    return subject->best->value < subject->others.limit;
}

static bool misses_floor(const struct subject *subject)
{
    return subject->best->value < subject->floor.least;
}

static int by_node(const void *node, const void *subject)
{
    const struct node *other = ((const struct subject *)subject)->best->node;
    return ((const struct node *)node > other) - ((const struct node *)node < other);
}

/* True if the node was measured, and gives no reason to think that it slowed its pairs. */
static bool is_good_partner(const struct node *node, struct comparables all)
{
    const struct subject *partner =
        bsearch(node, all.subjects, (size_t)all.count, sizeof *all.subjects, by_node);
    if (!partner || is_outlier(partner))
        return false;
    return !misses_floor(partner) || partner->level_with_others;
}

/* True if it was slow twice where no other device can have been the cause. A steady figure has
 * several rounds that agree, so it counts twice. */
static bool is_reproduced(const struct subject *subject, struct comparables all)
{
    int times = 0;
    for (const struct figure *f = subject->first; f < subject->end; f++) {
        if (f->partner)
            times += is_good_partner(f->partner, all);
        else if (f->value < fmax(subject->others.limit, subject->floor.least))
            times += f->steady ? 2 : 1;
    }
    return times >= 2;
}

/* A sentence on what in the GPU's state may explain a low figure, or nothing. */
static void explain(const struct figure *figure, char *out, size_t size)
{
    const cJSON *facts = figure->device ? figure->device->facts : NULL;
    const cJSON *link = json_member(facts, "pcie");
    const bool copies = figure->conditions.test == TEST_H2D || figure->conditions.test == TEST_D2H;
    if (harmful_throttle(figure))
        text_format(out, size, " Its clocks were held down (%s).", harmful_throttle(figure));
    else if (copies && json_int(link, "width"))
        text_format(out, size, " Its PCIe link ran at generation %d x%d, and can do %d x%d.",
                    json_int(link, "generation"), json_int(link, "width"),
                    json_int(link, "max_generation"), json_int(link, "max_width"));
    else if (power_is_lowered(figure->device))
        text_format(out, size, " Its power limit is %d W, and the default is %d W.",
                    json_int(facts, "power_limit_watts"),
                    json_int(facts, "default_power_limit_watts"));
}

/* What the problems of a low figure have in common. */
struct low_figure {
    struct problem problem;
    bool reproduced;
    char remarks[256];
};

/* True if that fails the node. */
static bool report_missed_floor(struct fleet *fleet, const struct subject *subject,
                                struct low_figure low)
{
    const struct figure *f = subject->best;
    struct problem problem = low.problem;
    problem.cause = CAUSE_BELOW_FLOOR;
    problem.expected = subject->floor.least;
    if (subject->level_with_others) {
        problem.grade = GRADE_UNTESTED;
        TEXT_SET(low.remarks, " No node stands out, so look at what they share: settings, "
                              "firmware, switches. If it is by design, set a floor in the "
                              "criteria.");
    }
    fleet_problem(fleet, f->node, problem, "%s gave %s; expected at least %s, by %s.%s",
                  f->row->label, describe_rate(f->value, problem.unit).text,
                  describe_rate(problem.expected, problem.unit).text, subject->floor.basis,
                  low.remarks);
    return problem.grade == GRADE_FAIL && !criteria_tolerate(fleet->criteria, problem.cause);
}

static const char *subject_noun(const struct figure *figure)
{
    if (!figure->device)
        return "node";
    return figure->node->on_gpu ? "GPU" : "rank";
}

static void report_outlier(struct fleet *fleet, const struct subject *subject,
                           struct low_figure low, int others)
{
    const struct figure *f = subject->best;
    const double shortfall = 1 - f->value / subject->others.median;
    struct problem problem = low.problem;
    problem.cause = CAUSE_SLOW;
    problem.expected = subject->others.median;
    if (shortfall < criteria_outlier_margin(fleet->criteria) + power_allowance(f)) {
        problem.grade = GRADE_WARNING;
        TEXT_ADD(low.remarks, " It ran at its default power limit, which is no fault.");
    } else if (!f->node->on_gpu && !json_member(fleet->criteria, "outlier_percent")) {
        problem.grade = GRADE_WARNING;
        TEXT_ADD(low.remarks, " On the CPU, other processes may be the cause.");
    } else if (!low.reproduced && !f->partner) {
        problem.grade = GRADE_UNTESTED;
        TEXT_ADD(low.remarks, " It was measured only once: measure it again.");
    }
    char compared_with[96];
    if (others == 1)
        TEXT_SET(compared_with, "the only comparable %s, which gave", subject_noun(f));
    else
        TEXT_SET(compared_with, "the %d comparable %ss, whose median is", others, subject_noun(f));
    fleet_problem(fleet, f->node, problem, "%s gave %s, %.0f%% slower than %s %s.%s", f->row->label,
                  describe_rate(f->value, problem.unit).text, 100 * shortfall, compared_with,
                  describe_rate(problem.expected, problem.unit).text, low.remarks);
}

static void judge_subject(struct fleet *fleet, const struct subject *subject,
                          struct comparables all)
{
    if (!is_outlier(subject) && !misses_floor(subject))
        return;
    const struct figure *f = subject->best;
    struct low_figure low = {.problem = {.grade = GRADE_FAIL,
                                         .test = f->conditions.test,
                                         .device = f->device,
                                         .unit = tests[f->conditions.test].unit,
                                         .value = f->value},
                             .reproduced = is_reproduced(subject, all)};
    explain(f, low.remarks, sizeof low.remarks);
    if (f->partner && !low.reproduced) {
        low.problem.grade = GRADE_UNTESTED;
        TEXT_ADD(low.remarks, " Its partners may be the cause: pair it with nodes that passed.");
    }
    if (misses_floor(subject) && report_missed_floor(fleet, subject, low))
        return;
    if (f->node && is_outlier(subject))
        report_outlier(fleet, subject, low, all.count - 1);
}

static void summarise(struct fleet *fleet, struct comparables all, double median)
{
    const struct conditions *conditions = &all.subjects->best->conditions;
    double lowest = INFINITY, highest = 0, floor = NAN;
    for (const struct subject *s = all.subjects; s < all.subjects + all.count; s++) {
        lowest = fmin(lowest, s->best->value);
        highest = fmax(highest, s->best->value);
        floor = fmax(floor, s->floor.least);
    }
    cJSON *out = json_add_object(fleet->summaries, NULL);
    json_add_text(out, "test", test_names[conditions->test]);
    json_add_text(out, "label", all.subjects->best->row->label);
    json_add_text(out, "model", conditions->model);
    json_add_text(out, "dtype", conditions->dtype);
    json_add_count(out, "size", (long long)fmin(conditions->size, 0x1p53));
    if (conditions->gpus)
        json_add_count(out, "gpus", conditions->gpus);
    json_add_text(out, "unit", tests[conditions->test].unit);
    json_add_count(out, "count", all.count);
    json_add_figure(out, "lowest", lowest);
    json_add_figure(out, "median", median);
    json_add_figure(out, "highest", highest);
    json_add_figure(out, "floor", floor);
}

/* A built-in floor that a whole fleet misses points to its design or settings, which draining does
 * not cure. */
static void mark_level_subjects(const struct fleet *fleet, struct comparables all)
{
    const struct node *first = all.subjects->best->node;
    const bool on_one_node = first && first == all.subjects[all.count - 1].best->node;
    if (on_one_node)
        return;
    double highest = 0;
    for (int i = 0; i < all.count; i++)
        highest = fmax(highest, all.subjects[i].best->value);
    const double near_highest = (1 - criteria_outlier_margin(fleet->criteria)) * highest;
    for (struct subject *s = all.subjects; s < all.subjects + all.count; s++)
        if (!s->floor.rule)
            s->level_with_others = highest < s->floor.least || s->best->value >= near_highest;
}

/* True if any of them has one. */
static bool find_floors(struct fleet *fleet, struct comparables all)
{
    const struct figure *any = all.subjects->best;
    const char *model = any->conditions.model;
    bool found = false;
    for (struct subject *s = all.subjects; s < all.subjects + all.count; s++) {
        s->floor = floor_for(fleet, s->best);
        if (!isnan(s->floor.least))
            found = true;
        else if (s->floor.basis[0] && s->best->at_largest_size)
            fleet_note(fleet, "The built-in floor for %s on %s was not applied: %s.",
                       test_names[any->conditions.test], model, s->floor.basis);
    }
    if (any->node && any->node->on_gpu && !model_has_floors(model))
        fleet_note(fleet, "The built-in table has no floors for %s.", model);
    return found;
}

/* True if there was anything to hold the figures against. */
static bool judge_comparables(struct fleet *fleet, struct comparables all, int comparisons)
{
    double *values = allocate((size_t)all.count, sizeof *values);
    for (int i = 0; i < all.count; i++)
        values[i] = all.subjects[i].best->value;
    const struct population population =
        population_make(values, all.count, criteria_outlier_margin(fleet->criteria), comparisons);
    for (int i = 0; i < all.count; i++)
        all.subjects[i].others = population_expects(&population, i);
    const bool has_floor = find_floors(fleet, all);
    mark_level_subjects(fleet, all);
    for (int i = 0; i < all.count; i++)
        judge_subject(fleet, &all.subjects[i], all);
    summarise(fleet, all, population.of_all.median);
    free(values);
    /* The two nodes of a single pair have the same figure. */
    const int subjects_per_figure = all.subjects->best->partner ? 2 : 1;
    return has_floor || all.count > subjects_per_figure;
}

void judge_speed(struct fleet *fleet)
{
    struct subject *subjects = allocate((size_t)fleet->figure_count, sizeof *subjects);
    int count = 0;
    for (int done = 0; done < fleet->figure_count; count++) {
        subjects[count] = take_subject(fleet->figures + done, fleet->figures + fleet->figure_count);
        done = (int)(subjects[count].end - fleet->figures);
    }

    unsigned taken = 0, judged = 0;
    for (int first = 0, end = 0; first < count; first = end) {
        const struct conditions *conditions = &subjects[first].best->conditions;
        while (end < count && conditions_compare(&subjects[end].best->conditions, conditions) == 0)
            end++;
        taken |= TEST_BIT(conditions->test);
        if (judge_comparables(fleet, (struct comparables){subjects + first, end - first}, count))
            judged |= TEST_BIT(conditions->test);
    }
    if (taken & ~judged)
        fleet_note(fleet,
                   "Checked for right results but not for speed, since there is no floor and "
                   "nothing to compare with: %s.",
                   tests_list(taken & ~judged).text);
    free(subjects);
}
