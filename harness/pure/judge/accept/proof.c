/* A node fails only for a fault that is its own. Unless a problem shows that by its nature, it has
 * to set the node apart from comparable nodes. One that does not makes the node UNTESTED. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/steps.h"
#include "shared/base/slow.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"

/* One in this many of the other nodes must be free of a problem for it to be a node's own. */
enum { ONE_FREE_IN = 4 };

/* Problems of the same kind are the same fault. */
struct kind {
    const char *model; /* "" for a node that shows no GPU, which is compared with all */
    enum cause cause;
    enum test test; /* TEST_COUNT for any */
    int variety;
};

struct charge {
    struct kind kind;
    struct node *node;
    struct found_problem *found;
};

/* Causes that one fault may show as. */
static enum cause family_of(enum cause cause)
{
    switch (cause) {
    case CAUSE_BELOW_FLOOR:
        return CAUSE_SLOW;
    case CAUSE_PORT_RATE:
        return CAUSE_PORT_COUNT;
    case CAUSE_GPU_HANG:
    case CAUSE_DRIVER_HANG:
        return CAUSE_HANG;
    case CAUSE_GPU_CRASH:
    case CAUSE_DRIVER_CRASH:
        return CAUSE_CRASH;
    default:
        return cause;
    }
}

static struct kind kind_of(const struct node *node, const struct problem *problem)
{
    /* A fault of the job, such as a short timeout, strikes each node in whichever test it may. */
    const bool in_any_test = problem->cause == CAUSE_HANG || problem->cause == CAUSE_CRASH ||
                             problem->cause == CAUSE_THROTTLED;
    return (struct kind){.model = node_model(node),
                         .cause = family_of(deciding_failure(problem).cause),
                         .test = in_any_test ? TEST_COUNT : problem->test,
                         .variety = problem->variety};
}

static int compare_kinds(const struct kind *a, const struct kind *b)
{
    const int keys[] = {strcmp(a->model, b->model), (int)a->cause - (int)b->cause,
                        (int)a->test - (int)b->test,
                        (a->variety > b->variety) - (a->variety < b->variety)};
    return first_difference(keys, COUNT_OF(keys));
}

static int by_kind_then_node(const void *first, const void *second)
{
    const struct charge *a = first, *b = second;
    const int order = compare_kinds(&a->kind, &b->kind);
    if (order)
        return order;
    if (a->node != b->node)
        return a->node < b->node ? -1 : 1;
    return (a->found > b->found) - (a->found < b->found);
}

/* The charges of one kind, by node. */
struct charges {
    struct charge *first, *end;
    int nodes;                  /* that they are against */
    int free_nodes[TEST_COUNT]; /* comparable nodes that came through the test without one */
    struct rated_part *degrees; /* for each of `nodes`, its lowest share; NULL if one has none */
};

static bool starts_node(const struct charges *all, const struct charge *charge)
{
    return charge == all->first || charge->node != charge[-1].node;
}

static void count_completed(const struct node *node, int counts[TEST_COUNT], int step)
{
    const unsigned completed = node->device_count ? node_completed_tests(node) : 0;
    for (enum test test = 0; test < TEST_COUNT; test++)
        if (completed & TEST_BIT(test))
            counts[test] += step;
}

static void count_nodes(const struct fleet *fleet, struct charges *all)
{
    const char *model = all->first->kind.model;
    for (const struct node *node = fleet->nodes; node < fleet->nodes + fleet->node_count; node++)
        if (!*model || strcmp(node_model(node), model) == 0)
            count_completed(node, all->free_nodes, 1);
    for (const struct charge *charge = all->first; charge < all->end; charge++) {
        if (starts_node(all, charge)) {
            all->nodes++;
            count_completed(charge->node, all->free_nodes, -1);
        }
    }
}

static void compare_degrees(struct charges *all, double margin)
{
    for (const struct charge *charge = all->first; charge < all->end; charge++)
        if (!(charge->found->problem.share > 0))
            return;
    all->degrees = allocate((size_t)all->nodes, sizeof *all->degrees);
    int count = 0;
    for (const struct charge *charge = all->first; charge < all->end; charge++) {
        if (starts_node(all, charge)) {
            all->degrees[count] = (struct rated_part){.value = INFINITY, .owner = count};
            count++;
        }
        struct rated_part *degree = &all->degrees[count - 1];
        degree->value = fmin(degree->value, charge->found->problem.share);
    }
    slow_compare(all->degrees, count, margin);
}

static bool is_charged(const struct charges *all, const struct device *device)
{
    for (const struct charge *charge = all->first; charge < all->end; charge++) {
        const struct found_problem *found = charge->found;
        if (!found->has_device)
            return true;
        if (strcmp(found->uuid, device->uuid) == 0 && (*found->uuid || found->rank == device->rank))
            return true;
    }
    return false;
}

/* All the charges are against this one node. Its GPUs share its set-up, so they tell only of the
 * hardware. */
static bool has_free_device(const struct charges *all, const struct node *node)
{
    if (causes[all->first->kind.cause].party != PARTY_HARDWARE)
        return false;
    for (int i = 0; i < node->device_count; i++)
        if (!is_charged(all, &node->devices[i]))
            return true;
    return false;
}

enum weight { IS_ITS_OWN, IS_SHARED, HAS_NO_COMPARISON };

/* `place` is that of the charge's node among those charged. */
static enum weight weigh(const struct charges *all, const struct charge *charge, int place)
{
    const struct problem *problem = &charge->found->problem;
    const int free_nodes = all->free_nodes[problem->test], others = free_nodes + all->nodes - 1;
    if (problem->proof == PROOF_BY_NATURE)
        return IS_ITS_OWN;
    if (others == 0)
        return problem->proof == PROOF_REPORTED || has_free_device(all, charge->node)
                   ? IS_ITS_OWN
                   : HAS_NO_COMPARISON;
    if (ONE_FREE_IN * free_nodes >= others)
        return IS_ITS_OWN;
    if (all->degrees && falls_short(problem->share, all->degrees[place].usual))
        return IS_ITS_OWN;
    return IS_SHARED;
}

/* How to accept what may be the machine's design, after a blank; or nothing. */
static void append_tolerance(enum cause cause, char *out, size_t size)
{
    if (causes[cause].tolerable && causes[cause].proof == PROOF_COMPARISON)
        text_append(out, size, " If it is by design, add \"%s\" to \"tolerate\" in the criteria.",
                    causes[cause].name);
}

static void spare(struct found_problem *found, enum weight weight)
{
    char caveat[256];
    found->problem.grade = GRADE_UNTESTED;
    found->shared = weight == IS_SHARED;
    TEXT_SET(caveat, "%s",
             found->shared ? "Most comparable nodes have this too."
                           : "It may not be the node's fault, since nothing comparable is known to "
                             "be free of it: test it beside a sound node.");
    append_tolerance(found->problem.cause, caveat, sizeof caveat);
    free(found->caveat);
    found->caveat = duplicate(caveat);
}

/* Says once, as a problem of the cluster, what the nodes have in common. */
static void report_shared(struct fleet *fleet, const struct charges *all,
                          const struct charge *example)
{
    struct problem problem = example->found->problem;
    char lead[400];
    TEXT_SET(
        lead,
        "%d of %d comparable nodes have the same problem, which alone drains none of them: look at "
        "the job and at what they share.",
        all->nodes, all->nodes + all->free_nodes[problem.test]);
    append_tolerance(problem.cause, lead, sizeof lead);
    problem.is_latest = true;
    fleet_problem(fleet, NULL, problem, "%s On %s: %s", lead, example->node->host,
                  example->found->text);
}

static void weigh_kind(struct fleet *fleet, struct charges all)
{
    const struct charge *example = NULL;
    count_nodes(fleet, &all);
    compare_degrees(&all, criteria_outlier_margin(fleet->criteria));
    int place = -1;
    for (const struct charge *charge = all.first; charge < all.end; charge++) {
        struct found_problem *found = charge->found;
        place += starts_node(&all, charge);
        const enum weight weight = weigh(&all, charge, place);
        if (found->problem.grade != GRADE_FAIL || weight == IS_ITS_OWN)
            continue;
        spare(found, weight);
        if (found->shared && !example)
            example = charge;
    }
    if (example)
        report_shared(fleet, &all, example);
    free(all.degrees);
}

void weigh_proof(struct fleet *fleet)
{
    struct charge *charges = NULL;
    int count = 0;
    for (struct node *node = fleet->nodes; node < fleet->nodes + fleet->node_count; node++) {
        for (int i = 0; i < node->problems.count; i++) {
            struct found_problem *found = &node->problems.items[i];
            if (found->problem.grade == GRADE_WARNING)
                continue;
            charges = grow_array(charges, count, sizeof *charges);
            charges[count++] = (struct charge){kind_of(node, &found->problem), node, found};
        }
    }
    if (count)
        qsort(charges, (size_t)count, sizeof *charges, by_kind_then_node);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_kinds(&charges[end].kind, &charges[first].kind) == 0)
            end++;
        weigh_kind(fleet, (struct charges){.first = charges + first, .end = charges + end});
    }
    free(charges);
}
