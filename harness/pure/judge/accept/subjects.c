#include "pure/judge/accept/subjects.h"

#include <math.h>
#include <stdlib.h>

#include "pure/judge/accept/figures.h"
#include "pure/judge/accept/host.h"
#include "shared/base/statistics.h"

static struct subject take_subject(struct figure *first, const struct figure *end_of_all)
{
    struct subject subject = {.first = first, .end = first};
    while (subject.end < end_of_all && figures_share_subject(subject.end, first))
        subject.end++;
    const struct figure *last = subject.best = subject.end - 1;
    for (const struct figure *f = first; f < last; f++)
        if (figures_share_run(f, last) && f->value > subject.best->value)
            subject.best = f;
    return subject;
}

struct subjects subjects_take_alike(struct subjects *rest,
                                    int (*compare)(const struct conditions *,
                                                   const struct conditions *))
{
    struct subjects like = {rest->items, 1};
    while (like.count < rest->count &&
           compare(&like.items[like.count].best->conditions, &like.items->best->conditions) == 0)
        like.count++;
    rest->items += like.count;
    rest->count -= like.count;
    return like;
}

/* A node that has taken the test since then, on another path, is judged by that. `like` are the
 * subjects that differ from this one only in their path. A NUMA node has no such figures left. */
static bool is_superseded(const struct subject *subject, struct subjects like)
{
    const struct figure *own = subject->best;
    const char *latest = NULL;
    if (own->node)
        latest = (own->device ? own->device->tested : own->node->tested)[own->conditions.test];
    if (own->node && !date_is_before(own->report->when, latest))
        return false;
    for (const struct subject *other = like.items; other < like.items + like.count; other++)
        if (other->best->node == own->node && other->best->device == own->device &&
            other->best->hosts == own->hosts && !own->numa_node &&
            date_is_before(own->report->when, other->best->report->when))
            return true;
    return false;
}

static struct subjects gather(struct fleet *fleet)
{
    const struct figure *end = fleet->figures + fleet->figure_count;
    struct subjects all = {0}, current = {0};
    for (struct figure *next = fleet->figures; next < end; next = all.items[all.count++].end) {
        all.items = grow_array(all.items, all.count, sizeof *all.items);
        all.items[all.count] = take_subject(next, end);
    }
    current.items = allocate((size_t)all.count, sizeof *current.items);
    for (struct subjects rest = all; rest.count;) {
        const struct subjects like = subjects_take_alike(&rest, conditions_compare_but_path);
        const bool one_path = conditions_compare(&like.items[like.count - 1].best->conditions,
                                                 &like.items->best->conditions) == 0;
        for (int i = 0; i < like.count; i++)
            if (one_path || !is_superseded(&like.items[i], like))
                current.items[current.count++] = like.items[i];
    }
    free(all.items);
    return current;
}

static int by_value(const void *first, const void *second)
{
    return ORDER((*(const struct figure *const *)first)->value,
                 (*(const struct figure *const *)second)->value);
}

/* The lower median of a node's pairs in its latest run. Its best pair may hide the rest. */
static const struct figure *median_pair(const struct subject *subject)
{
    const struct figure **own =
        allocate((size_t)(subject->end - subject->first), sizeof(struct figure *));
    size_t count = 0;
    for (const struct figure *f = subject->first; f < subject->end; f++)
        if (figures_share_run(f, subject->best))
            own[count++] = f;
    qsort(own, count, sizeof(struct figure *), by_value);
    const struct figure *middle = own[(count - 1) / 2];
    free(own);
    return middle;
}

/* The figure to show for the subject. */
static const struct figure *typical_figure(const struct subject *subject)
{
    return subject->best->partner ? median_pair(subject) : subject->best;
}

static void summarise(struct fleet *fleet, struct subjects like)
{
    const struct conditions *conditions = &like.items->best->conditions;
    double *levels = allocate((size_t)like.count, sizeof *levels);
    double lowest = INFINITY, highest = 0, floor = NAN;
    for (int i = 0; i < like.count; i++) {
        const double value = typical_figure(&like.items[i])->value;
        levels[i] = log(value);
        lowest = fmin(lowest, value);
        highest = fmax(highest, value);
        floor = fmax(floor, like.items[i].floor.least);
    }
    cJSON *out = json_add_object(fleet->summaries, NULL);
    json_add_text(out, "test", test_names[conditions->test]);
    json_add_text(out, "label", figure_label(like.items->best).text);
    json_add_text(out, "workload", conditions->workload);
    json_add_text(out, "model", conditions->model);
    json_add_text(out, "dtype", conditions->dtype);
    json_add_count(out, "size", (long long)fmin(conditions->size, 0x1p53));
    if (conditions->gpus)
        json_add_count(out, "gpus", conditions->gpus);
    if (tests[conditions->test].scope == SCOPE_CLUSTER)
        json_add_count(out, "nodes", like.items->best->row->nodes);
    if (like.items->best->numa_node)
        json_add_count(out, "threads", conditions->cpu_threads);
    if (like.items->best->row->imported)
        cJSON_AddTrueToObject(out, "imported");
    if (*conditions->path)
        json_add_text(out, "path", conditions->path);
    json_add_text(out, "unit", tests[conditions->test].unit);
    json_add_count(out, "count", like.count);
    json_add_figure(out, "lowest", lowest);
    json_add_figure(out, "median", exp(median(levels, like.count)));
    json_add_figure(out, "highest", highest);
    json_add_figure(out, "floor", floor);
    free(levels);
}

static void find_floor(struct fleet *fleet, struct subject *subject)
{
    const struct figure *f = subject->best;
    subject->floor = floor_for(fleet, f);
    if (isnan(subject->floor.least) && subject->floor.basis[0] && f->at_largest_size)
        fleet_note(fleet, "The built-in floor for %s on %s was not applied: %s.",
                   test_names[f->conditions.test], f->conditions.model, subject->floor.basis);
}

static void keep_score(const struct subject *subject, int kind)
{
    struct node *node = subject->best->node;
    if (!node || !subject->best->at_largest_size)
        return;
    const struct score score = {.figure = typical_figure(subject),
                                .kind = kind,
                                .usual = subject->rating.usual.rate,
                                .floor = subject->floor.least};
    struct score *last = node->score_count ? &node->scores[node->score_count - 1] : NULL;
    if (!last || last->kind != kind) {
        node->scores = grow_array(node->scores, node->score_count, sizeof score);
        node->scores[node->score_count++] = score;
    } else if (score.figure->value < last->figure->value) {
        *last = score;
    }
}

/* The subjects have the same conditions. */
static void rate_alike(struct fleet *fleet, struct subjects like)
{
    struct rated_part *parts = allocate((size_t)like.count, sizeof *parts);
    for (int i = 0; i < like.count; i++) {
        const struct figure *f = like.items[i].best;
        parts[i] = (struct rated_part){.value = f->value,
                                       .owner = f->node ? (int)(f->node - fleet->nodes) : 0};
    }
    slow_compare(parts, like.count, criteria_outlier_margin(fleet->criteria));
    const int kind = cJSON_GetArraySize(fleet->summaries);
    for (int i = 0; i < like.count; i++) {
        const struct standard none = {.rate = NAN};
        like.items[i].rating = parts[i];
        if (like.items[i].best->shows_latency)
            like.items[i].rating = (struct rated_part){.usual = none, .best = none};
        find_floor(fleet, &like.items[i]);
        keep_score(&like.items[i], kind);
    }
    summarise(fleet, like);
    free(parts);
}

/* The two ends of a single pair have the same figure. */
static bool is_compared(const struct subject *subject)
{
    return !isnan(subject->floor.least) ||
           subject->rating.others > (subject->best->partner || subject->best->group ? 1 : 0);
}

static void mark_uncompared(struct fleet *fleet, struct subjects all)
{
    unsigned of_cluster = 0, of_any = 0;
    for (const struct subject *s = all.items; s < all.items + all.count; s++) {
        const struct figure *f = s->best;
        if (f->shows_latency && !is_compared(s))
            fleet_note(fleet, "Some logs end at sizes so small that they show latency, which is "
                              "not compared between nodes. Sweep up to 1 GiB or more.");
        if (f->at_largest_size && !is_compared(s))
            *(f->node ? &f->node->uncompared : &of_cluster) |= TEST_BIT(f->conditions.test);
    }
    for (struct node *node = fleet->nodes; node < fleet->nodes + fleet->node_count; node++) {
        node->uncompared |= of_cluster & node->measured;
        if (!node->best_value[TEST_PAIRS] && !(node->logged & TEST_BIT(TEST_PAIRS)))
            node->uncompared |= node->measured & TEST_BIT(TEST_PAIRS);
        of_any |= node->uncompared;
    }
    if (of_any)
        fleet_note(fleet,
                   "Speed was not judged, since there is no floor and nothing to compare with: %s.",
                   tests_list(of_any).text);
}

struct subjects subjects_rate(struct fleet *fleet)
{
    const struct subjects all = gather(fleet);
    for (struct subjects rest = all; rest.count;)
        rate_alike(fleet, subjects_take_alike(&rest, conditions_compare));
    mark_uncompared(fleet, all);
    return all;
}

struct problem slow_problem(const struct figure *figure, const struct subject *subject,
                            enum cause cause, double expected)
{
    const bool by_criteria = cause == CAUSE_BELOW_FLOOR && subject->floor.rule;
    return (struct problem){
        .grade = GRADE_FAIL,
        .test = figure->conditions.test,
        .cause = cause,
        .device = figure->device,
        .numa_node = figure->numa_node,
        .next_step = figure->numa_node ? MEMORY_NEXT_STEP : NULL,
        .unit = tests[figure->conditions.test].unit,
        .value = figure->value,
        .expected = expected,
        .basis = cause == CAUSE_BELOW_FLOOR ? subject->floor.basis : "comparable parts",
        .report = figure->report,
        .row = figure->row,
        .source = figure->source,
        .date = figure->report->when,
        .is_latest = true,
        .proof = by_criteria ? PROOF_BY_CRITERIA : PROOF_COMPARISON,
        .share = figure->value / fmax(subject->rating.best.rate, figure->value)};
}

bool slowness_is_excused(const struct fleet *fleet, const struct node *node)
{
    return !node->on_gpu && !json_member(fleet->criteria, "outlier_percent");
}
