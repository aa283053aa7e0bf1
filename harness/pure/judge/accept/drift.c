#include "pure/judge/accept/drift.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/falls.h"
#include "shared/base/statistics.h"

/* A change of the whole fleet is news for this many nights. */
enum { FLEET_NIGHTS = 60 };
/* With fewer other nodes, one that gets faster makes the rest look slower. */
enum { OTHERS_ENOUGH = 3 };
/* Assumed while there are too few figures to tell. */
#define UNKNOWN_NOISE 0.02

/* A track's figures as levels. */
struct series_of_part {
    const struct track *track;
    double *own;    /* less its usual distance from the fleet, so that parts may come and go */
    double *others; /* the other nodes' level on each of its nights; NaN if it was alone */
    double *relative;
    int next;        /* its first point that walk_nights has not yet come to */
    int other_count; /* on its last night */
};

/* One measure's. */
struct fleet_series {
    struct series_of_part *parts;
    int part_count;
    double *levels; /* on each night that had several nodes */
    int *nights, count;
};

static double upper_middle(double *values, int count)
{
    return select_value(values, count, count / 2);
}

static struct series_of_part series_of(const struct measure *measure, const struct track *track)
{
    double *room = allocate(3 * (size_t)track->count, sizeof *room);
    struct series_of_part part = {track, room, room + track->count, room + 2L * track->count};
    for (int i = 0; i < track->count; i++) {
        part.own[i] = logf(track->points[i].value);
        part.relative[i] = track->points[i].value / measure->usual[track->points[i].night];
    }
    const double distance = log(upper_middle(part.relative, track->count));
    for (int i = 0; i < track->count; i++)
        part.own[i] -= distance;
    return part;
}

static bool is_measured(const struct series_of_part *part, int night)
{
    return part->next < part->track->count && part->track->points[part->next].night == night;
}

/* Gives each part that was measured its node's level, the median of that node's parts, for the
 * time being in `others`. Lists those levels, and returns how many there are. */
static int level_nodes(const struct fleet_series *fleet, int night, double *levels)
{
    struct series_of_part *parts = fleet->parts;
    int nodes = 0;
    for (int first = 0, end = 0; first < fleet->part_count; first = end) {
        int count = 0;
        for (; end < fleet->part_count && parts[end].track->node == parts[first].track->node; end++)
            if (is_measured(&parts[end], night))
                levels[nodes + count++] = parts[end].own[parts[end].next];
        if (!count)
            continue;
        levels[nodes] = upper_middle(levels + nodes, count);
        for (int i = first; i < end; i++)
            if (is_measured(&parts[i], night))
                parts[i].others[parts[i].next] = levels[nodes];
        nodes++;
    }
    return nodes;
}

/* The median of the sorted levels, without one that equals `own`. */
static double median_without(const double *sorted, int count, double own)
{
    const int lower = (count - 2) / 2, upper = (count - 1) / 2;
    return (sorted[lower + (own <= sorted[lower])] + sorted[upper + (own <= sorted[upper])]) / 2;
}

static void walk_nights(struct fleet_series *fleet, const struct measure *measure)
{
    double *levels = allocate((size_t)fleet->part_count, sizeof *levels);
    for (int night = measure->first_night; night <= measure->last_night; night++) {
        const int nodes = level_nodes(fleet, night, levels);
        sort_ascending(levels, nodes);
        for (int i = 0; i < fleet->part_count; i++) {
            struct series_of_part *part = &fleet->parts[i];
            if (!is_measured(part, night))
                continue;
            double *others = &part->others[part->next++];
            *others = nodes > 1 ? median_without(levels, nodes, *others) : NAN;
            part->other_count = nodes - 1;
        }
        if (nodes > 1) {
            fleet->nights[fleet->count] = night;
            fleet->levels[fleet->count++] = levels[nodes / 2];
        }
    }
    free(levels);
}

/* On a night when it was alone, the others count as they last were. */
static void subtract_others(struct series_of_part *part)
{
    double others = 0;
    for (int i = part->track->count - 1; i >= 0; i--)
        others = isnan(part->others[i]) ? others : part->others[i];
    for (int i = 0; i < part->track->count; i++) {
        others = isnan(part->others[i]) ? others : part->others[i];
        part->relative[i] = part->own[i] - others;
    }
}

static struct levels relative_levels(const struct series_of_part *part)
{
    return (struct levels){part->relative, part->track->count};
}

/* An estimate from few figures may be far too low. One is worth about a third of a sample. */
static double with_doubt(double noise, int figures)
{
    const double samples = figures / 3.0;
    return hypot(noise * (1 + 3 / samples), UNKNOWN_NOISE * sqrt(3 / (samples + 3)));
}

/* No part counts as quieter than is usual for its kind. `noises` gets each one's own. */
static double usual_noise(const struct fleet_series *fleet, double *noises)
{
    double *known = allocate((size_t)fleet->part_count, sizeof *known);
    int count = 0, figures = 0;
    for (int i = 0; i < fleet->part_count; i++) {
        if (fleet->parts[i].track->count < FALL_NIGHTS_LEAST)
            continue;
        known[count++] = noises[i] = levels_noise(relative_levels(&fleet->parts[i]));
        figures += fleet->parts[i].track->count;
    }
    const double noise = count ? with_doubt(upper_middle(known, count), figures) : INFINITY;
    free(known);
    return noise;
}

static void add_drift(struct history *history, struct drift drift, struct fall fall)
{
    drift.shape = fall.shape;
    drift.loss = 1 - exp(fall.after - fall.before);
    history->drifts = grow_array(history->drifts, history->drift_count, sizeof drift);
    history->drifts[history->drift_count++] = drift;
    if (drift.track && drift.track->node)
        drift.track->node->drifts = true;
}

static void check_fleet(struct history *history, const struct measure *measure,
                        const struct fleet_series *fleet)
{
    const int skipped = fleet->count > FLEET_NIGHTS ? fleet->count - FLEET_NIGHTS : 0;
    const struct levels levels = {fleet->levels + skipped, fleet->count - skipped};
    const int *nights = fleet->nights + skipped;
    struct fall fall;
    if (levels.count < FALL_NIGHTS_LEAST ||
        history_age(history, nights[levels.count - 1]) > GONE_DAYS)
        return;
    if (levels_find_fall(levels, with_doubt(levels_noise(levels), levels.count), &fall))
        add_drift(history,
                  (struct drift){.measure = measure,
                                 .first_night = nights[fall.first],
                                 .end_night = nights[fall.end]},
                  fall);
}

static int last_night(const struct track *track)
{
    return track->points[track->count - 1].night;
}

/* False if its node has since taken the test without it: on a GPU that has replaced it, or under
 * other conditions. */
static bool is_current(const struct history *history, const struct measure *measure,
                       const struct track *track)
{
    for (int m = 0; m < history->measure_count; m++) {
        const struct measure *other = history->measures[m];
        for (int i = 0; other->test == measure->test && i < other->track_count; i++)
            if (other->tracks[i]->node == track->node &&
                last_night(other->tracks[i]) > last_night(track))
                return false;
    }
    return history_age(history, last_night(track)) <= GONE_DAYS;
}

static bool fell_by_itself(const struct series_of_part *part, struct fall fall)
{
    const int count = part->track->count;
    const int low = fall.end < count - 3 ? fall.end : count - 3;
    const double loss = median(part->own, fall.first) - median(part->own + low, count - low);
    return loss >= (fall.before - fall.after) / 2;
}

static void check_part(struct history *history, const struct measure *measure,
                       const struct series_of_part *part, double noise)
{
    const struct track *track = part->track;
    struct fall fall;
    if (track->is_shared || !levels_find_fall(relative_levels(part), noise, &fall))
        return;
    if (!is_current(history, measure, track) ||
        (part->other_count < OTHERS_ENOUGH && !fell_by_itself(part, fall)))
        return;
    add_drift(history,
              (struct drift){.measure = measure,
                             .track = track->node ? track : NULL,
                             .first_night = track->points[fall.first].night,
                             .end_night = track->points[fall.end].night,
                             .against_others = part->other_count > 0},
              fall);
}

static void check_measure(struct history *history, const struct measure *measure)
{
    const size_t parts = (size_t)measure->track_count, nights = (size_t)measure->night_count;
    double *noises = allocate(parts, sizeof *noises);
    struct fleet_series fleet = {.parts = allocate(parts, sizeof *fleet.parts),
                                 .part_count = measure->track_count,
                                 .levels = allocate(nights, sizeof *fleet.levels),
                                 .nights = allocate(nights, sizeof *fleet.nights)};
    for (int i = 0; i < fleet.part_count; i++)
        fleet.parts[i] = series_of(measure, measure->tracks[i]);
    walk_nights(&fleet, measure);
    for (int i = 0; i < fleet.part_count; i++)
        subtract_others(&fleet.parts[i]);
    const double usual = usual_noise(&fleet, noises);
    check_fleet(history, measure, &fleet);
    for (int i = 0; i < fleet.part_count; i++) {
        check_part(history, measure, &fleet.parts[i], fmax(usual, noises[i]));
        free(fleet.parts[i].own);
    }
    free(fleet.parts);
    free(fleet.levels);
    free(fleet.nights);
    free(noises);
}

static int in_order(const void *first, const void *second)
{
    const struct drift *a = first, *b = second;
    const int keys[] = {
        ORDER(a->track != NULL, b->track != NULL),
        a->track && b->track ? strverscmp(a->track->node->host, b->track->node->host) : 0,
        ORDER(b->loss, a->loss), ORDER(a->measure->test, b->measure->test)};
    return first_difference(keys, COUNT_OF(keys));
}

void history_find_drift(struct history *history)
{
    for (int i = 0; i < history->measure_count; i++)
        check_measure(history, history->measures[i]);
    if (history->drift_count)
        qsort(history->drifts, (size_t)history->drift_count, sizeof *history->drifts, in_order);
}
