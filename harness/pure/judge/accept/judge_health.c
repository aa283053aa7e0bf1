/* What a report's "nodes" say of each node by itself. */
#include <math.h>
#include <string.h>

#include "pure/judge/accept/floors.h"
#include "pure/judge/accept/steps.h"
#include "shared/base/gpu_models.h"
#include "shared/base/text.h"

/* Errors that the hardware has corrected are expected now and then. They come in bursts, so a test
 * that is shorter than an hour gets a whole hour's allowance. */
#define CORRECTED_PER_HOUR 10.0

static struct problem health_problem(enum grade grade, enum cause cause,
                                     const struct device *device)
{
    return (struct problem){.grade = grade, .test = TEST_HEALTH, .cause = cause, .device = device};
}

static const struct device *device_at(const struct node *node, const cJSON *facts, const char *pci)
{
    const cJSON *gpu = NULL;
    cJSON_ArrayForEach (gpu, json_member(facts, "gpus"))
        if (*pci && json_is(gpu, "pci", pci))
            return node_device(node, json_text(gpu, "uuid"), NO_RANK);
    return NULL;
}

static void judge_finding(struct fleet *fleet, struct node *node, const cJSON *facts,
                          const cJSON *finding)
{
    if (json_is(finding, "severity", "note"))
        return;
    const char *name = json_text(finding, "cause");
    struct problem problem = health_problem(GRADE_WARNING, cause_named(name),
                                            device_at(node, facts, json_text(finding, "pci")));
    problem.unknown_cause = name;
    problem.root = failure_read(finding); /* for its library's code */
    problem.next_step = json_text(finding, "fix");
    if (json_is(finding, "severity", "error"))
        problem.grade = GRADE_FAIL;
    else if (causes[problem.cause].leaves_gpu_untested)
        problem.grade = GRADE_UNTESTED;
    fleet_raise_status(fleet, causes[problem.cause].exit_status);
    fleet_problem(fleet, node, problem, "%s. Fix: %s", json_text(finding, "evidence"),
                  problem.next_step);
}

/* How far a counter may rise if the criteria do not say. */
static double default_allowance(const char *counter, double watched_seconds)
{
    static const char *const corrected[] = {"ecc_corrected", "nvlink_errors", "symbol_error",
                                            "pcie_replays", NULL};
    if (text_index(corrected, counter) < 0)
        return 0;
    return floor(CORRECTED_PER_HOUR * fmax(1, watched_seconds / 3600));
}

/* `part` is a GPU, or if there is no device, a port. */
static void judge_counters(struct fleet *fleet, struct node *node, const cJSON *facts,
                           const cJSON *part, const struct device *device)
{
    for (const char *const *name = counter_names; *name; name++) {
        const double rise = json_number(json_member(part, "counters"), *name);
        if (!(rise > 0))
            continue;
        const double stated = json_number(json_member(fleet->criteria, "counters"), *name);
        const bool by_default = isnan(stated);
        struct problem problem = health_problem(GRADE_WARNING, CAUSE_COUNTER, device);
        problem.unit = "errors";
        problem.value = rise;
        problem.expected =
            by_default ? default_allowance(*name, json_number(facts, "watched_seconds")) : stated;
        char counter[256];
        TEXT_SET(counter, "%s", *name);
        if (!device)
            TEXT_ADD(counter, " of port %s", json_text(part, "name"));
        if (rise > problem.expected) {
            /* Healthy PCIe links replay now and then, as they change speed. */
            const bool harmless = by_default && strcmp(*name, "pcie_replays") == 0;
            problem.grade = harmless ? GRADE_WARNING : GRADE_FAIL;
            fleet_problem(fleet, node, problem,
                          "%s rose by %.0f during the test; expected at most %.0f.", counter, rise,
                          problem.expected);
        } else if (by_default) {
            fleet_problem(fleet, node, problem,
                          "%s rose by %.0f during the test, which is within the %.0f allowed.",
                          counter, rise, problem.expected);
        }
    }
}

struct xid {
    int code;
    const char *meaning;
    bool harmless; /* healthy GPUs get it too, as when a peer fails or a worker is ended */
};

static struct xid xid_of(int code)
{
    static const struct xid known[] = {
        {13, "an exception in a kernel", .harmless = true},
        {31, "a page fault", .harmless = true},
        {43, "a program's work was stopped", .harmless = true},
        {45, "clean-up after a program was ended", .harmless = true},
        {48, "a double-bit ECC error"},
        {63, "a row of memory is to be remapped", .harmless = true},
        {64, "a row of memory could not be remapped"},
        {74, "an NVLink error"},
        {79, "the GPU fell off the bus"},
        {92, "a high rate of single-bit ECC errors"},
        {94, "a contained ECC error"},
        {95, "an uncontained ECC error"},
        {119, "the GPU's system processor did not answer"},
        {120, "an error in the GPU's system processor"},
    };
    for (int i = 0; i < COUNT_OF(known); i++)
        if (known[i].code == code)
            return known[i];
    return (struct xid){.code = code, .meaning = "see NVIDIA's list of Xids"};
}

static void judge_xids(struct fleet *fleet, struct node *node, const cJSON *gpu,
                       const struct device *device)
{
    const cJSON *codes = json_member(gpu, "xids"), *code = NULL;
    cJSON_ArrayForEach (code, codes) {
        const struct xid xid = xid_of(code->valueint);
        fleet_problem(fleet, node,
                      health_problem(xid.harmless ? GRADE_WARNING : GRADE_FAIL, CAUSE_XID, device),
                      "the driver raised Xid %d (%s) during the test; expected none. Next: %s",
                      xid.code, xid.meaning, causes[CAUSE_XID].next_step);
    }
    if (json_member(gpu, "counters") && !cJSON_IsArray(codes))
        fleet_note(fleet, "Xids were not watched on some GPUs: NVML gives no events there.");
}

static void judge_pcie(struct fleet *fleet, struct node *node, const cJSON *link,
                       const struct device *device)
{
    const int width = json_int(link, "width"), full_width = json_int(link, "max_width");
    /* An idle link may narrow to save power, and beside a Grace CPU, PCIe carries no data. */
    if (!device->measured || gpu_is_beside_grace(device->name))
        return;
    struct problem problem = health_problem(GRADE_FAIL, CAUSE_NARROW_PCIE, device);
    problem.unit = "lanes";
    problem.value = width;
    problem.expected = full_width;
    if (width > 0 && width < full_width)
        fleet_problem(
            fleet, node, problem,
            "its PCIe link stayed at x%d under load; expected x%d. Reseat the GPU or its riser.",
            width, full_width);
}

static void judge_gpu(struct fleet *fleet, struct node *node, const cJSON *facts, const cJSON *gpu)
{
    const struct device *device = node_device(node, json_text(gpu, "uuid"), NO_RANK);
    if (!device)
        return;
    judge_counters(fleet, node, facts, gpu, device);
    judge_xids(fleet, node, gpu, device);
    judge_pcie(fleet, node, json_member(gpu, "pcie"), device);
    if (power_is_lowered(device))
        fleet_problem(fleet, node, health_problem(GRADE_WARNING, CAUSE_POWER_LIMIT, device),
                      "its power limit is %d W, and the default is %d W.",
                      json_int(device->facts, "power_limit_watts"),
                      json_int(device->facts, "default_power_limit_watts"));
    if (cJSON_IsTrue(json_member(gpu, "lost")))
        fleet_problem(fleet, node, health_problem(GRADE_FAIL, CAUSE_OFF_THE_BUS, device),
                      "it fell off the PCI bus during the test. Power-cycle the node.");
}

static void judge_node(struct fleet *fleet, struct node *node, const cJSON *facts)
{
    const cJSON *item = NULL;
    node->measured |= TEST_BIT(TEST_HEALTH);
    cJSON_ArrayForEach (item, json_member(facts, "findings"))
        judge_finding(fleet, node, facts, item);
    cJSON_ArrayForEach (item, json_member(facts, "gpus"))
        judge_gpu(fleet, node, facts, item);
    cJSON_ArrayForEach (item, json_member(facts, "ports")) {
        judge_counters(fleet, node, facts, item, NULL);
        if (cJSON_IsTrue(json_member(item, "was_active")) && !json_is(item, "state", "ACTIVE"))
            fleet_problem(fleet, node, health_problem(GRADE_FAIL, CAUSE_PORT_LOST, NULL),
                          "port %s went from ACTIVE to %s during the test. Check its cable.",
                          json_text(item, "name"), json_text(item, "state"));
    }
    if (*json_text(facts, "unwatched") && node_gpu_count(node) > 0)
        fleet_problem(fleet, node, health_problem(GRADE_UNTESTED, CAUSE_NOT_RUN, NULL),
                      "its GPUs' error counters and Xids could not be read: %s.",
                      json_text(facts, "unwatched"));
}

void judge_health(struct fleet *fleet)
{
    const cJSON *facts = NULL;
    for (int i = 0; i < fleet->report_count; i++) {
        cJSON_ArrayForEach (facts, json_member(fleet->reports[i].json, "nodes")) {
            struct node *node = fleet_node(fleet, json_text(facts, "host"));
            if (node && cJSON_IsObject(facts))
                judge_node(fleet, node, facts);
        }
    }
}
