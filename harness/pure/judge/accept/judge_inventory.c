/* What each node has, against the criteria and against the nodes that are like it. */
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/judge.h"
#include "pure/judge/health/summary.h"
#include "shared/base/gpu_models.h"
#include "shared/base/text.h"

enum { AMOUNT_MAX = 2048 };

/* How many of like things have each amount: nodes with so many GPUs, ports of such a rate. */
struct census {
    int counts[AMOUNT_MAX + 1], total;
};

static void census_add(struct census *census, int amount)
{
    if (amount >= 0 && amount <= AMOUNT_MAX) {
        census->counts[amount]++;
        census->total++;
    }
}

/* The commonest amount, the larger among equals. A fleet may have two kinds of node, so its own
 * amount will do if a quarter of all share that, and it goes into the commonest as 4 does into 8.
 */
static int census_expects(const struct census *census, int own)
{
    if (own < 0 || own > AMOUNT_MAX)
        return own;
    int usual = own;
    for (int amount = 0; amount <= AMOUNT_MAX; amount++)
        if (census->counts[amount] && census->counts[amount] >= census->counts[usual])
            usual = amount;
    const bool shared = census->counts[own] > 1 && 4 * census->counts[own] >= census->total;
    return shared && (own == 0 || usual % own == 0) ? own : usual;
}

/* The nodes of one model of GPU. */
struct family {
    struct node **nodes;
    int count;
    struct census gpus, ports, rates, nvlinks;
};

static bool is_active(const cJSON *port)
{
    return json_is(port, "state", "ACTIVE");
}

static int active_ports(const struct node *node)
{
    const cJSON *port = NULL;
    int count = 0;
    cJSON_ArrayForEach (port, json_member(node->facts, "ports"))
        count += is_active(port) || cJSON_IsTrue(json_member(port, "was_active"));
    return count;
}

static bool has_pci(const struct node *node, const char *pci)
{
    for (int i = 0; i < node->device_count; i++)
        if (strcmp(node->devices[i].pci, pci) == 0)
            return true;
    return false;
}

/* Where the missing GPU should be: on the node's own bus, or where a whole node has one more. */
static const char *vacant_address(const struct family *family, const struct node *node,
                                  int expected)
{
    const cJSON *pci = NULL;
    cJSON_ArrayForEach (pci, json_member(node->facts, "gpus_on_bus"))
        if (cJSON_IsString(pci) && !has_pci(node, pci->valuestring) &&
            cJSON_GetArraySize(json_member(node->facts, "gpus_on_bus")) == expected)
            return pci->valuestring;
    for (int i = 0; i < family->count; i++) {
        const struct node *whole = family->nodes[i];
        if (whole->device_count != expected)
            continue;
        const char *vacant = "";
        int shared = 0;
        for (int j = 0; j < expected; j++) {
            const bool has = has_pci(node, whole->devices[j].pci);
            shared += has;
            vacant = has || *vacant ? vacant : whole->devices[j].pci;
        }
        return shared == node->device_count ? vacant : "";
    }
    return "";
}

/* True if the job was given only some of the node's GPUs, and the rest would make it whole. */
static bool judge_part(struct fleet *fleet, const struct family *family, struct node *node)
{
    const cJSON *stated = json_member(fleet->criteria, "gpus_per_node");
    const int own = node_width(node), installed = json_int(node->facts, "gpus_installed");
    if (installed <= own || (stated ? !criteria_allow_count(stated, installed)
                                    : installed < census_expects(&family->gpus, own)))
        return false;
    bool more_wanted =
        stated ? !criteria_allow_count(stated, own) : own < json_int(node->facts, "ranks");
    for (int more = own + 1; more <= installed && more <= AMOUNT_MAX; more++)
        more_wanted |= family->gpus.counts[more] > 0;
    if (more_wanted)
        fleet_problem(
            fleet, node,
            (struct problem){GRADE_UNTESTED, TEST_HEALTH, "not-run", NULL, "GPUs", own, installed},
            "the job was given only %d of its %d GPUs. Check CUDA_VISIBLE_DEVICES, and ask "
            "the scheduler for whole nodes.",
            own, installed);
    else
        fleet_note(fleet, "Only the GPUs that the job was given were tested: %d of a node's %d.",
                   own, installed);
    return true;
}

static void judge_gpu_count(struct fleet *fleet, const struct family *family, struct node *node)
{
    const cJSON *stated = json_member(fleet->criteria, "gpus_per_node");
    const int own = node_width(node), ranks = json_int(node->facts, "ranks");
    const int usual = census_expects(&family->gpus, own);
    struct problem problem = {GRADE_FAIL, TEST_HEALTH, "gpu-count", NULL, "GPUs", own, usual};
    char why[256], wanted[64];
    if (stated) {
        if (criteria_allow_count(stated, own))
            return;
        criteria_describe(stated, wanted, sizeof wanted);
        problem.expected = (cJSON_IsArray(stated) ? stated->child : stated)->valueint;
        TEXT_SET(why, "%s, by the criteria", wanted);
    } else if (own < usual) {
        TEXT_SET(why, "%d, as on %d like node%s", usual, family->gpus.counts[usual],
                 text_plural(family->gpus.counts[usual]));
    } else if (own < ranks && own <= AMOUNT_MAX) {
        /* Far too many ranks, or too many on every node, are more likely the launcher's doing. */
        const bool everywhere = family->count > 1 && family->gpus.counts[own] == family->count;
        problem.expected = ranks;
        problem.grade = everywhere || (ranks >= 2 * own && ranks > 2) ? GRADE_UNTESTED : GRADE_FAIL;
        TEXT_SET(why, "%d, one for each rank that was started on it. If it is whole, start %d",
                 ranks, own);
    } else {
        return;
    }
    /* A report of `run` lists the GPUs that the job used, not those that the node has. */
    problem.grade = node->facts ? problem.grade : GRADE_UNTESTED;
    const struct device vacant = {"", "", vacant_address(family, node, (int)problem.expected), -1};
    problem.device = vacant.pci[0] && own < problem.expected ? &vacant : NULL;
    fleet_problem(fleet, node, problem, "%s %d GPU%s%s; expected %s.",
                  node->facts ? "it has" : "the report shows", own, text_plural(own),
                  problem.device ? " and this one is missing" : "", why);
}

static void judge_ports(struct fleet *fleet, const struct family *family, struct node *node)
{
    const cJSON *stated = json_member(fleet->criteria, "ports_per_node"), *port = NULL;
    const int own = active_ports(node), usual = census_expects(&family->ports, own);
    char down[256] = "", wanted[64];
    cJSON_ArrayForEach (port, json_member(node->facts, "ports"))
        if (!is_active(port))
            TEXT_ADD(down, "%s %s is %s", *down ? "," : ":", json_text(port, "name"),
                     json_text(port, "state"));
    TEXT_SET(wanted, "%d", usual);
    if (stated)
        criteria_describe(stated, wanted, sizeof wanted);
    if (stated ? !criteria_allow_count(stated, own) : own < usual)
        fleet_problem(fleet, node,
                      (struct problem){GRADE_FAIL, TEST_HEALTH, "port-count", NULL, "ports", own,
                                       strtod(wanted, NULL)},
                      "it has %d active RDMA port%s; expected %s, %s%s.", own, text_plural(own),
                      wanted, stated ? "by the criteria" : "as on like nodes", down);
    else if (*down && !stated && family->ports.total == 1)
        fleet_problem(fleet, node, (struct problem){GRADE_WARNING, TEST_HEALTH, "port-count"},
                      "not every RDMA port is active%s. If they should be, state ports_per_node in "
                      "the criteria.",
                      down);
}

static const cJSON *port_named(const struct node *node, const char *name)
{
    const cJSON *port = NULL;
    cJSON_ArrayForEach (port, json_member(node->facts, "ports"))
        if (json_is(port, "name", name) && is_active(port))
            break;
    return port;
}

/* A node's ports may differ, so each is held against those of the same name. */
static void judge_rate(struct fleet *fleet, struct family *family, const char *name)
{
    family->rates = (struct census){0};
    for (int i = 0; i < family->count; i++)
        if (port_named(family->nodes[i], name))
            census_add(&family->rates, json_int(port_named(family->nodes[i], name), "gigabits"));
    for (int i = 0; i < family->count; i++) {
        const int own = json_int(port_named(family->nodes[i], name), "gigabits");
        const int usual = own ? census_expects(&family->rates, own) : 0;
        if (own < usual)
            fleet_problem(
                fleet, family->nodes[i],
                (struct problem){GRADE_FAIL, TEST_HEALTH, "port-rate", NULL, "Gb/s", own, usual},
                "port %s runs at %d Gb/s; expected %d, as on like nodes. Check its cable.", name,
                own, usual);
    }
}

static void judge_nvlinks(struct fleet *fleet, const struct family *family, struct node *node,
                          const struct device *device)
{
    const int own = json_int(device->facts, "nvlinks");
    const int usual = census_expects(&family->nvlinks, own);
    /* A virtual machine with one GPU has its links turned off. */
    const struct gpu_model *model = gpu_model_find(device->name);
    const int built = model && node_width(node) > 1 ? model->nvlinks : 0;
    const int expected = own < usual ? usual : built;
    if (own >= expected)
        return;
    const bool everywhere =
        family->count > 1 && own >= 0 && family->nvlinks.counts[own] == family->nvlinks.total;
    fleet_problem(fleet, node,
                  (struct problem){everywhere ? GRADE_UNTESTED : GRADE_FAIL, TEST_HEALTH,
                                   "nvlink-down", device, "links", own, expected},
                  "it has %d active NVLink%s; expected %d, %s.%s Next: nvidia-smi nvlink -s", own,
                  text_plural(own), expected, own < usual ? "as on like GPUs" : "as this model has",
                  everywhere ? " Every node is alike, so look at the fabric manager first." : "");
}

static void judge_devices(struct fleet *fleet, const struct family *family, struct node *node)
{
    const cJSON *models = json_member(fleet->criteria, "model");
    char wanted[512];
    criteria_describe(models, wanted, sizeof wanted);
    for (const struct device *d = node->devices; d < node->devices + node->device_count; d++) {
        if (!criteria_allow_text(models, d->name))
            fleet_problem(fleet, node, (struct problem){GRADE_FAIL, TEST_HEALTH, "model", d},
                          "its model is %s; expected %s, by the criteria.", d->name, wanted);
        if (json_member(d->facts, "nvlinks"))
            judge_nvlinks(fleet, family, node, d);
    }
}

static void judge_family(struct fleet *fleet, struct node **nodes, int count)
{
    struct family *family = allocate(1, sizeof *family);
    family->nodes = nodes;
    family->count = count;
    const struct node *most_ports = nodes[0];
    for (int i = 0; i < count; i++) {
        census_add(&family->gpus, node_width(nodes[i]));
        if (nodes[i]->facts)
            census_add(&family->ports, active_ports(nodes[i]));
        for (int j = 0; j < nodes[i]->device_count; j++)
            if (json_member(nodes[i]->devices[j].facts, "nvlinks"))
                census_add(&family->nvlinks, json_int(nodes[i]->devices[j].facts, "nvlinks"));
        most_ports = active_ports(nodes[i]) > active_ports(most_ports) ? nodes[i] : most_ports;
    }
    for (int i = 0; i < count; i++) {
        if ((nodes[i]->on_gpu || json_member(fleet->criteria, "gpus_per_node")) &&
            !judge_part(fleet, family, nodes[i]))
            judge_gpu_count(fleet, family, nodes[i]);
        if (nodes[i]->facts)
            judge_ports(fleet, family, nodes[i]);
        judge_devices(fleet, family, nodes[i]);
    }
    const cJSON *port = NULL;
    cJSON_ArrayForEach (port, json_member(most_ports->facts, "ports"))
        judge_rate(fleet, family, json_text(port, "name"));
    free(family);
}

static void judge_stated_versions(struct fleet *fleet, struct node *node)
{
    const cJSON *allowed = NULL;
    cJSON_ArrayForEach (allowed, json_member(fleet->criteria, "versions")) {
        const char *name = allowed->string;
        const char *own = node->facts ? json_text(json_member(node->facts, "versions"), name)
                                      : json_text(json_member(node->software, name), "version");
        char wanted[256];
        criteria_describe(allowed, wanted, sizeof wanted);
        if (!criteria_allow_text(allowed, own))
            fleet_problem(
                fleet, node,
                (struct problem){*own ? GRADE_FAIL : GRADE_UNTESTED, TEST_HEALTH, "version"},
                "its %s is %s; expected %s, by the criteria.", name,
                *own ? own : "of no known version", wanted);
    }
}

/* As doctor does, for what the criteria leave open. */
static void judge_unlike_versions(struct fleet *fleet, struct node **nodes, int count)
{
    cJSON *accounts = cJSON_CreateArray();
    const cJSON *item = NULL, *host = NULL;
    for (int i = 0; i < count; i++) {
        cJSON *account = json_add_object(accounts, NULL);
        cJSON_AddStringToObject(account, "host", nodes[i]->host);
        cJSON *versions = json_add_object(account, "versions");
        cJSON_ArrayForEach (item, json_member(nodes[i]->facts, "versions"))
            if (item->string &&
                !json_member(json_member(fleet->criteria, "versions"), item->string))
                json_add_text(versions, item->string, cJSON_GetStringValue(item));
    }
    cJSON *summary = doctor_summarise(accounts);
    cJSON_ArrayForEach (item, json_member(summary, "findings"))
        cJSON_ArrayForEach (host, json_member(item, "hosts"))
            fleet_problem(
                fleet, fleet_node(fleet, host->valuestring),
                (struct problem){json_is(item, "severity", "error") ? GRADE_FAIL : GRADE_WARNING,
                                 TEST_HEALTH, "version"},
                "%s. Fix: %s", json_text(item, "evidence"), json_text(item, "fix"));
    cJSON_Delete(summary);
    cJSON_Delete(accounts);
}

static int by_model(const void *a, const void *b)
{
    const struct node *x = *(struct node *const *)a, *y = *(struct node *const *)b;
    const int order = strcmp(node_model(x), node_model(y));
    return order ? order : (x > y) - (x < y);
}

void judge_inventory(struct fleet *fleet)
{
    /* Doctor has said what is the matter with a node that has no device at all. */
    struct node **nodes = allocate((size_t)fleet->node_count, sizeof(struct node *));
    int count = 0;
    for (struct node *node = fleet->nodes; node < fleet->nodes + fleet->node_count; node++) {
        if (node_width(node) == 0)
            continue;
        nodes[count++] = node;
        judge_stated_versions(fleet, node);
    }
    judge_unlike_versions(fleet, nodes, count);
    qsort(nodes, (size_t)count, sizeof(struct node *), by_model);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(node_model(nodes[end]), node_model(nodes[first])) == 0)
            end++;
        judge_family(fleet, nodes + first, end - first);
    }
    free(nodes);
}
