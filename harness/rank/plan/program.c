#include "rank/plan/program.h"

#include <math.h>

#include "rank/plan/lists.h"
#include "shared/base/text.h"

enum { LOOSEST_PERCENTAGE = 75 };

bool program_is_searched(const struct options *options)
{
    return !plan_grid_is_given(options) && !options->program.against[0];
}

int program_most_sharers(const struct options *options, enum backend backend)
{
    if (backend != BACKEND_CUDA)
        return 0;
    const bool searches = program_is_searched(options) && options->gpus_per_rank == 1;
    return searches ? SEARCH_COPIES_MAX : list_largest(&options->share);
}

/* An equal share of the threads for each copy, twice that, and four times that. */
struct int_list program_percentages(const struct options *options, int copies)
{
    struct int_list percentages = options->mps_thread_percentages;
    for (int total = 100; total <= 400 && !options->mps_thread_percentages.count; total *= 2)
        list_add(&percentages, (int)fmin(LOOSEST_PERCENTAGE, ceil((double)total / copies)));
    return percentages;
}

int measurement_copy_lanes(const struct measurement *m, int position)
{
    const struct lane *lanes = m->layout->lanes;
    int count = 0;
    for (int i = position - lanes[position].local_index;
         i < m->lanes && lanes_share_node(&lanes[i], &lanes[position]); i++) {
        if (!measurement_shares_process(m, i, position))
            continue;
        if (i < position)
            return 0;
        count++;
    }
    return count;
}

int measurement_copy_work(const struct measurement *m, int position)
{
    const int lanes = measurement_copy_lanes(m, position);
    return lanes > 1 && !program_mentions(m->program, PLACEHOLDER_RANKS) ? 1 : lanes;
}

static void check_placeholders(struct measurement *m)
{
    if (m->mode == MODE_SINGLE && !program_mentions(m->program, PLACEHOLDER_RANKS))
        TEXT_SET(m->skip, "single is one copy that does the work of several, and the program must "
                          "be told how many: put " PLACEHOLDER_RANKS " in its arguments");
    else if (m->streams > 1 && !program_mentions(m->program, PLACEHOLDER_STREAMS))
        TEXT_SET(m->skip, "the program must be told how many streams to use: "
                          "put " PLACEHOLDER_STREAMS " in its arguments");
}

/* Unless the plan has one with the same id. */
static void add(struct plan *plan, struct measurement m)
{
    m.usage = layout_usage(m.layout, m.lanes);
    for (const struct measurement *other = plan->items; other < plan->items + plan->count; other++)
        if (other->lanes == m.lanes && other->usage.devices == m.usage.devices &&
            other->mode == m.mode && other->streams == m.streams &&
            other->mps_thread_percentage == m.mps_thread_percentage)
            return;
    m.workload = WORKLOAD_PROGRAM;
    m.program = &plan->options->program;
    m.size_class = SIZE_GIVEN;
    m.dormant = program_is_searched(plan->options);
    plan_check_feasible(&m, true);
    if (!m.skip[0])
        check_placeholders(&m);
    if (plan->count <= PLAN_MAX) /* one too many shows that the plan is too long */
        plan->items[plan->count++] = m;
}

struct settings {
    struct int_list modes, percentages, streams;
};

static void add_settings(struct plan *plan, const struct settings *settings,
                         const struct layout *layout, int lanes)
{
    struct measurement m = {.layout = layout, .lanes = lanes};
    for (int i = 0; i < settings->modes.count; i++) {
        m.mode = (enum mode)settings->modes.values[i];
        const struct int_list limits = m.mode == MODE_MPS ? settings->percentages : LIST(0);
        for (int j = 0; j < limits.count * settings->streams.count; j++) {
            m.mps_thread_percentage = limits.values[j % limits.count];
            m.streams = settings->streams.values[j / limits.count];
            add(plan, m);
        }
    }
}

/* 1, 2, 4 ... all, in whole MPI ranks. */
static struct int_list usual_ranks(const struct plan *plan)
{
    const struct int_list all = plan_rank_counts(plan->spread, 2);
    struct int_list whole = {0};
    list_add(&whole, plan->options->gpus_per_rank);
    for (int i = 0; i < all.count; i++)
        if (all.values[i] % plan->options->gpus_per_rank == 0)
            list_add(&whole, all.values[i]);
    return whole;
}

static struct int_list given_or(struct int_list given, struct int_list otherwise)
{
    return given.count ? given : otherwise;
}

static void add_given(struct plan *plan, const struct layout *shares)
{
    const struct options *o = plan->options;
    const bool gate = o->program.against[0];
    const struct settings settings = {.modes =
                                          given_or(o->modes, gate ? LIST(MODE_MULTI) : ALL_MODES),
                                      .percentages = given_or(o->mps_thread_percentages, LIST(0)),
                                      .streams = given_or(o->streams, LIST(1))};
    /* One copy goes with the shares, so that it gets all the CPUs that they divide. */
    const bool wants_one = !o->ranks.count && !gate;
    if (o->share.count && (wants_one || list_has(&o->ranks, 1)))
        add_settings(plan, &settings, &shares[1], 1);
    for (int i = 0; i < o->share.count; i++)
        add_settings(plan, &settings, &shares[o->share.values[i]], o->share.values[i]);

    struct int_list ranks = o->ranks;
    if (!ranks.count && !o->share.count)
        ranks = gate ? LIST(plan->spread->count) : usual_ranks(plan);
    for (int i = 0; i < ranks.count; i++)
        add_settings(plan, &settings, plan->spread, ranks.values[i]);
}

/* All that a search might come to. */
static void add_candidates(struct plan *plan, const struct layout *shares)
{
    const struct options *o = plan->options;
    const bool on_gpu = plan->spread->backend == BACKEND_CUDA;
    struct settings settings = {.modes = ALL_MODES, .streams = LIST(1)};
    for (int copies = 1; copies <= program_most_sharers(o, plan->spread->backend); copies++) {
        settings.percentages = program_percentages(o, copies);
        if (!o->mps_thread_percentages.count)
            list_add(&settings.percentages, 0);
        add_settings(plan, &settings, &shares[copies], copies);
    }
    const struct int_list ranks = usual_ranks(plan);
    settings.modes = LIST(MODE_MULTI, MODE_SINGLE);
    for (int i = 0; i < ranks.count; i++)
        if (!on_gpu || layout_usage(plan->spread, ranks.values[i]).most_on_device == 1)
            add_settings(plan, &settings, plan->spread, ranks.values[i]);
}

enum status plan_make_for_program(const struct options *options, const struct layout *spread,
                                  const struct layout *shares, struct plan *plan)
{
    *plan = (struct plan){.options = options, .spread = spread};
    TRY(plan_check_options(plan));
    plan->items = allocate(PLAN_MAX + 1, sizeof *plan->items);
    if (program_is_searched(options))
        add_candidates(plan, shares);
    else
        add_given(plan, shares);
    plan_sort(plan);
    return plan_check_length(plan);
}
