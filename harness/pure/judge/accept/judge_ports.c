/* Each node's fabric ports, against the criteria and against nodes with the same GPUs. */
#include <stdlib.h>

#include "pure/judge/accept/amounts.h"
#include "pure/judge/accept/ports.h"
#include "pure/judge/accept/steps.h"
#include "shared/base/text.h"

struct group {
    struct fleet *fleet;
    struct amounts totals; /* Gb/s of each node's fabric */
    struct amounts rails;  /* the same without spare ports */
    const struct node *best_connected;
};

/* The ports in the fabric's link layer that are not active: ": mlx5_2:1 is DOWN, ...", or "". */
struct inactive {
    char text[400];
    int count;
};

static struct inactive inactive_ports(const struct node *node, struct fabric fabric)
{
    struct inactive out = {""};
    const cJSON *port = NULL;
    cJSON_ArrayForEach (port, json_member(node->facts, "ports"))
        if (!port_is_active(port) && (!fabric.count || port_is_beside(port, fabric)))
            TEXT_ADD(out.text, "%s %s is %s", out.count++ ? "," : ":", json_text(port, "name"),
                     json_text(port, "state"));
    return out;
}

static bool runs_at_fabric_rate(const struct node *node, const char *name)
{
    const cJSON *port = NULL;
    cJSON_ArrayForEach (port, json_member(node->facts, "ports"))
        if (json_is(port, "name", name))
            return port_is_active(port) && json_int(port, "gigabits") == node->fabric.gigabits;
    return false;
}

/* It is slower than the port of the same name in a well connected node's fabric. */
static bool is_slowed(const cJSON *port, const struct node *example)
{
    return port_is_active(port) && port_is_beside(port, example->fabric) &&
           json_int(port, "gigabits") < example->fabric.gigabits &&
           runs_at_fabric_rate(example, json_text(port, "name"));
}

static int count_slowed(const struct node *node, const struct node *example)
{
    const cJSON *port = NULL;
    int count = 0;
    cJSON_ArrayForEach (port, json_member(node->facts, "ports"))
        count += is_slowed(port, example);
    return count;
}

static void report_slowed(const struct group *group, struct node *node, double share)
{
    const struct fabric usual = group->best_connected->fabric;
    const cJSON *port = NULL;
    cJSON_ArrayForEach (port, json_member(node->facts, "ports")) {
        const int own = json_int(port, "gigabits");
        struct problem problem = wrong_amount(CAUSE_PORT_RATE, "Gb/s", own, usual.gigabits);
        problem.share = share;
        problem.port = json_text(port, "name");
        if (is_slowed(port, group->best_connected))
            fleet_problem(
                group->fleet, node, problem,
                "port %s runs at %d Gb/s; expected %d, as on comparable nodes. Check its cable.",
                json_text(port, "name"), own, usual.gigabits);
    }
}

/* In Gb/s. One other node alone does not show that its spare ports belong on this one. */
static int expected_total(const struct group *group, const struct node *node)
{
    const int own = fabric_total(node->fabric);
    const int rails = amounts_high(&group->rails, rails_total(node));
    const int usual = group->totals.count > 2 ? amounts_usual(&group->totals, own) : 0;
    return rails > usual ? rails : usual;
}

/* A kind of node with less has it in every port, or lacks the adapters. A fault leaves a port that
 * is down, or slower than its neighbours. */
static bool has_less_by_design(const struct group *group, const struct node *node, int expected)
{
    const int slowed = count_slowed(node, group->best_connected);
    return !inactive_ports(node, group->best_connected->fabric).count &&
           (slowed == 0 || node->fabric.gigabits < group->best_connected->fabric.gigabits) &&
           amounts_show_design(&group->totals, fabric_total(node->fabric), expected);
}

/* False for so little that it may be a spare port for storage or management, which sites cable on
 * only some nodes. */
static bool is_fabric(int gigabits)
{
    return gigabits >= LEAST_FABRIC_GIGABITS;
}

/* False if it has no less than comparable nodes. */
static bool judge_against_others(const struct group *group, struct node *node,
                                 bool count_is_settled)
{
    const struct fabric usual = group->best_connected->fabric;
    const int own = fabric_total(node->fabric), expected = expected_total(group, node);
    if (own >= expected || !is_fabric(expected) || has_less_by_design(group, node, expected))
        return false;
    const int slowed = count_slowed(node, group->best_connected);
    const int wanted = expected / usual.gigabits;
    const int at_full_rate = node->fabric.gigabits == usual.gigabits ? node->fabric.count : 0;
    const double share = (own + 1.0) / expected;
    report_slowed(group, node, share);
    if (count_is_settled || (slowed && slowed + at_full_rate >= wanted))
        return slowed;
    struct problem problem = wrong_amount(CAUSE_PORT_COUNT, "ports", node->fabric.count, wanted);
    problem.share = share;
    fleet_problem(group->fleet, node, problem,
                  "its fabric has %s; expected %d Gb/s in all, as on comparable nodes%s.",
                  fabric_describe(node->fabric).text, expected, inactive_ports(node, usual).text);
    return true;
}

/* The number may be that of the fabric's ports, or of all active ones. */
static void judge_stated_count(struct fleet *fleet, struct node *node, const cJSON *stated)
{
    const int own = active_port_count(node);
    const struct inactive inactive = inactive_ports(node, node->fabric);
    const int complete = node->fabric.count + inactive.count;
    struct problem problem =
        wrong_amount(CAUSE_PORT_COUNT, "ports", own, criteria_first_count(stated));
    char wanted[64];
    criteria_describe(stated, wanted, sizeof wanted);
    if (criteria_allow_count(stated, node->fabric.count))
        return;
    if (!criteria_allow_count(stated, own)) {
        problem.proof = PROOF_BY_CRITERIA;
        if (has_hidden_adapters(node))
            problem.grade = GRADE_UNTESTED;
        fleet_problem(fleet, node, problem,
                      "it has %d active RDMA port%s; expected %s, by the criteria%s.%s", own,
                      text_plural(own), wanted, inactive_ports(node, (struct fabric){0}).text,
                      has_hidden_adapters(node) ? " The job cannot see all its adapters." : "");
    } else if (inactive.count && criteria_allow_count(stated, complete) &&
               rail_count(node, complete) == complete) {
        problem.grade = GRADE_UNTESTED;
        problem.value = node->fabric.count;
        fleet_problem(fleet, node, problem,
                      "it has the criteria's %s active ports only with those outside its fabric, "
                      "which has %s%s. If that is by design, state %d.",
                      wanted, fabric_describe(node->fabric).text, inactive.text,
                      node->fabric.count);
    }
}

/* Where the fabric has a port for each GPU, slower ones beside it are for storage. */
static void warn_of_slower(struct fleet *fleet, struct node *node)
{
    const struct fabric fabric = node->fabric;
    const cJSON *port = NULL;
    cJSON_ArrayForEach (port, json_member(node->facts, "ports")) {
        const int own = json_int(port, "gigabits");
        struct problem problem = wrong_amount(CAUSE_PORT_RATE, "Gb/s", own, fabric.gigabits);
        problem.grade = GRADE_WARNING;
        problem.port = json_text(port, "name");
        if (port_is_active(port) && port_is_beside(port, fabric) && own < fabric.gigabits &&
            is_fabric(2 * own) && rail_count(node, fabric.count) < fabric.count)
            fleet_problem(fleet, node, problem,
                          "port %s runs at %d Gb/s, and the rest of its fabric at %d. If it is "
                          "part of that, check its cable.",
                          json_text(port, "name"), own, fabric.gigabits);
    }
}

/* Ports may be uncabled by design, so only the criteria can fail them. */
static void warn_of_inactive(struct fleet *fleet, struct node *node)
{
    const struct fabric idle = idle_fabric(node);
    const struct inactive inactive = inactive_ports(node, idle.count ? idle : node->fabric);
    const struct problem problem = {
        .grade = GRADE_WARNING, .test = TEST_HEALTH, .cause = CAUSE_PORT_COUNT};
    if (inactive.count)
        fleet_problem(fleet, node, problem,
                      "not every RDMA port is active%s. If they should be, state ports_per_node in "
                      "the criteria.",
                      inactive.text);
}

static void judge_node(const struct group *group, struct node *node)
{
    const cJSON *stated = json_member(group->fleet->criteria, "ports_per_node");
    if (stated)
        judge_stated_count(group->fleet, node, stated);
    const bool count_is_settled =
        stated && (criteria_allow_count(stated, node->fabric.count) ||
                   !criteria_allow_count(stated, active_port_count(node)));
    /* judge_network says so if the job cannot see the adapters. */
    if (!has_hidden_adapters(node) && judge_against_others(group, node, count_is_settled))
        return;
    warn_of_slower(group->fleet, node);
    if (!stated)
        warn_of_inactive(group->fleet, node);
}

static void judge_peers(struct fleet *fleet, struct peers peers)
{
    struct group group = {.fleet = fleet, .best_connected = peers.nodes[0]};
    for (int i = 0; i < peers.count; i++) {
        const struct node *node = peers.nodes[i];
        if (!node->facts)
            continue;
        amounts_add(&group.totals, fabric_total(node->fabric));
        amounts_add(&group.rails, rails_total(node));
        if (fabric_total(node->fabric) > fabric_total(group.best_connected->fabric))
            group.best_connected = node;
    }
    amounts_sort(&group.totals);
    amounts_sort(&group.rails);
    for (int i = 0; i < peers.count; i++)
        if (peers.nodes[i]->facts)
            judge_node(&group, peers.nodes[i]);
    free(group.totals.values);
    free(group.rails.values);
}

void judge_ports(struct fleet *fleet)
{
    fleet_for_each_peers(fleet, SAME_MODEL_AND_COUNT, judge_peers);
}
