#include "rank/plan/plan.h"

#include <stdlib.h>
#include <string.h>

#include "rank/plan/lists.h"
#include "rank/plan/training.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"

/* A product of lists: one of the questions that the default run answers, or the user's grid. */
struct grid {
    struct int_list modes, ranks, streams;
    bool packed, alone;
    bool large, small;                                          /* which default sizes */
    bool compute, collective, copies, headline, other_variants; /* which workloads */
    bool needs_comparison; /* leave out what has nothing to be compared with */
    bool tensor_cores;     /* only the vendor's matmul, in a 16-bit type */
};

bool plan_grid_is_given(const struct options *options)
{
    return options->modes.count || options->ranks.count || options->streams.count ||
           options->share.count || plan_has_groups(options);
}

int plan_packed_lanes(const struct options *options, enum backend backend)
{
    if (backend != BACKEND_CUDA)
        return 0;
    return plan_grid_is_given(options) ? list_largest(&options->share) : DEFAULT_SHARE;
}

/* Doubles within the first node, then multiplies the nodes by `factor`, and ends with all. A factor
 * above 64 thins out the counts within the first node too. */
struct int_list plan_rank_counts(const struct layout *layout, int factor)
{
    struct int_list counts = {0};
    for (int lanes = 1, nodes = 0, next_lanes = 1, next_nodes = 1; lanes <= layout->count;
         lanes++) {
        bool node_ends = lanes == layout->count ||
                         !lanes_share_node(&layout->lanes[lanes - 1], &layout->lanes[lanes]);
        if (nodes == 0 && lanes == next_lanes) {
            list_add(&counts, lanes);
            next_lanes *= factor > 64 ? factor / 32 : 2;
        }
        if (node_ends && ++nodes == next_nodes) {
            list_add(&counts, lanes);
            next_nodes *= factor;
        }
    }
    list_add(&counts, layout->count);
    return counts;
}

static bool same_measurement(const struct measurement *a, const struct measurement *b)
{
    return a->workload == b->workload && a->dtype == b->dtype && a->size_class == b->size_class &&
           memcmp(&a->extent, &b->extent, sizeof a->extent) == 0 && a->lanes == b->lanes &&
           a->streams == b->streams && a->alone == b->alone && measurements_share_workers(a, b);
}

static void add_one(struct plan *plan, const struct measurement *m)
{
    for (int i = 0; i < plan->count; i++)
        if (same_measurement(&plan->items[i], m))
            return;
    if (plan->count <= PLAN_MAX) /* one too many shows that the plan is too long */
        plan->items[plan->count++] = *m;
}

static void add_size_classes(struct plan *plan, const struct grid *grid, struct measurement m)
{
    const bool given = measurement_extent_is_given(&m);
    m.extent = m.given;
    m.size_class = given ? SIZE_GIVEN : SIZE_LARGE;
    if (given || grid->large)
        add_one(plan, &m);
    m.size_class = SIZE_SMALL;
    if (!given && grid->small && !workload_at(m.workload)->large_only)
        add_one(plan, &m);
}

/* Each --size with each --shape, as far as the workload takes them. */
static void add_sizes(struct plan *plan, const struct grid *grid, struct measurement m)
{
    const struct options *o = plan->options;
    const unsigned takes = workload_at(m.workload)->options;
    const int sizes = takes & TAKES_SIZE ? o->sizes.count : 0;
    const int shapes = takes & TAKES_SHAPE ? o->shapes.count : 0;
    if (takes & TAKES_MODEL)
        plan_add_training(plan, &m);
    for (int i = 0; i == 0 || i < sizes; i++) {
        for (int j = 0; (j == 0 || j < shapes) && plan->count <= PLAN_MAX; j++) {
            m.given.bytes = sizes ? o->sizes.values[i].bytes : 0;
            m.given.shape = shapes ? o->shapes.values[j].shape : (struct shape){0};
            add_size_classes(plan, grid, m);
        }
    }
}

static struct int_list dtypes_of(const struct plan *plan, const struct grid *grid, int index)
{
    const struct options *options = plan->options;
    const struct workload *workload = workload_at(index);
    if (grid->tensor_cores)
        return LIST(layout_has_bf16(plan->spread) ? DTYPE_BF16 : DTYPE_F16);
    if (options->dtypes.count && workload->options & TAKES_DTYPE &&
        (!workload->f32_only || variants_given(options, index)))
        return options->dtypes;
    return LIST(workload->prefers_bf16 ? training_dtype(plan->spread) : workload->usual_dtype);
}

static bool grid_has_workload(const struct options *options, const struct grid *grid, int index)
{
    const struct workload *workload = workload_at(index);
    const bool headline = workload_is_headline(index) || variants_given(options, index);
    if (!workload_selected(options, index) || !(headline ? grid->headline : grid->other_variants))
        return false;
    if (grid->tensor_cores)
        return workload->shows_tensor_cores;
    if (workload->needs_two_ranks)
        return grid->collective;
    if (workload->teamwork == WORKS_IN_TURNS || workload->teamwork == WORKS_IN_PAIRS)
        return grid->copies;
    return grid->compute;
}

/* False for the combinations of a grid that would show nothing. */
static bool is_worth_measuring(const struct grid *grid, const struct measurement *m)
{
    const struct workload *workload = workload_at(m->workload);
    if (workload->teamwork == WORKS_IN_PAIRS) /* one process has to see both GPUs */
        return grid->alone && m->mode == MODE_SINGLE;
    if (grid->alone) /* one GPU alone is the same as all together */
        return m->mode == MODE_MULTI && m->lanes > 1;
    /* One rank has nobody to talk to. Say so only where that leaves no result at all. */
    const bool lonely = workload->needs_two_ranks && m->lanes == 1;
    if (lonely && list_largest(&grid->ranks) > 1)
        return false;
    const bool mode_matters = !lonely && !measurement_runs_in_ranks(m);
    return mode_matters || m->mode == MODE_MULTI || !grid->needs_comparison;
}

static void add_workload(struct plan *plan, const struct grid *grid, struct measurement m)
{
    const struct workload *workload = workload_at(m.workload);
    plan_choose_transport(plan, &m);
    if (!is_worth_measuring(grid, &m))
        return;
    m.divided = plan->options->scaling == SCALING_STRONG && workload->divides;
    if (workload->one_stream)
        m.streams = 1;
    const struct int_list dtypes = dtypes_of(plan, grid, m.workload);
    for (int i = 0; i < dtypes.count; i++) {
        m.dtype = (enum dtype)dtypes.values[i];
        if (measurement_is_collective(&m) && m.dtype == DTYPE_TF32)
            m.dtype = DTYPE_F32; /* which is how it is stored */
        add_sizes(plan, grid, m);
    }
}

static void add_workloads(struct plan *plan, const struct grid *grid, struct measurement m)
{
    for (m.workload = 0; m.workload < workload_count; m.workload++)
        if (grid_has_workload(plan->options, grid, m.workload))
            add_workload(plan, grid, m);
}

static void add_grid(struct plan *plan, struct grid grid)
{
    const struct int_list *given = &plan->options->mps_thread_percentages;
    for (int r = 0; r < grid.ranks.count; r++) {
        struct measurement m = {.layout = plan->spread,
                                .lanes = grid.ranks.values[r],
                                .alone = grid.alone,
                                .memory_limit = plan->options->memory_limit};
        /* The job's own ranks may be packed already. */
        if (grid.packed &&
            (m.lanes > plan->spread->count || layout_usage(plan->spread, m.lanes).devices > 1))
            m.layout = plan->packed;
        m.usage = layout_usage(m.layout, m.lanes);
        for (int i = 0; i < grid.modes.count; i++) {
            m.mode = (enum mode)grid.modes.values[i];
            struct int_list limits = m.mode == MODE_MPS && given->count ? *given : LIST(0);
            for (int j = 0; j < limits.count * grid.streams.count; j++) {
                m.mps_thread_percentage = limits.values[j % limits.count];
                m.streams = grid.streams.values[j / limits.count];
                add_workloads(plan, &grid, m);
            }
        }
    }
}

/* Copies with that many ranks: each GPU alone, and with `together`, all at once. */
static void add_copies(struct plan *plan, int lanes, struct int_list streams, bool together)
{
    struct grid grid = {.modes = LIST(MODE_MULTI),
                        .ranks = LIST(lanes),
                        .streams = streams,
                        .large = true,
                        .copies = true,
                        .headline = true,
                        .other_variants = true};
    if (together)
        add_grid(plan, grid);
    grid.modes = LIST(MODE_MULTI, MODE_SINGLE);
    grid.alone = true;
    add_grid(plan, grid);
}

static void add_questions(struct plan *plan, int factor)
{
    const struct grid base = {.modes = LIST(MODE_MULTI),
                              .ranks = LIST(1),
                              .streams = LIST(1),
                              .large = true,
                              .small = true,
                              .compute = true,
                              .headline = true};
    struct grid alone = base, scale = base, modes = base, share = base;
    alone.streams = LIST(1, 4);                          /* what more streams give */
    alone.large = plan->spread->backend == BACKEND_CUDA; /* the CPU takes them in turn anyway */
    add_grid(plan, alone);
    alone.streams = LIST(1);
    alone.large = alone.other_variants = true;
    alone.small = false;
    add_grid(plan, alone);

    scale.ranks = plan_rank_counts(plan->spread, factor); /* how it scales */
    scale.small = false;
    scale.collective = true;
    add_grid(plan, scale);

    modes.modes = share.modes = ALL_MODES; /* how the modes compare */
    modes.ranks = LIST(plan->spread->count);
    modes.collective = modes.needs_comparison = true;
    add_grid(plan, modes);

    share.ranks = LIST(DEFAULT_SHARE); /* what sharing one GPU gives */
    share.packed = true;
    if (plan->packed->count)
        add_grid(plan, share);
    add_copies(plan, plan->spread->count, LIST(1), true);
}

/* How many results the questions come to for the plain command. Uses an empty plan's room. */
static int count_questions(const struct plan *plan, int factor)
{
    struct plan trial = {.options = &(struct options){0},
                         .spread = plan->spread,
                         .packed = plan->packed,
                         .items = plan->items};
    add_questions(&trial, factor);
    return trial.count;
}

static void add_default_set(struct plan *plan)
{
    /* A large job gets fewer rank counts, until the plain command stays within its limit. */
    int factor = 2;
    while (count_questions(plan, factor) > DEFAULT_PLAN_MAX && factor < LANES_MAX / 4)
        factor *= 2;
    const int room = DEFAULT_PLAN_MAX - count_questions(plan, factor);
    add_questions(plan, factor);
    if (plan->spread->backend != BACKEND_CUDA || plan->options->dtypes.count)
        return;

    /* What the tensor cores give. These results have no part in choosing the factor, because saved
     * baselines expect the others. Short of room, they are taken on one rank and on all. */
    struct int_list ranks = plan_rank_counts(plan->spread, factor);
    if (ranks.count > room)
        ranks = LIST(1, plan->spread->count);
    add_grid(plan, (struct grid){.modes = LIST(MODE_MULTI),
                                 .ranks = ranks,
                                 .streams = LIST(1),
                                 .large = true,
                                 .compute = true,
                                 .headline = true,
                                 .tensor_cores = true});
}

static void add_given_grid(struct plan *plan)
{
    const struct options *o = plan->options;
    struct grid grid = {.modes = o->modes.count ? o->modes : ALL_MODES,
                        .ranks = o->ranks,
                        .streams = o->streams.count ? o->streams : LIST(1),
                        .needs_comparison = !o->modes.count};
    grid.large = grid.small = grid.compute = grid.copies = grid.headline = grid.other_variants =
        true;
    if (!o->ranks.count)
        grid.ranks = o->share.count ? LIST(1) : plan_rank_counts(plan->spread, 2);
    if (plan_has_groups(o)) { /* the question is who is slow, not how it scales */
        grid.modes = o->modes.count ? o->modes : LIST(MODE_MULTI);
        grid.ranks = o->ranks.count ? o->ranks : LIST(plan->spread->count);
        grid.small = false;
    }
    grid.collective = plan_has_groups(o) || o->ranks.count || !o->share.count || o->workloads.count;
    add_grid(plan, grid);
    add_copies(plan, list_largest(&grid.ranks), grid.streams, false);
    grid.ranks = o->share;
    grid.packed = true;
    grid.collective = false; /* one rank owns all packed lanes, so nothing would travel */
    add_grid(plan, grid);
}

/* --share packs no workload that needs two ranks, so only its result on one rank is planned. */
static void check_left_out_by_share(const struct options *options, struct measurement *m)
{
    if (options->share.count && !m->skip[0] && m->lanes == 1 &&
        workload_at(m->workload)->needs_two_ranks)
        TEXT_SET(m->skip,
                 "--share leaves out workloads that need two ranks; to run this one on a single "
                 "GPU, use --np 2 --devices 0");
}

static int compare_workers(const struct measurement *a, const struct measurement *b)
{
    const int keys[][2] = {
        {(int)a->mode, (int)b->mode},
        {a->layout->packed, b->layout->packed},
        {a->transport == TRANSPORT_NCCL_SHARED, b->transport == TRANSPORT_NCCL_SHARED},
        {a->mps_thread_percentage, b->mps_thread_percentage},
    };
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] - keys[i][1];
    return 0;
}

bool measurements_share_workers(const struct measurement *a, const struct measurement *b)
{
    return compare_workers(a, b) == 0;
}

/* A total order, since every rank must sort alike. */
static int by_running_order(const void *first, const void *second)
{
    const struct measurement *a = first, *b = second;
    const int keys[] = {compare_workers(a, b),
                        a->lanes - b->lanes,
                        a->workload - b->workload,
                        b->alone - a->alone,
                        (int)a->dtype - (int)b->dtype,
                        (int)a->size_class - (int)b->size_class,
                        (a->extent.bytes > b->extent.bytes) - (a->extent.bytes < b->extent.bytes),
                        (a->extent.shape.m > b->extent.shape.m) -
                            (a->extent.shape.m < b->extent.shape.m),
                        memcmp(&a->extent, &b->extent, sizeof a->extent),
                        a->streams - b->streams};
    return first_difference(keys, COUNT_OF(keys));
}

void plan_sort(struct plan *plan)
{
    qsort(plan->items, (size_t)plan->count, sizeof *plan->items, by_running_order);
}

enum status plan_check_length(const struct plan *plan)
{
    if (plan->count > PLAN_MAX)
        return FAIL(STATUS_USAGE, "these options make more than %d results; split the run",
                    PLAN_MAX);
    return STATUS_OK;
}

int plan_count_awake(const struct plan *plan)
{
    int count = 0;
    for (int i = 0; i < plan->count; i++)
        count += !plan->items[i].dormant;
    return count;
}

enum status plan_make(const struct options *options, const struct layout *spread,
                      const struct layout *packed, struct plan *plan)
{
    *plan = (struct plan){.options = options, .spread = spread, .packed = packed};
    TRY(plan_check_options(plan));
    plan->items = allocate(PLAN_MAX + 1, sizeof *plan->items);
    if (plan_grid_is_given(options))
        add_given_grid(plan);
    else
        add_default_set(plan);
    plan_sort(plan);
    plan_expand_collectives(plan);
    TRY(plan_check_length(plan));
    for (int i = 0; i < plan->count; i++) {
        check_left_out_by_share(plan->options, &plan->items[i]);
        plan_check_feasible(&plan->items[i], true);
    }
    return plan_choose_sizes(plan);
}

void plan_free(struct plan *plan)
{
    free(plan->items);
    grouping_free(plan->groupings);
    *plan = (struct plan){0};
}
