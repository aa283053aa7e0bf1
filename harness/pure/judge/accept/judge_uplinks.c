/* The links between leaf switches. A switch is named if its nodes do badly with every other switch
 * and those do well with somebody. No node is to blame for that. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/blame.h"
#include "pure/judge/accept/crossings.h"
#include "pure/judge/accept/steps.h"
#include "shared/base/name_list.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"

enum { SWITCHES_NAMED = 6 };

/* One switch's crossings under one load. */
struct tally {
    int good, bad;
    const struct crossing *example; /* the best of the bad ones */
};

struct leaf_switch {
    const char *name;
    struct tally alone, loaded;
    bool is_named;   /* in the problem that is being put together */
    bool is_settled; /* it has been named, or a later run has measured it */
};

/* The switches of one run, by name. */
struct run {
    struct fleet *fleet;
    struct crossings crossings;
    struct leaf_switch *switches;
    int count;
};

static struct leaf_switch *find_switch(const struct run *run, const char *name)
{
    for (struct leaf_switch *s = run->switches; s < run->switches + run->count; s++)
        if (strcmp(s->name, name) == 0)
            return s;
    return NULL;
}

static void tally_add(struct tally *tally, const struct crossing *crossing)
{
    tally->good += !crossing->bad;
    tally->bad += crossing->bad;
    if (crossing->bad && (!tally->example || crossing->value > tally->example->value))
        tally->example = crossing;
}

static void count_crossing(struct run *run, const struct crossing *crossing, const char *name)
{
    struct leaf_switch *s = find_switch(run, name);
    if (!s) {
        run->switches = grow_array(run->switches, run->count, sizeof *s);
        *(s = &run->switches[run->count++]) = (struct leaf_switch){.name = name};
    }
    tally_add(crossing->loaded ? &s->loaded : &s->alone, crossing);
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(((const struct leaf_switch *)a)->name, ((const struct leaf_switch *)b)->name);
}

static struct run run_of(struct fleet *fleet, const char *date)
{
    struct run run = {.fleet = fleet, .crossings = crossings_of_run(fleet, date)};
    for (int i = 0; i < 2 * run.crossings.count; i++)
        count_crossing(&run, &run.crossings.items[i / 2],
                       run.crossings.items[i / 2].switches[i % 2]);
    if (run.count)
        qsort(run.switches, (size_t)run.count, sizeof *run.switches, by_name);
    return run;
}

static bool is_cut_off(const struct leaf_switch *s)
{
    return s->alone.bad > 0 && s->alone.good == 0 && s->loaded.good == 0;
}

/* The switch at the crossing's other end; NULL if `s` is at neither. */
static struct leaf_switch *across(const struct run *run, const struct crossing *crossing,
                                  const struct leaf_switch *s)
{
    for (int side = 0; side < 2; side++)
        if (strcmp(crossing->switches[side], s->name) == 0)
            return find_switch(run, crossing->switches[!side]);
    return NULL;
}

static bool met_sound_switch(const struct run *run, const struct leaf_switch *s)
{
    for (int i = 0; i < run->crossings.count; i++) {
        const struct leaf_switch *other = across(run, &run->crossings.items[i], s);
        if (other && !is_cut_off(other))
            return true;
    }
    return false;
}

/* Under full load, towards the switches that are not cut off. Gives the best of its slow crossings
 * if those are the most, and otherwise NULL. */
static const struct crossing *find_congestion(const struct run *run, const struct leaf_switch *s)
{
    struct tally tally = {0};
    for (const struct crossing *c = run->crossings.items;
         c < run->crossings.items + run->crossings.count; c++) {
        const struct leaf_switch *other = c->loaded && c->value > 0 ? across(run, c, s) : NULL;
        if (other && !is_cut_off(other))
            tally_add(&tally, c);
    }
    return s->alone.good > 0 && tally.bad > tally.good ? tally.example : NULL;
}

static struct problem problem_of(const struct run *run, const struct crossing *example)
{
    struct problem problem = {.grade = GRADE_FAIL,
                              .test = TEST_UPLINKS,
                              .cause = CAUSE_SWITCH,
                              .report = example->result.report,
                              .row = example->result.row,
                              .date = example->result.report->when,
                              .is_latest = true};
    if (example->value == 0) {
        problem.exit_status = problem.row->status == ROW_WRONG ? STATUS_WRONG : STATUS_FAULT;
        return problem;
    }
    problem.unit = tests[TEST_UPLINKS].unit;
    problem.value = example->value;
    problem.expected = example->inside;
    problem.basis = "the same ranks inside their leaves";
    if (example->on_cpu && !json_member(run->fleet->criteria, "outlier_percent"))
        problem.grade = GRADE_WARNING;
    return problem;
}

static struct description describe_outcome(const struct crossing *example)
{
    const struct row *row = example->result.row;
    struct description out;
    if (example->value == 0)
        TEXT_SET(out.text, "%.300s", row->what);
    else
        TEXT_SET(out.text, "%s gave %s, and %s inside a leaf.", row->label,
                 describe_rate(example->value, row->unit).text,
                 describe_rate(example->inside, row->unit).text);
    return out;
}

/* Adds the switches that are marked to the problem, and lists them. Gives how many there are. */
static int take_named(struct run *run, struct problem *problem, char *list, size_t size)
{
    struct name_list names = {.out = list, .size = size, .most = SWITCHES_NAMED};
    for (struct leaf_switch *s = run->switches; s < run->switches + run->count; s++) {
        if (!s->is_named)
            continue;
        problem_add_switch(run->fleet, problem, s->name);
        name_list_add(&names, "%s", s->name);
        s->is_named = false;
        s->is_settled = true;
    }
    return name_list_end(&names);
}

/* Switches that met only each other cannot be told apart, so they are named together. */
static void report_cut_off(struct run *run, struct leaf_switch *first)
{
    struct problem problem = problem_of(run, first->alone.example);
    char names[1024] = "";
    first->is_named = true;
    if (!met_sound_switch(run, first))
        for (struct leaf_switch *s = run->switches; s < run->switches + run->count; s++)
            s->is_named |= is_cut_off(s) && !s->is_settled && !met_sound_switch(run, s);
    const bool several = take_named(run, &problem, names, sizeof names) > 1;
    fleet_problem(
        run->fleet, NULL, problem,
        "%s %s, every pair that was tried did badly: %s %s That drains no node. Next: %s.",
        several ? "between the switches" : "from switch", names,
        describe_outcome(first->alone.example).text,
        several ? "The uplinks of any of them, or the spine, may be the cause."
                : "The other switches did well with each other.",
        causes[CAUSE_SWITCH].next_step);
}

/* An oversubscribed fabric is so by design, and only its owner knows by how much. */
static void report_congested(struct run *run)
{
    const struct crossing *slowest = NULL;
    char names[1024] = "";
    for (struct leaf_switch *s = run->switches; s < run->switches + run->count; s++) {
        const struct crossing *example = s->is_settled ? NULL : find_congestion(run, s);
        s->is_named = example;
        if (example && (!slowest || example->value < slowest->value))
            slowest = example;
    }
    if (!slowest)
        return;
    struct problem problem = problem_of(run, slowest);
    problem.grade = GRADE_WARNING;
    take_named(run, &problem, names, sizeof names);
    fleet_problem(
        run->fleet, NULL, problem,
        "the uplinks of %s carry one node's traffic in full, but not that of all at once: "
        "%s Unless they are oversubscribed by design, some are down or slow.",
        names, describe_outcome(slowest).text);
}

/* Pairs that did badly between two switches that otherwise work. A single slow one may be chance.
 */
static void report_routes(struct run *run)
{
    for (const struct crossing *c = run->crossings.items;
         c < run->crossings.items + run->crossings.count; c++) {
        struct leaf_switch *a = find_switch(run, c->switches[0]),
                           *b = find_switch(run, c->switches[1]);
        if (!c->bad || (c->loaded && c->value > 0) || a->is_settled || b->is_settled)
            continue;
        struct problem problem = problem_of(run, c);
        char names[1024] = "";
        problem.grade = c->value > 0 ? GRADE_WARNING : problem.grade;
        problem.cause = c->value > 0 ? CAUSE_SLOW_LINK : CAUSE_BOUNDARY;
        a->is_named = b->is_named = true;
        take_named(run, &problem, names, sizeof names);
        a->is_settled = b->is_settled = c->value == 0;
        fleet_problem(run->fleet, NULL, problem,
                      "between the switches %s, some pairs did badly and others well: %s Look at "
                      "single uplinks and at the routing.",
                      names, describe_outcome(c).text);
    }
}

static void judge_run(struct run *run)
{
    for (struct leaf_switch *s = run->switches; s < run->switches + run->count; s++)
        if (is_cut_off(s) && !s->is_settled)
            report_cut_off(run, s);
    report_routes(run);
    report_congested(run);
}

static void mark_nodes(struct fleet *fleet, const struct view *report)
{
    for (const struct row *row = report->rows; row < report->rows + report->row_count; row++) {
        for (int i = 0; row->grouping_kind == GROUPS_UPLINK_PAIRS && i < 2 * row->group_count;
             i++) {
            struct node *node = end_of_group(fleet, row->groups[i / 2].json, i % 2).node;
            if (!node || json_is(row->json, "load", "inside"))
                continue;
            node->measured |= TEST_BIT(TEST_UPLINKS);
            node->tested[TEST_UPLINKS] = report->when;
        }
    }
}

/* Nodes need not take part, so only the cluster can lack the test. */
static void report_if_wanted(struct fleet *fleet)
{
    const struct problem problem = {
        .grade = GRADE_UNTESTED, .test = TEST_UPLINKS, .cause = CAUSE_NOT_RUN};
    bool named = false;
    for (struct node *node = fleet->nodes; node < fleet->nodes + fleet->node_count; node++) {
        node->uncompared |= node->measured & TEST_BIT(TEST_UPLINKS);
        named |= node->required & TEST_BIT(TEST_UPLINKS) && node->report &&
                 user_named_test(fleet, node->report, TEST_UPLINKS);
    }
    if (named)
        fleet_problem(
            fleet, NULL, problem,
            "uplinks was not judged. It needs --fabric or Slurm's topology, working nodes "
            "under two leaves, and two such nodes under one of them.");
}

/* From the newest run back. Each switch is judged by the newest that measured it. */
void judge_uplinks(struct fleet *fleet)
{
    cJSON *judged = cJSON_CreateObject();
    for (int i = 0; i < fleet->report_count; i++)
        mark_nodes(fleet, &fleet->reports[i]);
    for (int i = fleet->report_count - 1; i >= 0; i--) {
        const char *date = fleet->reports[i].when;
        if (i > 0 && strcmp(fleet->reports[i - 1].when, date) == 0)
            continue;
        struct run run = run_of(fleet, date);
        for (struct leaf_switch *s = run.switches; s < run.switches + run.count; s++) {
            s->is_settled = json_member(judged, s->name);
            if (!s->is_settled)
                cJSON_AddTrueToObject(judged, s->name);
        }
        judge_run(&run);
        free(run.switches);
        free(run.crossings.items);
    }
    if (!judged->child)
        report_if_wanted(fleet);
    cJSON_Delete(judged);
}
