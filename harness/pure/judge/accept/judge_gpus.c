/* Each node's GPUs: against the criteria, its own PCI bus, and nodes with the same model. */
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/amounts.h"
#include "pure/judge/accept/steps.h"
#include "shared/base/text.h"

/* The nodes that have one model of GPU. */
struct group {
    struct fleet *fleet;
    struct amounts counts;
    const struct node *largest;
};

static bool has_pci(const struct node *node, const char *pci)
{
    const cJSON *gpu = NULL;
    cJSON_ArrayForEach (gpu, json_member(node->facts, "gpus"))
        if (json_is(gpu, "pci", pci))
            return true;
    return false;
}

/* The GPUs on the node's bus that did not work in its latest run. */
struct absent {
    int count;
    const char *first; /* its address, or "" */
};

static struct absent absent_from_bus(const struct node *node)
{
    struct absent absent = {.first = ""};
    const cJSON *pci = NULL;
    cJSON_ArrayForEach (pci, json_member(node->facts, "gpus_on_bus"))
        if (cJSON_IsString(pci) && !has_pci(node, pci->valuestring) && absent.count++ == 0)
            absent.first = pci->valuestring;
    return absent;
}

/* The first address that `complete` has and the node lacks, if it has no others; else "". */
static const char *address_only_in(const struct node *complete, const struct node *node)
{
    const char *missing = "";
    int shared = 0;
    for (int i = 0; i < complete->device_count; i++) {
        if (has_pci(node, complete->devices[i].pci))
            shared++;
        else if (!*missing)
            missing = complete->devices[i].pci;
    }
    return shared == node_gpu_count(node) ? missing : "";
}

/* True if something other than a fault may keep GPUs from the job. */
static bool is_confined(const struct node *node)
{
    static const char *const signs[] = {"CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES",
                                        "SLURM_JOB_ID", "PBS_JOBID"};
    if (json_member(node->facts, "confinement"))
        return *json_text(node->facts, "confinement");
    for (int i = 0; i < COUNT_OF(signs); i++)
        if (*report_variable(node->facts_report, signs[i]))
            return true;
    return false;
}

static bool devices_were_chosen(const struct node *node)
{
    const cJSON *options = json_member(json_member(node->report->json, "run"), "options");
    const cJSON *devices = json_member(options, "devices");
    return devices && !cJSON_IsNull(devices);
}

/* The node has `present` GPUs, and the job was given fewer. */
static void judge_withheld(const struct group *group, struct node *node, int present)
{
    const cJSON *stated = json_member(group->fleet->criteria, "gpus_per_node");
    const int given = node->device_count;
    const bool intended = stated ? criteria_allow_count(stated, given) : devices_were_chosen(node);
    struct problem problem = wrong_amount(CAUSE_NOT_RUN, "GPUs", given, present);
    problem.grade = GRADE_UNTESTED;
    if (given >= present) /* earlier runs were given the others */
        return;
    if (intended)
        fleet_note(group->fleet,
                   "Only the GPUs that the job was given were tested: %d of a node's %d.", given,
                   present);
    else
        fleet_problem(group->fleet, node, problem,
                      "the job was given only %d of its %d GPUs. Check CUDA_VISIBLE_DEVICES, and "
                      "ask the scheduler for whole nodes; or choose GPUs with --devices.",
                      given, present);
}

static void report_count(const struct group *group, struct node *node, struct problem problem,
                         const char *expected)
{
    const int own = node_gpu_count(node);
    struct device missing = {.name = "", .uuid = "", .pci = "", .rank = NO_RANK};
    if (own < problem.expected && node->facts)
        missing.pci = absent_from_bus(node).first;
    if (!*missing.pci && node->facts && node_gpu_count(group->largest) == problem.expected)
        missing.pci = address_only_in(group->largest, node);
    if (*missing.pci && own < problem.expected)
        problem.device = &missing;
    /* A report of `run` lists the GPUs that the job used, not those that the node has. */
    if (!node->facts)
        problem.grade = GRADE_UNTESTED;
    fleet_problem(group->fleet, node, problem, "%s %d GPU%s%s; expected %s.",
                  node->facts ? "it has" : "the report shows", own, text_plural(own),
                  problem.device ? " and this one is missing" : "", expected);
}

static void judge_stated_count(const struct group *group, struct node *node, const cJSON *stated)
{
    struct problem problem =
        wrong_amount(CAUSE_GPU_COUNT, "GPUs", node_gpu_count(node), criteria_first_count(stated));
    char expected[128];
    criteria_describe(stated, expected, sizeof expected);
    TEXT_ADD(expected, ", by the criteria");
    problem.proof = PROOF_BY_CRITERIA;
    if (!criteria_allow_count(stated, node_gpu_count(node)))
        report_count(group, node, problem, expected);
}

/* What other nodes lead one to expect of it. */
static int count_of_others(const struct group *group, int own)
{
    const int high = amounts_high(&group->counts, own);
    return own < high && !amounts_show_design(&group->counts, own, high) ? high : own;
}

static void judge_unstated_count(const struct group *group, struct node *node)
{
    const int own = node_gpu_count(node), ranks = json_int(node->facts, "ranks");
    const int of_others = count_of_others(group, own), on_bus = own + absent_from_bus(node).count;
    struct problem problem = wrong_amount(CAUSE_GPU_COUNT, "GPUs", own, of_others);
    char expected[256];
    if (own < of_others) {
        const int others = amounts_count(&group->counts, of_others);
        TEXT_SET(expected, "%d, as on %d other node%s with this model", of_others, others,
                 text_plural(others));
    } else if (own < on_bus) {
        problem.expected = on_bus;
        problem.proof = PROOF_REPORTED;
        TEXT_SET(expected, "%d, as its PCI bus shows. Next: sudo dmesg | grep NVRM", on_bus);
    } else if (own < ranks) {
        problem.grade = GRADE_UNTESTED;
        problem.expected = ranks;
        TEXT_SET(expected,
                 "%d, one for each rank that was started on it. If no GPU is missing, start %d",
                 ranks, own);
    } else {
        return;
    }
    report_count(group, node, problem, expected);
}

/* How many GPUs the node has, counting those that were kept from the job. */
static int present_count(const struct node *node)
{
    const int own = node_gpu_count(node), installed = json_int(node->facts, "gpus_installed");
    if (installed > own)
        return installed;
    return node->facts && is_confined(node) ? own + absent_from_bus(node).count : own;
}

static void judge_count(const struct group *group, struct node *node)
{
    const cJSON *stated = json_member(group->fleet->criteria, "gpus_per_node");
    const int own = node_gpu_count(node), present = present_count(node);
    const bool is_complete =
        stated ? criteria_allow_count(stated, present) || criteria_allow_count(stated, own)
               : present >= count_of_others(group, own);
    if (present > own && is_complete)
        judge_withheld(group, node, present);
    else if (stated)
        judge_stated_count(group, node, stated);
    else if (node->on_gpu)
        judge_unstated_count(group, node);
}

static void judge_models(struct fleet *fleet, struct node *node)
{
    const cJSON *models = json_member(fleet->criteria, "model");
    char wanted[512];
    criteria_describe(models, wanted, sizeof wanted);
    for (const struct device *d = node->devices; d < node->devices + node->device_count; d++) {
        const struct problem problem = {.grade = GRADE_FAIL,
                                        .test = TEST_HEALTH,
                                        .cause = CAUSE_MODEL,
                                        .device = d,
                                        .proof = PROOF_BY_CRITERIA};
        if (!criteria_allow_text(models, d->name))
            fleet_problem(fleet, node, problem, "its model is %s; expected %s, by the criteria.",
                          d->name, wanted);
    }
}

static void judge_peers(struct fleet *fleet, struct peers peers)
{
    struct group group = {.fleet = fleet, .largest = peers.nodes[0]};
    for (int i = 0; i < peers.count; i++) {
        amounts_add(&group.counts, node_gpu_count(peers.nodes[i]));
        if (node_gpu_count(peers.nodes[i]) > node_gpu_count(group.largest))
            group.largest = peers.nodes[i];
    }
    amounts_sort(&group.counts);
    for (int i = 0; i < peers.count; i++) {
        judge_count(&group, peers.nodes[i]);
        judge_models(fleet, peers.nodes[i]);
    }
    free(group.counts.values);
}

/* For a node that shows no GPU, doctor's findings say why. */
void judge_gpus(struct fleet *fleet)
{
    fleet_for_each_peers(fleet, SAME_MODEL, judge_peers);
}
