/* Each node's GPUs and ports, against the criteria and against nodes with the same GPU model. */
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/steps.h"
#include "shared/base/gpu_models.h"
#include "shared/base/text.h"

enum { AMOUNT_MAX = 2048 };

/* How often each amount occurs: nodes with so many GPUs, or ports of such a rate. */
struct histogram {
    int counts[AMOUNT_MAX + 1], total;
};

static void histogram_add(struct histogram *histogram, int amount)
{
    if (amount >= 0 && amount <= AMOUNT_MAX) {
        histogram->counts[amount]++;
        histogram->total++;
    }
}

/* What to expect of something that has the amount `own`: the commonest amount, and of equally
 * common ones the largest. */
static int histogram_expects(const struct histogram *histogram, int own)
{
    if (own < 0 || own > AMOUNT_MAX)
        return own;
    int usual = own;
    for (int amount = 0; amount <= AMOUNT_MAX; amount++)
        if (histogram->counts[amount] && histogram->counts[amount] >= histogram->counts[usual])
            usual = amount;
    /* A fleet may have two sizes of node by design, such as 4 and 8 GPUs. The smaller is taken as
     * intended if a quarter of the fleet has it, and it divides the commonest. */
    const bool frequent =
        histogram->counts[own] > 1 && 4 * histogram->counts[own] >= histogram->total;
    const bool divides = own == 0 || usual % own == 0;
    return frequent && divides ? own : usual;
}

/* The nodes that have one model of GPU. */
struct model_group {
    struct node **nodes;
    int count;
    struct histogram gpus, ports, nvlinks;
};

static struct problem wrong_amount(enum cause cause, const char *unit, int own, int expected)
{
    return (struct problem){.grade = GRADE_FAIL,
                            .test = TEST_HEALTH,
                            .cause = cause,
                            .unit = unit,
                            .value = own,
                            .expected = expected};
}

static bool has_pci(const struct node *node, const char *pci)
{
    for (int i = 0; i < node->device_count; i++)
        if (strcmp(node->devices[i].pci, pci) == 0)
            return true;
    return false;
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
    return shared == node->device_count ? missing : "";
}

/* Where a missing GPU should be, going by the node's own PCI bus or by a complete node; or "". */
static const char *missing_address(const struct model_group *group, const struct node *node,
                                   int expected)
{
    const cJSON *on_bus = json_member(node->facts, "gpus_on_bus"), *pci = NULL;
    if (cJSON_GetArraySize(on_bus) == expected)
        cJSON_ArrayForEach (pci, on_bus)
            if (cJSON_IsString(pci) && !has_pci(node, pci->valuestring))
                return pci->valuestring;
    for (int i = 0; i < group->count; i++)
        if (group->nodes[i]->device_count == expected)
            return address_only_in(group->nodes[i], node);
    return "";
}

/* True if the node has all the GPUs that it should, and the job was given only some of them. */
static bool is_partly_given(const struct fleet *fleet, const struct model_group *group,
                            const struct node *node)
{
    const cJSON *stated = json_member(fleet->criteria, "gpus_per_node");
    const int given = node_gpu_count(node), installed = json_int(node->facts, "gpus_installed");
    if (installed <= given)
        return false;
    if (stated)
        return criteria_allow_count(stated, installed);
    return installed >= histogram_expects(&group->gpus, given);
}

static void judge_partly_given(struct fleet *fleet, const struct model_group *group,
                               struct node *node)
{
    const cJSON *stated = json_member(fleet->criteria, "gpus_per_node");
    const int given = node_gpu_count(node), installed = json_int(node->facts, "gpus_installed");
    bool more_wanted =
        stated ? !criteria_allow_count(stated, given) : given < json_int(node->facts, "ranks");
    for (int more = given + 1; more <= installed && more <= AMOUNT_MAX; more++)
        more_wanted |= group->gpus.counts[more] > 0;
    struct problem problem = wrong_amount(CAUSE_NOT_RUN, "GPUs", given, installed);
    problem.grade = GRADE_UNTESTED;
    if (more_wanted)
        fleet_problem(fleet, node, problem,
                      "the job was given only %d of its %d GPUs. Check CUDA_VISIBLE_DEVICES, and "
                      "ask the scheduler for whole nodes.",
                      given, installed);
    else
        fleet_note(fleet, "Only the GPUs that the job was given were tested: %d of a node's %d.",
                   given, installed);
}

static void judge_gpu_count(struct fleet *fleet, const struct model_group *group, struct node *node)
{
    const cJSON *stated = json_member(fleet->criteria, "gpus_per_node");
    const int own = node_gpu_count(node), ranks = json_int(node->facts, "ranks");
    const int usual = histogram_expects(&group->gpus, own);
    struct problem problem = wrong_amount(CAUSE_GPU_COUNT, "GPUs", own, usual);
    char expected[256];
    if (stated) {
        if (criteria_allow_count(stated, own))
            return;
        char wanted[64];
        criteria_describe(stated, wanted, sizeof wanted);
        problem.expected = criteria_first_count(stated);
        TEXT_SET(expected, "%s, by the criteria", wanted);
    } else if (own < usual) {
        TEXT_SET(expected, "%d, as on %d other node%s with this model", usual,
                 group->gpus.counts[usual], text_plural(group->gpus.counts[usual]));
    } else if (own < ranks && own <= AMOUNT_MAX) {
        const bool on_every_node = group->count > 1 && group->gpus.counts[own] == group->count;
        const bool far_too_many = ranks >= 2 * own && ranks > 2;
        if (on_every_node || far_too_many) /* more likely the launcher's doing */
            problem.grade = GRADE_UNTESTED;
        problem.expected = ranks;
        TEXT_SET(expected,
                 "%d, one for each rank that was started on it. If no GPU is missing, start %d",
                 ranks, own);
    } else {
        return;
    }
    /* A report of `run` lists the GPUs that the job used, not those that the node has. */
    if (!node->facts)
        problem.grade = GRADE_UNTESTED;
    const struct device missing = {.name = "",
                                   .uuid = "",
                                   .pci = missing_address(group, node, (int)problem.expected),
                                   .rank = NO_RANK};
    if (missing.pci[0] && own < problem.expected)
        problem.device = &missing;
    fleet_problem(fleet, node, problem, "%s %d GPU%s%s; expected %s.",
                  node->facts ? "it has" : "the report shows", own, text_plural(own),
                  problem.device ? " and this one is missing" : "", expected);
}

static bool is_active(const cJSON *port)
{
    return json_is(port, "state", "ACTIVE");
}

/* A port that went down during the test counts, since it has a problem of its own. */
static int active_ports(const struct node *node)
{
    const cJSON *port = NULL;
    int count = 0;
    cJSON_ArrayForEach (port, json_member(node->facts, "ports"))
        count += is_active(port) || cJSON_IsTrue(json_member(port, "was_active"));
    return count;
}

static void judge_port_count(struct fleet *fleet, const struct model_group *group,
                             struct node *node)
{
    const cJSON *stated = json_member(fleet->criteria, "ports_per_node"), *port = NULL;
    const int own = active_ports(node), usual = histogram_expects(&group->ports, own);
    char inactive[256] = "";
    cJSON_ArrayForEach (port, json_member(node->facts, "ports"))
        if (!is_active(port))
            TEXT_ADD(inactive, "%s %s is %s", *inactive ? "," : ":", json_text(port, "name"),
                     json_text(port, "state"));
    if (stated) {
        char wanted[64];
        criteria_describe(stated, wanted, sizeof wanted);
        if (!criteria_allow_count(stated, own))
            fleet_problem(
                fleet, node,
                wrong_amount(CAUSE_PORT_COUNT, "ports", own, criteria_first_count(stated)),
                "it has %d active RDMA port%s; expected %s, by the criteria%s.", own,
                text_plural(own), wanted, inactive);
    } else if (own < usual) {
        fleet_problem(fleet, node, wrong_amount(CAUSE_PORT_COUNT, "ports", own, usual),
                      "it has %d active RDMA port%s; expected %d, as on comparable nodes%s.", own,
                      text_plural(own), usual, inactive);
    } else if (*inactive && group->ports.total == 1) {
        const struct problem problem = {
            .grade = GRADE_WARNING, .test = TEST_HEALTH, .cause = CAUSE_PORT_COUNT};
        fleet_problem(fleet, node, problem,
                      "not every RDMA port is active%s. If they should be, state ports_per_node in "
                      "the criteria.",
                      inactive);
    }
}

static const cJSON *active_port_named(const struct node *node, const char *name)
{
    const cJSON *port = NULL;
    cJSON_ArrayForEach (port, json_member(node->facts, "ports"))
        if (json_is(port, "name", name) && is_active(port))
            return port;
    return NULL;
}

/* A node's ports may differ from each other, so each is held against those of the same name. */
static void judge_port_rate(struct fleet *fleet, const struct model_group *group, const char *name)
{
    struct histogram rates = {0};
    for (int i = 0; i < group->count; i++) {
        const cJSON *port = active_port_named(group->nodes[i], name);
        if (port)
            histogram_add(&rates, json_int(port, "gigabits"));
    }
    for (int i = 0; i < group->count; i++) {
        const int own = json_int(active_port_named(group->nodes[i], name), "gigabits");
        const int usual = own ? histogram_expects(&rates, own) : 0;
        if (own < usual)
            fleet_problem(
                fleet, group->nodes[i], wrong_amount(CAUSE_PORT_RATE, "Gb/s", own, usual),
                "port %s runs at %d Gb/s; expected %d, as on comparable nodes. Check its cable.",
                name, own, usual);
    }
}

static int nvlinks_of_model(const struct node *node, const struct device *device)
{
    const struct gpu_model *model = gpu_model_find(device->name);
    /* A virtual machine with one GPU has its links turned off. */
    return model && node_gpu_count(node) > 1 ? model->nvlinks : 0;
}

static void judge_nvlinks(struct fleet *fleet, const struct model_group *group, struct node *node,
                          const struct device *device)
{
    const int own = json_int(device->facts, "nvlinks");
    const int usual = histogram_expects(&group->nvlinks, own);
    const int expected = own < usual ? usual : nvlinks_of_model(node, device);
    if (own >= expected)
        return;
    const bool on_every_node =
        group->count > 1 && own >= 0 && group->nvlinks.counts[own] == group->nvlinks.total;
    struct problem problem = wrong_amount(CAUSE_NVLINK_DOWN, "links", own, expected);
    problem.device = device;
    if (on_every_node)
        problem.grade = GRADE_UNTESTED;
    fleet_problem(
        fleet, node, problem,
        "it has %d active NVLink%s; expected %d, %s.%s Next: nvidia-smi nvlink -s", own,
        text_plural(own), expected, own < usual ? "as on comparable GPUs" : "as this model has",
        on_every_node ? " Every node has the same, so look at the fabric manager first." : "");
}

static void judge_devices(struct fleet *fleet, const struct model_group *group, struct node *node)
{
    const cJSON *models = json_member(fleet->criteria, "model");
    char wanted[512];
    criteria_describe(models, wanted, sizeof wanted);
    for (const struct device *d = node->devices; d < node->devices + node->device_count; d++) {
        const struct problem problem = {
            .grade = GRADE_FAIL, .test = TEST_HEALTH, .cause = CAUSE_MODEL, .device = d};
        if (!criteria_allow_text(models, d->name))
            fleet_problem(fleet, node, problem, "its model is %s; expected %s, by the criteria.",
                          d->name, wanted);
        if (json_member(d->facts, "nvlinks"))
            judge_nvlinks(fleet, group, node, d);
    }
}

static void count_node(struct model_group *group, const struct node *node)
{
    histogram_add(&group->gpus, node_gpu_count(node));
    if (node->facts)
        histogram_add(&group->ports, active_ports(node));
    for (int i = 0; i < node->device_count; i++)
        if (json_member(node->devices[i].facts, "nvlinks"))
            histogram_add(&group->nvlinks, json_int(node->devices[i].facts, "nvlinks"));
}

static void judge_node(struct fleet *fleet, const struct model_group *group, struct node *node)
{
    if (node->on_gpu || json_member(fleet->criteria, "gpus_per_node")) {
        if (is_partly_given(fleet, group, node))
            judge_partly_given(fleet, group, node);
        else
            judge_gpu_count(fleet, group, node);
    }
    if (node->facts)
        judge_port_count(fleet, group, node);
    judge_devices(fleet, group, node);
}

static void judge_group(struct fleet *fleet, struct node **nodes, int count)
{
    struct model_group group = {.nodes = nodes, .count = count};
    const struct node *with_most_ports = nodes[0];
    for (int i = 0; i < count; i++) {
        count_node(&group, nodes[i]);
        if (active_ports(nodes[i]) > active_ports(with_most_ports))
            with_most_ports = nodes[i];
    }
    for (int i = 0; i < count; i++)
        judge_node(fleet, &group, nodes[i]);
    const cJSON *port = NULL;
    cJSON_ArrayForEach (port, json_member(with_most_ports->facts, "ports"))
        judge_port_rate(fleet, &group, json_text(port, "name"));
}

static int by_model(const void *a, const void *b)
{
    const struct node *x = *(struct node *const *)a, *y = *(struct node *const *)b;
    const int order = strcmp(node_model(x), node_model(y));
    return order ? order : (x > y) - (x < y);
}

void judge_inventory(struct fleet *fleet)
{
    struct node **nodes = allocate((size_t)fleet->node_count, sizeof(struct node *));
    int count = 0;
    for (struct node *node = fleet->nodes; node < fleet->nodes + fleet->node_count; node++)
        if (node_gpu_count(node) > 0) /* for the others, doctor's findings say why */
            nodes[count++] = node;
    qsort(nodes, (size_t)count, sizeof(struct node *), by_model);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(node_model(nodes[end]), node_model(nodes[first])) == 0)
            end++;
        judge_group(fleet, nodes + first, end - first);
    }
    free(nodes);
}
