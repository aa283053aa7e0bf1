/* Figures from imported logs. A log holds a sweep: one collective on some hosts, over many sizes.
 * Small sizes are noisy, so each sweep is judged at a large one. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include "pure/judge/accept/figures.h"
#include "pure/judge/accept/floors.h"
#include "pure/report/sweeps.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"
#include "shared/base/units.h"

/* Below this, a collective's time is mostly latency, which differs between sound nodes. */
#define LEAST_JUDGED_BYTES (4.0 * MIB)
/* Up to this, a sound sweep may dip where NCCL changes its algorithm. */
#define LEAST_COLLAPSE_BYTES (128.0 * MIB)

/* One size of one sweep, in place or out of place. */
struct point {
    uint64_t hosts; /* the same for the same set of hosts */
    const struct row *row;
    const struct view_group *group; /* NULL if the result has no groups */
    double value;                   /* the median of its repeats, or the newest if that is lower */
    double slowest, fastest;
    int repeats;
};

/* Points by hosts, then by size, then by value. */
struct points {
    struct point *first, *end;
};

struct description figure_label(const struct figure *figure)
{
    const struct row *row = figure->row;
    struct description out;
    if (row->imported)
        TEXT_SET(out.text, "%s %s %s on %d GPUs", row->workload, row->dtype,
                 format_bytes((uint64_t)figure->conditions.size).text, row->ranks);
    else
        TEXT_SET(out.text, "%s", row->label);
    return out;
}

static uint64_t with_host(uint64_t hosts, const struct fleet *fleet, const char *host)
{
    const struct node *node = fleet_node(fleet, host);
    return hosts * UINT64_C(0x100000001b3) + (node ? (uint64_t)(node - fleet->nodes) + 1 : 0);
}

static struct point point_of(const struct fleet *fleet, const struct row *row,
                             const struct view_group *group)
{
    struct point point = {.row = row,
                          .group = group,
                          .value = group ? group->value : row->value,
                          .repeats = group ? group->sample_count : row->sample_count};
    const double *samples = group ? group->samples : row->samples;
    if (point.repeats)
        point.value = fmin(point.value, samples[point.repeats - 1]);
    point.slowest = point.value;
    for (int i = 0; i < point.repeats; i++) {
        point.slowest = fmin(point.slowest, samples[i]);
        point.fastest = fmax(point.fastest, samples[i]);
    }
    for (int i = 0; i < (group ? group->host_count : row->entry_count); i++)
        point.hosts = with_host(point.hosts, fleet, group ? group->hosts[i] : row->entries[i].host);
    return point;
}

static int by_hosts_then_size(const void *first, const void *second)
{
    const struct point *a = first, *b = second;
    const int keys[] = {ORDER(a->hosts, b->hosts), ORDER(a->row->size, b->row->size),
                        ORDER(a->value, b->value), ORDER(a->row, b->row)};
    return first_difference(keys, COUNT_OF(keys));
}

static struct points collect(const struct fleet *fleet, struct family family)
{
    size_t room = 0;
    for (int i = 0; i < family.count; i++)
        room += (size_t)family.rows[i]->group_count + 1;
    struct point *first = allocate(room, sizeof *first), *end = first;
    for (int i = 0; i < family.count; i++) {
        const struct row *row = family.rows[i];
        for (int g = 0; g < (*row->grouping ? row->group_count : 1); g++) {
            *end = point_of(fleet, row, *row->grouping ? &row->groups[g] : NULL);
            end += end->value > 0 && row->size >= 0;
        }
    }
    qsort(first, (size_t)(end - first), sizeof *first, by_hosts_then_size);
    return (struct points){first, end};
}

/* Takes the first sweep from the rest. */
static struct points take_sweep(struct points *rest)
{
    struct points sweep = {rest->first, rest->first};
    while (sweep.end < rest->end && sweep.end->hosts == sweep.first->hosts)
        sweep.end++;
    rest->first = sweep.end;
    return sweep;
}

static double last_size(struct points sweep)
{
    return sweep.end[-1].row->size;
}

/* The sizes at which the sweeps of one kind are compared, in ascending order. */
struct judged_sizes {
    double *items;
    int count;
};

/* Each size at which a sweep ends and which another reaches too. The shortest sweeps, if they are
 * few and end below 1 GiB, are left out, so that they do not bring noise to all the others. */
static struct judged_sizes choose_sizes(struct points all)
{
    struct judged_sizes sizes = {.items = allocate((size_t)(all.end - all.first), sizeof(double))};
    int sweeps = 0, next = 0;
    while (all.first < all.end)
        sizes.items[sweeps++] = last_size(take_sweep(&all));
    sort_ascending(sizes.items, sweeps);
    while (next < sweeps / 4 && sizes.items[next] < (double)GIB)
        next++;
    for (; next < sweeps - (sweeps > 1); next++)
        if (sizes.items[next] >= LEAST_JUDGED_BYTES &&
            (!sizes.count || sizes.items[next] > sizes.items[sizes.count - 1]))
            sizes.items[sizes.count++] = sizes.items[next];
    return sizes;
}

static bool is_judged(struct judged_sizes sizes, double size)
{
    for (int i = 0; i < sizes.count; i++)
        if (sizes.items[i] == size)
            return true;
    return false;
}

static struct points at_size(struct points sweep, double size)
{
    while (sweep.first < sweep.end && sweep.first->row->size != size)
        sweep.first++;
    while (sweep.first < sweep.end && last_size(sweep) != size)
        sweep.end--;
    return sweep;
}

static struct sweep_shape shape_of(struct points sweep)
{
    const struct point *peak = sweep.first, *last = sweep.end - 1;
    for (const struct point *point = sweep.first; point < sweep.end; point++)
        if (point->value > peak->value)
            peak = point;
    if (last->row->size < LEAST_COLLAPSE_BYTES)
        return (struct sweep_shape){0};
    return (struct sweep_shape){.peak = peak->value,
                                .peak_size = peak->row->size,
                                .last = last->value,
                                .last_size = last->row->size};
}

/* The better of in place and out of place counts. `points` are those of one size. */
static void add_figure(struct fleet *fleet, struct figure figure, struct points points)
{
    const struct point *best = points.end - 1;
    int repeats = 0;
    for (const struct point *point = points.first; point < points.end; point++) {
        figure.sweep.slowest_run = fmax(figure.sweep.slowest_run, point->slowest);
        figure.sweep.fastest_run = fmax(figure.sweep.fastest_run, point->fastest);
        figure.sweep.validated |= cJSON_IsTrue(json_member(point->row->json, "validated"));
        repeats += point->repeats;
    }
    if (repeats < 2)
        figure.sweep.fastest_run = INFINITY;
    figure.row = best->row;
    figure.conditions = conditions_of(best->row, figure.report->on_gpu);
    figure.hosts = best->row->nodes > 2 ? best->hosts : 0;
    figure.source = json_text(best->group ? best->group->json : best->row->json, "source");
    figure.value = best->value;
    figure.shows_latency = best->row->size < LEAST_JUDGED_BYTES;
    fleet_add_collective(fleet, figure, best->group);
}

static bool criteria_name_size(const struct fleet *fleet, const struct row *row)
{
    const cJSON *rule = NULL;
    cJSON_ArrayForEach (rule, json_member(fleet->criteria, "floors"))
        if (rule_test(rule) == test_of(row) && rule_size(rule) == row->size)
            return true;
    return false;
}

/* Its main figure is that at the largest of the sizes, or if it has none of them, at its end. */
static void add_sweep(struct fleet *fleet, const struct view *report, struct points sweep,
                      struct judged_sizes sizes)
{
    struct figure figure = {.report = report, .at_largest_size = true, .sweep = shape_of(sweep)};
    const struct point *top = sweep.end;
    while (top > sweep.first && !is_judged(sizes, top[-1].row->size))
        top--;
    if (top == sweep.first && sizes.count)
        figure.sweep.missed_size = sizes.items[0];
    const struct points judged =
        at_size(sweep, top > sweep.first ? top[-1].row->size : last_size(sweep));
    add_figure(fleet, figure, judged);
    for (struct points rest = sweep; rest.first < rest.end;) {
        const struct points next = at_size(rest, rest.first->row->size);
        const struct row *row = next.first->row;
        if (next.first != judged.first &&
            (is_judged(sizes, row->size) || criteria_name_size(fleet, row)))
            add_figure(fleet, (struct figure){.report = report}, next);
        rest.first = next.end;
    }
}

void fleet_read_sweeps(struct fleet *fleet, const struct view *report)
{
    struct families families = families_make(report, write_sweep_key);
    for (int i = 0; i < families.count; i++) {
        if (test_of(families.items[i].rows[0]) == TEST_HEALTH)
            continue;
        const struct points all = collect(fleet, families.items[i]);
        const struct judged_sizes sizes = choose_sizes(all);
        for (struct points rest = all; rest.first < rest.end;)
            add_sweep(fleet, report, take_sweep(&rest), sizes);
        free(sizes.items);
        free(all.first);
    }
    families_free(&families);
}
