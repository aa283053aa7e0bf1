/* One test on the lanes that are still in: who takes part, what is measured, what is kept. */
#include <stdlib.h>
#include <string.h>

#include "rank/commands/accept/live_test.h"
#include "rank/plan/training.h"
#include "rank/record/json.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

enum { BF16_CAPABILITY = 80 };

int step_width(const struct live_test *live, int position)
{
    const struct lane *lanes = live->all->lanes;
    int width = 0;
    for (int i = position - lanes[position].local_index;
         i < live->all->count && lanes_share_node(&lanes[position], &lanes[i]); i++)
        width += !(live->exclusions[i] & EXCLUDED_UNFIT);
    return width;
}

/* Training has a figure for each GPU, but they work together. */
static bool works_alone(enum test test)
{
    return tests[test].scope == SCOPE_GPU && !tests[test].needs_two && test != TEST_TRAIN;
}

static bool takes_part(const struct live_test *live, int position, enum test test, const int *only)
{
    const unsigned exclusion = live->exclusions[position];
    const int leader = live->all->lanes[position].node.leader;
    if (exclusion & EXCLUDED_UNFIT || (live->width && step_width(live, position) != live->width))
        return false;
    if (only)
        return leader == only[0] || leader == only[1];
    /* A failed node's other GPUs are still tested each by itself, so that one repair will do. */
    if (works_alone(test))
        return true;
    return !(exclusion & EXCLUDED_NODE_FAILED) &&
           !(exclusion & EXCLUDED_SUSPECT && TEST_BIT(test) & NETWORK_TESTS);
}

bool step_choose_lanes(struct live_test *live, enum test test, const int *only)
{
    const struct layout *all = live->all;
    struct layout *layout = &live->layout;
    int *chosen = allocate((size_t)all->count, sizeof *chosen), count = 0, nodes = 0;
    for (int first = 0, end = 0; first < all->count; first = end) {
        const int before = count;
        for (; end < all->count && lanes_share_node(&all->lanes[first], &all->lanes[end]); end++)
            if (takes_part(live, end, test, only))
                chosen[count++] = end;
        count = tests[test].needs_two && count - before < 2 ? before : count;
        nodes += count > before;
    }
    const bool enough = nodes >= (TEST_BIT(test) & NETWORK_TESTS ? 2 : 1) &&
                        (all->backend == BACKEND_CUDA || !tests[test].needs_gpu);
    if (enough && (count != layout->count ||
                   memcmp(chosen, live->positions, (size_t)count * sizeof *chosen) != 0)) {
        session_stop(&live->runner.session, STOP_IN_ORDER);
        layout->count = count;
        for (int i = 0; i < count; i++) {
            struct lane *lane = &layout->lanes[i];
            live->positions[i] = chosen[i];
            *lane = all->lanes[chosen[i]];
            lane->local_index =
                i > 0 && lanes_share_node(lane, lane - 1) ? lane[-1].local_index + 1 : 0;
        }
    }
    free(chosen);
    return enough;
}

static int workload_of(enum test test)
{
    int i = 0;
    while (strcmp(workload_catalog[i].name, tests[test].workload) != 0 ||
           (tests[test].variant && strcmp(workload_catalog[i].variant, tests[test].variant) != 0))
        i++;
    return i;
}

/* What training runs on: the tensor cores. */
static enum dtype product_type(const struct layout *all)
{
    for (int i = 0; i < all->count; i++)
        if (all->lanes[i].place.visible_count &&
            all->lanes[i].place.gpu.capability < BF16_CAPABILITY)
            return DTYPE_F16;
    return all->backend == BACKEND_CUDA ? DTYPE_BF16 : DTYPE_F32;
}

static void choose_extent(struct live_test *live, enum test test)
{
    struct measurement *m = &live->measurement;
    const struct options *options = live->plan.options;
    const struct extent_list *given =
        workload_catalog[m->workload].shaped ? &options->shapes : &options->sizes;
    struct extent *known = &live->extents[test];
    m->extent = given->count ? given->values[0] : *known;
    m->size_class = m->extent.bytes || m->extent.shape.m ? SIZE_GIVEN : SIZE_LARGE;
    plan_choose_sizes(&live->plan); /* a size that does not fit leaves its reason in m->skip */
    *known = m->extent;
}

/* Under per-task isolation NCCL fails or takes a detour, and sound nodes would be blamed. */
static void check_feasible(struct measurement *m)
{
    static const char *const remedies_of_run[] = {": use --modes", ": use --transport"};
    plan_check_feasible(m);
    for (int i = 0; i < m->lanes && m->transport == TRANSPORT_NCCL && !m->skip[0]; i++)
        if (!m->layout->lanes[i].leader_can_open)
            TEXT_SET(m->skip,
                     "on %s each task is confined to its own GPU, which breaks NCCL's peer "
                     "access: " UNCONFINE_REMEDY,
                     m->layout->lanes[i].node.host);
    for (int i = 0; i < COUNT_OF(remedies_of_run); i++) {
        char *remedy = strstr(m->skip, remedies_of_run[i]);
        if (remedy)
            *remedy = '\0';
    }
}

struct result *step_plan(struct live_test *live, enum test test, int round)
{
    struct runner *runner = &live->runner;
    struct measurement *m = &live->measurement;
    const struct layout *layout = &live->layout;
    const enum scope scope = tests[test].scope;
    const int workload = workload_of(test);
    const struct workload_info *info = &workload_catalog[workload];
    const enum mode mode = info->in_pairs ? MODE_SINGLE : MODE_MULTI;
    /* A burn needs the memory that earlier tests' communicators hold. */
    if (mode != m->mode || live->burning)
        session_stop(&runner->session, STOP_IN_ORDER);
    record_free(&live->record);
    grouping_free(live->grouping);
    live->grouping =
        scope == SCOPE_NODE || scope == SCOPE_PAIR
            ? grouping_make(layout, layout->count,
                            scope == SCOPE_NODE ? GROUPS_NODE : GROUPS_NODE_PAIRS, round)
            : NULL;
    *m = (struct measurement){.workload = workload,
                              .dtype = info->shaped ? product_type(live->all) : DTYPE_F32,
                              .alone = info->each_alone,
                              .memory_limit.fraction = live->burning ? BURN_MEMORY_SHARE : 0,
                              .mode = mode,
                              .layout = layout,
                              .lanes = layout->count,
                              .streams = 1,
                              .usage = layout_usage(layout, layout->count),
                              .grouping = live->grouping};
    live->plan = (struct plan){runner->plan.options, layout, runner->plan.packed, 1, m};
    if (info->trains) {
        m->dtype = training_dtype(layout);
        m->size_class = SIZE_GIVEN;
        plan_add_training(&live->plan, m);
    }
    plan_choose_transport(&live->plan, m);
    check_feasible(m);
    if (info->sizeless)
        plan_choose_sizes(&live->plan);
    else
        choose_extent(live, test);
    record_open(&live->record, &live->plan);

    char label[96];
    measurement_label(m, label, sizeof label);
    if (runner->start->cluster.rank == 0)
        log_message("%s: %s on %d rank%s of %d node%s", test_names[test], label, m->lanes,
                    text_plural(m->lanes), m->usage.nodes, text_plural(m->usage.nodes));
    return live->record.results;
}

cJSON *step_keep(struct live_test *live)
{
    if (live->runner.start->cluster.rank != 0)
        return NULL;
    cJSON *scratch = cJSON_CreateObject();
    report_add_results(scratch, &live->record);
    cJSON *entry = cJSON_DetachItemFromArray(json_member(scratch, "results"), 0);
    cJSON_Delete(scratch);

    char id[ID_MAX + 32];
    TEXT_SET(id, "%s%s", json_text(entry, "id"), live->burning ? "/burn" : "");
    const size_t length = strlen(id);
    int attempt = 1;
    for (const cJSON *other = live->results->child; other; other = other->next) {
        const char *taken = json_text(other, "id");
        attempt +=
            text_starts(taken, id) && (!taken[length] || text_starts(taken + length, "/attempt="));
    }
    if (attempt > 1)
        TEXT_ADD(id, "/attempt=%d", attempt);
    cJSON_ReplaceItemInObjectCaseSensitive(entry, "id", cJSON_CreateString(id));
    cJSON_AddItemToArray(live->results, entry);
    return entry;
}

void step_fail(struct live_test *live, enum test test, struct fault *fault)
{
    const bool refused = fault->outcome == RESULT_SKIPPED;
    if (live->runner.start->cluster.rank == 0)
        log_message("%s", fault->text);
    session_stop(&live->runner.session, refused ? STOP_AFTER_REFUSAL : STOP_AFTER_FAULT);
    /* A refusal that concerns all says nothing against any GPU, and other tests may well run. */
    const bool alone = works_alone(test);
    const int count = refused && (!alone || fault->count == live->layout.count) ? 0 : fault->count;
    for (int i = 0; i < count; i++) {
        const int position = live->positions[fault->blamed[i].position];
        const struct lane *lane = &live->all->lanes[position];
        if (!(TEST_BIT(test) & NETWORK_TESTS))
            live->exclusions[position] |= EXCLUDED_UNFIT;
        for (int j = position - lane->local_index;
             tests[test].scope == SCOPE_PAIR && j < live->all->count &&
             lanes_share_node(lane, &live->all->lanes[j]);
             j++)
            live->exclusions[j] |= EXCLUDED_SUSPECT;
    }
    result_end(live->record.results, fault);
}
