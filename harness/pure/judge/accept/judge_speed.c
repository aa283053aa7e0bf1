/* Figures against those of like devices, and against floors. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/floors.h"
#include "pure/judge/accept/judge.h"
#include "pure/judge/accept/outliers.h"
#include "shared/base/text.h"

/* All figures of one kind for one device, node or the cluster. */
struct subject {
    const struct figure *first, *end;
    const struct figure *best; /* the one that it is judged by */
    struct standard standard;
    struct floor floor;
    bool misses_with_all; /* a built-in floor, and no node does clearly better */
};

double outlier_margin(const struct fleet *fleet)
{
    const double percent = json_number(fleet->criteria, "outlier_percent");
    return (isnan(percent) ? DEFAULT_OUTLIER_PERCENT : percent) / 100;
}

static bool share_a_run(const struct figure *a, const struct figure *b)
{
    return json_is(json_member(a->report, "run"), "when",
                   json_text(json_member(b->report, "run"), "when"));
}

/* A disturbance only ever slows, so of the latest run's last two the better counts. In pairs, the
 * best of all: one good partner is enough to clear a node. */
static struct subject take_subject(const struct figure *first, const struct figure *end)
{
    struct subject subject = {first, first};
    while (subject.end < end && subject.end->node == first->node &&
           subject.end->device == first->device &&
           kind_compare(&subject.end->kind, &first->kind) == 0)
        subject.end++;
    const struct figure *last = subject.end - 1;
    subject.best = first->partner                                ? first
                   : last > first && share_a_run(last - 1, last) ? last - 1
                                                                 : last;
    for (const struct figure *f = subject.best; f < subject.end; f++)
        subject.best = f->value > subject.best->value ? f : subject.best;
    return subject;
}

static bool is_low(const struct subject *subject)
{
    return subject->best->value < subject->standard.limit ||
           subject->best->value < subject->floor.least;
}

static bool stands_out(const struct subject *subject)
{
    return subject->best->value < subject->standard.limit ||
           (is_low(subject) && !subject->misses_with_all);
}

static int by_node(const void *node, const void *subject)
{
    const struct node *other = ((const struct subject *)subject)->best->node;
    return ((const struct node *)node > other) - ((const struct node *)node < other);
}

/* How often the shortfall was seen where it could be nobody else's. */
static int sightings(const struct subject *subject, const struct subject *all, int count)
{
    int seen = 0;
    for (const struct figure *f = subject->first; f < subject->end; f++) {
        const struct subject *partner =
            f->partner ? bsearch(f->partner, all, (size_t)count, sizeof *all, by_node) : NULL;
        if (f->partner ? partner && !stands_out(partner)
                       : f->value < fmax(subject->standard.limit, subject->floor.least))
            seen += f->steady && !f->partner ? 2 : 1;
    }
    return seen;
}

static void explain(const struct figure *figure, char *out, size_t size)
{
    const cJSON *facts = figure->device ? figure->device->facts : NULL;
    const cJSON *link = json_member(facts, "pcie");
    const bool copies = figure->kind.test == TEST_H2D || figure->kind.test == TEST_D2H;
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

static void judge_subject(struct fleet *fleet, const struct subject *subject,
                          const struct subject *all, int count)
{
    const struct figure *f = subject->best;
    const char *unit = tests[f->kind.test].unit, *label = json_text(f->result, "label");
    const int seen = sightings(subject, all, count);
    struct problem problem = {GRADE_FAIL, f->kind.test, "below-floor",       f->device,
                              unit,       f->value,     subject->floor.least};
    char why[256] = "";
    explain(f, why, sizeof why);
    if (f->partner && seen < 2) {
        problem.grade = GRADE_UNTESTED;
        TEXT_ADD(why, " Its partners may be the cause: pair it with nodes that passed.");
    }
    if (f->value < subject->floor.least) {
        struct problem missed = problem;
        missed.grade = subject->misses_with_all ? GRADE_UNTESTED : problem.grade;
        fleet_problem(fleet, f->node, missed, "%s gave %.6g %s; expected at least %.6g, by %s.%s",
                      label, f->value, unit, subject->floor.least, subject->floor.basis,
                      subject->misses_with_all
                          ? " No node stands out, so look at what they share: settings, firmware, "
                            "switches. If it is by design, set a floor in the criteria."
                          : why);
        if (missed.grade == GRADE_FAIL && !criteria_tolerate(fleet->criteria, problem.cause))
            return;
    }
    const struct standard standard = subject->standard;
    if (!f->node || !(f->value < standard.limit))
        return;
    const double shortfall = 1 - f->value / standard.median;
    problem.cause = "slow";
    problem.expected = standard.median;
    if (shortfall < outlier_margin(fleet) + power_allowance(f)) {
        problem.grade = GRADE_WARNING;
        TEXT_ADD(why, " It ran at its default power limit, which is no fault.");
    } else if (!f->node->on_gpu && !json_member(fleet->criteria, "outlier_percent")) {
        problem.grade = GRADE_WARNING;
        TEXT_ADD(why, " On the CPU, other processes may be the cause.");
    } else if (seen < 2 && !f->partner) {
        problem.grade = GRADE_UNTESTED;
        TEXT_ADD(why, " It was measured only once: measure it again.");
    }
    fleet_problem(
        fleet, f->node, problem,
        "%s gave %.6g %s, %.0f%% below the median of %.6g for the %d other%s of its kind.%s", label,
        f->value, unit, 100 * shortfall, standard.median, count - 1, text_plural(count - 1), why);
}

static void summarise(struct fleet *fleet, const struct subject *subjects,
                      const struct crowd *crowd)
{
    const struct figure *any = subjects->best;
    double low = INFINITY, high = 0, least = NAN;
    for (int i = 0; i < crowd->count; i++) {
        low = fmin(low, crowd->values[i]);
        high = fmax(high, crowd->values[i]);
        least = fmax(least, subjects[i].floor.least);
    }
    cJSON *out = json_add_object(fleet->summaries, NULL);
    json_add_text(out, "test", test_names[any->kind.test]);
    json_add_text(out, "label", json_text(any->result, "label"));
    json_add_text(out, "model", any->kind.model);
    json_add_text(out, "dtype", any->kind.dtype);
    json_add_count(out, "size", (long long)fmin(any->kind.size, 0x1p53));
    if (any->kind.gpus)
        json_add_count(out, "gpus", any->kind.gpus);
    json_add_text(out, "unit", tests[any->kind.test].unit);
    json_add_count(out, "count", crowd->count);
    json_add_figure(out, "lowest", low);
    json_add_figure(out, "median", crowd->median);
    json_add_figure(out, "highest", high);
    json_add_figure(out, "floor", least);
}

/* A built-in floor that a whole fleet misses points to its design or settings, which draining does
 * not cure. */
static void find_common_misses(const struct fleet *fleet, struct subject *subjects, int count)
{
    double highest = 0;
    for (int i = 0; i < count; i++)
        highest = fmax(highest, subjects[i].best->value);
    const struct node *first = subjects->best->node;
    const bool several = !first || first != subjects[count - 1].best->node;
    for (struct subject *s = subjects; s < subjects + count; s++)
        s->misses_with_all =
            several && !s->floor.rule &&
            (highest < s->floor.least || s->best->value >= (1 - outlier_margin(fleet)) * highest);
}

/* Returns whether there was anything to hold the figures against. */
static bool judge_kind(struct fleet *fleet, struct subject *subjects, int count, int comparisons)
{
    double *values = allocate((size_t)count, sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = subjects[i].best->value;
    const struct crowd crowd = crowd_make(values, count, outlier_margin(fleet), comparisons);
    const struct kind *kind = &subjects->best->kind;
    /* Two nodes make one pair, and so one figure. */
    bool judged = count > (subjects->best->partner ? 2 : 1);
    for (int i = 0; i < count; i++) {
        subjects[i].standard = crowd_standard(&crowd, i);
        subjects[i].floor = floor_for(fleet, subjects[i].best);
        const struct floor *floor = &subjects[i].floor;
        judged |= !isnan(floor->least);
        if (isnan(floor->least) && floor->basis[0] && subjects[i].best->largest)
            fleet_note(fleet, "The built-in floor for %s on %s was not applied: %s.",
                       test_names[kind->test], kind->model, floor->basis);
    }
    find_common_misses(fleet, subjects, count);
    for (int i = 0; i < count; i++)
        if (is_low(&subjects[i]))
            judge_subject(fleet, &subjects[i], subjects, count);
    summarise(fleet, subjects, &crowd);
    if (!model_has_floors(kind->model) && subjects->best->node && subjects->best->node->on_gpu)
        fleet_note(fleet, "The built-in table has no floors for %s.", kind->model);
    free(values);
    return judged;
}

/* A floor that the site wrote down for a node must have been tried on it. */
static void check_rules(struct fleet *fleet)
{
    const cJSON *rule = NULL;
    bool *tried = allocate((size_t)fleet->node_count, sizeof *tried);
    int position = 0;
    cJSON_ArrayForEach (rule, json_member(fleet->criteria, "floors")) {
        const enum test test = text_index(test_names, json_text(rule, "test"));
        bool used = false;
        memset(tried, 0, (size_t)fleet->node_count * sizeof *tried);
        for (const struct figure *f = fleet->figures; f < fleet->figures + fleet->figure_count;
             f++) {
            if (f->kind.test != test || !rule_matches(rule, f))
                continue;
            used = true;
            if (f->node)
                tried[f->node - fleet->nodes] = true;
        }
        for (struct node *node = fleet->nodes; node < fleet->nodes + fleet->node_count; node++) {
            if (tried[node - fleet->nodes] || !node->largest[test] || !rule_covers(rule, node))
                continue;
            /* Another rule may be the one for this size. */
            const cJSON *other = NULL;
            bool served = false;
            for (const struct figure *f = fleet->figures;
                 !served && f < fleet->figures + fleet->figure_count; f++)
                if (f->node == node && f->kind.test == test)
                    cJSON_ArrayForEach (other, json_member(fleet->criteria, "floors"))
                        served |= rule_matches(other, f);
            if (!served)
                fleet_problem(fleet, node, (struct problem){GRADE_UNTESTED, test, "not-run"},
                              "%s was not measured at the size or type that floors[%d] of the "
                              "criteria is for: give the same --size and --shape.",
                              test_names[test], position);
        }
        if (!used)
            fleet_note(
                fleet,
                "floors[%d] of the criteria (%s) was not applied: no figure is of that kind.",
                position, test_names[test]);
        position++;
    }
    free(tried);
}

void judge_speed(struct fleet *fleet)
{
    struct subject *subjects = allocate((size_t)fleet->figure_count, sizeof *subjects);
    int count = 0;
    for (int done = 0; done < fleet->figure_count;
         done = (int)(subjects[count++].end - fleet->figures))
        subjects[count] = take_subject(fleet->figures + done, fleet->figures + fleet->figure_count);

    unsigned taken = 0, judged = 0;
    for (int first = 0, end = 0; first < count; first = end) {
        const struct kind *kind = &subjects[first].best->kind;
        while (end < count && kind_compare(&subjects[end].best->kind, kind) == 0)
            end++;
        taken |= TEST_BIT(kind->test);
        if (judge_kind(fleet, subjects + first, end - first, count))
            judged |= TEST_BIT(kind->test);
    }
    char names[256] = "";
    for (int test = 0; test < TEST_COUNT; test++)
        if (taken & ~judged & TEST_BIT(test))
            TEXT_ADD(names, "%s%s", *names ? ", " : "", test_names[test]);
    if (*names)
        fleet_note(
            fleet,
            "Checked for right results but not for speed, with no floor and nothing alike to "
            "compare with: %s.",
            names);
    free(subjects);
    check_rules(fleet);
}
