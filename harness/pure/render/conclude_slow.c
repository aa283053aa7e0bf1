/* Which GPU, node or link is slower than the others. This only describes: accept judges. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/slow/culprits.h"
#include "pure/render/conclusions.h"
#include "pure/render/training_words.h"
#include "pure/report/describe.h"
#include "pure/report/differences.h"
#include "pure/report/gpus.h"
#include "shared/base/slow.h"
#include "shared/base/text.h"

/* A GPU that keeps less than this of its own copy rate beside the others is pointed out. */
#define SHARED_LINK_BELOW 0.75
enum { RANKS_NAMED = 64 };

/* The worst that one rank's GPU has shown. */
struct finding {
    const struct row *row; /* NULL if it was never slow */
    const struct view_entry *entry;
    double expected, shortfall; /* the second is a share of the first */
    bool beyond_noise;
};

struct gpu_search {
    const struct view *view;
    struct finding *findings; /* by rank */
    bool compared;            /* two GPUs of one model, at least */
    double largest_shortfall; /* of all, slow or not */
};

struct gpu_rate {
    const char *model;
    const struct view_entry *entry;
};

static int by_model(const void *first, const void *second)
{
    return strcmp(((const struct gpu_rate *)first)->model,
                  ((const struct gpu_rate *)second)->model);
}

static bool is_worse(const struct finding *a, const struct finding *b)
{
    if (a->beyond_noise != b->beyond_noise)
        return a->beyond_noise;
    return a->shortfall > b->shortfall;
}

static void compare_model(struct gpu_search *search, const struct row *row,
                          const struct gpu_rate *rates, int count)
{
    struct rated_part *parts = allocate((size_t)count, sizeof *parts);
    for (int i = 0; i < count; i++)
        parts[i] = (struct rated_part){
            .value = rates[i].entry->value,
            .owner = view_rank_numbered(search->view, rates[i].entry->rank)->node};
    slow_compare(parts, count, SLOW_MARGIN);
    search->compared |= count > 1;
    for (int i = 0; i < count; i++) {
        const struct view_entry *entry = rates[i].entry;
        const double shortfall = 1 - entry->value / parts[i].best.rate;
        const bool excused = lane_throttled_by(entry->json, "power_cap") &&
                             shortfall < SLOW_MARGIN + POWER_LIMIT_ALLOWANCE;
        const struct finding now = {.row = row,
                                    .entry = entry,
                                    .expected = parts[i].best.rate,
                                    .shortfall = shortfall,
                                    .beyond_noise = shortfall > row_variation(row)};
        search->largest_shortfall = fmax(search->largest_shortfall, shortfall);
        if (falls_short(entry->value, parts[i].best) && !excused &&
            is_worse(&now, &search->findings[entry->rank]))
            search->findings[entry->rank] = now;
    }
    free(parts);
}

static void compare_gpus(struct gpu_search *search, const struct row *row)
{
    struct gpu_rate *rates = allocate((size_t)row->entry_count, sizeof *rates);
    int count = 0;
    for (int i = 0; i < row->entry_count; i++) {
        const struct view_entry *entry = &row->entries[i];
        const struct view_rank *rank = view_rank_numbered(search->view, entry->rank);
        if (rank && entry->value > 0)
            rates[count++] = (struct gpu_rate){.model = rank->device_name, .entry = entry};
    }
    qsort(rates, (size_t)count, sizeof *rates, by_model);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(rates[end].model, rates[first].model) == 0)
            end++;
        compare_model(search, row, rates + first, end - first);
    }
    free(rates);
}

static void key_of_workload(const struct row *row, char *key, size_t size)
{
    /* Pageable copies and those of all GPUs at once say more about the host. */
    const bool pinned_copy = strcmp(row->variant, "h2d") == 0 || strcmp(row->variant, "d2h") == 0;
    const bool shows_own_link = row->status == ROW_OK && row->alone && pinned_copy;
    if ((row_shows_gpu_speed(row) || shows_own_link) && row->ranks > 1)
        write_workload_key(row, key, size);
}

static void add_findings(const struct gpu_search *search, bool beyond_noise,
                         struct conclusions *out)
{
    for (int rank = 0; rank < search->view->rank_end; rank++) {
        const struct finding *f = &search->findings[rank];
        if (!f->row || f->beyond_noise != beyond_noise)
            continue;
        char text[SENTENCE_MAX];
        TEXT_SET(text, "GPU %s (rank %d on %s) %s %s than the faster GPUs in %s: %s against %s.",
                 view_rank_numbered(search->view, rank)->pci, rank, f->entry->host,
                 beyond_noise ? "is" : "seemed", describe_ratio(1 - f->shortfall).text,
                 f->row->label, describe_rate(f->entry->value, f->row->unit).text,
                 describe_rate(f->expected, f->row->unit).text);
        if (beyond_noise)
            conclusions_add(out, TOPIC_SLOW, "%s Next: gpubench accept on %s.", text,
                            f->entry->host);
        else
            conclusions_add(out, "GPUs", "%s But the machine was too noisy to tell.", text);
    }
}

static void conclude_gpus(const struct view *view, struct conclusions *out)
{
    struct gpu_search search = {
        .view = view, .findings = allocate((size_t)view->rank_end, sizeof *search.findings)};
    struct families workloads = families_make(view, key_of_workload);
    for (int i = 0; i < workloads.count; i++)
        compare_gpus(&search, largest_row(workloads.items[i]));

    const int before = out->count;
    add_findings(&search, true, out);
    add_findings(&search, false, out);
    if (search.compared && out->count == before)
        conclusions_add(out, "GPUs",
                        "No GPU is more than %.0f%% slower than the others of its model.",
                        fmax(1, ceil(100 * search.largest_shortfall)));
    else if (workloads.count && !search.compared)
        conclusions_add(out, "GPUs", "No two are of the same model, so they were not compared.");
    families_free(&workloads);
    free(search.findings);
}

static void conclude_stragglers(const struct view *view, struct conclusions *out)
{
    const struct row *worst = NULL;
    double most = 1;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        const double ratio = json_number(json_member(row->json, "straggler"), "ratio");
        if (ratio > most && !straggler_doubt(row)) {
            most = ratio;
            worst = row;
        }
    }
    if (!worst)
        return;
    conclusions_add(out, TOPIC_SLOW, "In %s on %d ranks in mode %s, %s, who wait for it.",
                    worst->label, worst->ranks, describe_mode(worst).text,
                    describe_straggler(worst).text);
}

static void conclude_shared_links(const struct view *view, struct conclusions *out)
{
    bool measured = false;
    const int before = out->count;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        const cJSON *item = NULL;
        int ranks[RANKS_NAMED], count = 0;
        char list[128];
        measured |= row->by_link.base != NULL;
        cJSON_ArrayForEach (item, json_member(row->by_link.json, "per_rank"))
            if (json_number(item, "kept") < SHARED_LINK_BELOW && count < RANKS_NAMED)
                ranks[count++] = json_int(item, "rank");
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

/* For a run that named no slow part: says whether its groups could have shown one. */
static void conclude_groups(const struct view *view, struct conclusions *out)
{
    const char *label = NULL; /* of the first that can be judged */
    int counts[GROUPS_GIVEN] = {0};
    bool any = false;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        any |= row->group_count > 0;
        if (!groups_can_be_judged(row))
            continue;
        if (!label)
            label = row->label;
        if (row->grouping_kind < GROUPS_GIVEN && strcmp(label, row->label) == 0)
            counts[row->grouping_kind] += row->group_count;
    }
    /* That takes two nodes or rails, or the pairs of three nodes or of four GPUs. */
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
