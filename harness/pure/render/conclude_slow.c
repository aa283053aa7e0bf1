/* Which GPU, node or link is slower than the others. This only describes: accept judges. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/slow/culprits.h"
#include "pure/render/conclusions.h"
#include "pure/report/describe.h"
#include "pure/report/differences.h"
#include "pure/report/gpus.h"
#include "pure/report/grouping.h"
#include "shared/base/text.h"

#define SLOW_SHORTFALL 0.1
/* At the same power limit, healthy GPUs run at different clocks. */
#define SLOW_SHORTFALL_AT_POWER_LIMIT 0.2
/* A GPU that keeps less than this of its own copy rate beside the others is pointed out. */
#define SHARED_LINK_BELOW 0.75
enum { RANKS_NAMED = 64 };

/* The worst that one rank's GPU has shown. */
struct finding {
    const cJSON *device, *lane;
    const struct row *row; /* NULL if it was never short */
    double expected, shortfall;
    bool beyond_noise;
};

struct inquiry {
    struct finding *findings; /* by rank */
    int count;
    bool compared;
    double largest_shortfall; /* of all, slow or not */
};

struct entrant {
    const char *model;
    double value;
    const cJSON *lane;
    struct finding *finding;
};

static int by_model_then_fastest(const void *first, const void *second)
{
    const struct entrant *a = first, *b = second;
    const int order = strcmp(a->model, b->model);
    return order ? order : (a->value < b->value) - (a->value > b->value);
}

/* The standard is the upper quartile, not the median, so that it holds when most GPUs are slow. */
static void compare_model(struct inquiry *q, const struct row *row, const struct entrant *entrants,
                          int count)
{
    const double expected = entrants[(count - 1) / 4].value, noise = row_variation(row);
    q->compared |= count > 1;
    for (const struct entrant *e = entrants; e < entrants + count; e++) {
        const double shortfall = 1 - e->value / expected;
        const double allowed = lane_throttled_by(e->lane, "power_cap")
                                   ? SLOW_SHORTFALL_AT_POWER_LIMIT
                                   : SLOW_SHORTFALL;
        const struct finding now = {e->finding->device, e->lane,   row,
                                    expected,           shortfall, shortfall > noise};
        q->largest_shortfall = fmax(q->largest_shortfall, shortfall);
        if (shortfall > allowed &&
            (now.beyond_noise != e->finding->beyond_noise ? now.beyond_noise
                                                          : shortfall > e->finding->shortfall))
            *e->finding = now;
    }
}

static void compare_gpus(struct inquiry *q, const struct row *row)
{
    const cJSON *lanes = json_member(row->json, "per_rank"), *lane = NULL;
    struct entrant *entrants = allocate((size_t)cJSON_GetArraySize(lanes), sizeof *entrants);
    int count = 0;
    cJSON_ArrayForEach (lane, lanes) {
        const int rank = json_int(lane, "rank");
        if (rank >= 0 && rank < q->count && json_number(lane, "value") > 0)
            entrants[count++] =
                (struct entrant){json_text(q->findings[rank].device, "name"),
                                 json_number(lane, "value"), lane, &q->findings[rank]};
    }
    qsort(entrants, (size_t)count, sizeof *entrants, by_model_then_fastest);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(entrants[end].model, entrants[first].model) == 0)
            end++;
        compare_model(q, row, entrants + first, end - first);
    }
    free(entrants);
}

static void key_of_workload(const struct row *row, char *key, size_t size)
{
    /* Pageable copies and those of all GPUs at once say more about the host. */
    const bool own_link =
        (row->status == ROW_OK) && json_member(row->json, "alone") &&
        (json_is(row->json, "variant", "h2d") || json_is(row->json, "variant", "d2h"));
    if ((row_shows_gpu_speed(row) || own_link) && row->ranks > 1)
        write_workload_key(row, key, size);
}

static void add_finding(const struct finding *f, struct conclusions *out)
{
    const char *unit = f->row->unit;
    char text[SENTENCE_MAX];
    TEXT_SET(text, "GPU %s (rank %d on %s) %s %s than the faster GPUs in %s: %s against %s.",
             json_text(f->device, "pci"), json_int(f->lane, "rank"), json_text(f->lane, "host"),
             f->beyond_noise ? "is" : "seemed", describe_ratio(1 - f->shortfall).text,
             f->row->label, describe_rate(json_number(f->lane, "value"), unit).text,
             describe_rate(f->expected, unit).text);
    if (f->beyond_noise)
        conclusions_add(out, TOPIC_SLOW, "%s Next: gpubench accept on %s.", text,
                        json_text(f->lane, "host"));
    else
        conclusions_add(out, "GPUs", "%s But the machine was too noisy to tell.", text);
}

static void conclude_gpus(const struct view *view, struct conclusions *out)
{
    const cJSON *ranks = json_member(view->json, "ranks"), *rank = NULL;
    struct inquiry q = {.count = cJSON_GetArraySize(ranks)};
    q.findings = allocate((size_t)q.count, sizeof *q.findings);
    int position = 0;
    cJSON_ArrayForEach (rank, ranks)
        q.findings[position++].device = json_member(rank, "device");
    struct families workloads = families_make(view, key_of_workload);
    for (int i = 0; i < workloads.count; i++)
        compare_gpus(&q, largest_row(workloads.items[i]));

    const int before = out->count;
    for (int clear = 1; clear >= 0; clear--)
        for (const struct finding *f = q.findings; f < q.findings + q.count; f++)
            if (f->row && f->beyond_noise == clear)
                add_finding(f, out);
    if (q.compared && out->count == before)
        conclusions_add(out, "GPUs",
                        "No GPU is more than %.0f%% slower than the others of its model.",
                        fmax(1, ceil(100 * q.largest_shortfall)));
    else if (workloads.count && !q.compared)
        conclusions_add(out, "GPUs", "No two are of the same model, so they were not compared.");
    families_free(&workloads);
    free(q.findings);
}

static void conclude_stragglers(const struct view *view, struct conclusions *out)
{
    const struct row *worst = NULL;
    double most = 1;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        const double ratio = json_number(json_member(row->json, "straggler"), "ratio");
        if (row->ranks <= row->devices && ratio > most + row_variation(row)) {
            most = ratio;
            worst = row;
        }
    }
    if (!worst)
        return;
    const cJSON *straggler = json_member(worst->json, "straggler");
    conclusions_add(out, TOPIC_SLOW,
                    "In %s, rank %d on %s computes %s than the others, who wait for it.",
                    worst->label, json_int(straggler, "rank"), json_text(straggler, "host"),
                    describe_ratio(1 / most).text);
}

static void conclude_shared_links(const struct view *view, struct conclusions *out)
{
    const struct row *measured = NULL;
    const int before = out->count;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        const cJSON *lane = NULL;
        int ranks[RANKS_NAMED], count = 0;
        char list[128];
        measured = row->by_link.base ? row : measured;
        cJSON_ArrayForEach (lane, json_member(row->by_link.json, "per_rank"))
            if (json_number(lane, "kept") < SHARED_LINK_BELOW && count < RANKS_NAMED)
                ranks[count++] = json_int(lane, "rank");
        text_ranges(list, sizeof list, ranks, count);
        if (count)
            conclusions_add(out, "Links",
                            "In %s, rank%s %s slowed beside the others: a shared link, or host "
                            "memory.",
                            row->label, text_plural(count), list);
    }
    if (measured && out->count == before)
        conclusions_add(out, "Links",
                        "Every GPU keeps at least %.0f%% of its copy rate when all copy at once.",
                        100 * SHARED_LINK_BELOW);
}

/* Where groups were measured and nobody was named: whether anybody could have been. */
static void conclude_groups(const struct view *view, struct conclusions *out)
{
    const char *label = NULL; /* of the first that can be judged */
    int counts[GROUPS_GIVEN] = {0};
    bool any = false;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        const int kind = text_index(grouping_names, row->grouping);
        any |= json_member(row->json, "groups") != NULL;
        if (!groups_can_be_judged(row->json))
            continue;
        label = label ? label : row->label;
        if (kind >= 0 && strcmp(label, row->label) == 0)
            counts[kind] += cJSON_GetArraySize(json_member(row->json, "groups"));
    }
    /* Two like groups, or the pairs of three nodes or of four GPUs. */
    const bool enough = counts[GROUPS_NODE] > 1 || counts[GROUPS_RAIL] > 1 ||
                        counts[GROUPS_NODE_PAIRS] >= 3 || counts[GROUPS_GPU_PAIRS] > 3;
    if (any && !label)
        conclusions_add(out, "Groups", "Ranks share GPUs or cores, so the groups get no verdict.");
    else if (any && enough)
        conclusions_add(out, "Groups", "Nobody stands out among the groups that were measured.");
    else if (any)
        conclusions_add(out, "Groups", "There are too few groups to hold against each other.");
}

void conclude_slow_parts(const struct view *view, struct conclusions *out)
{
    const cJSON *culprits = json_member(view->json, "culprits"), *finding = NULL;
    cJSON_ArrayForEach (finding, culprits)
        conclusions_add(out, TOPIC_SLOW, "%s.", json_text(finding, "text"));
    conclude_stragglers(view, out);
    conclude_gpus(view, out);
    conclude_shared_links(view, out);
    if (cJSON_GetArraySize(culprits) == 0)
        conclude_groups(view, out);
    cJSON_ArrayForEach (finding, json_member(view->json, "fabric"))
        conclusions_add(out, "Warning", "%s", json_text(finding, "text"));
}
