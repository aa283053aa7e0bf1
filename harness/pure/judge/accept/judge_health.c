/* What a report's "nodes" say of each node by itself. */
#include <math.h>
#include <string.h>

#include "pure/judge/accept/floors.h"
#include "pure/judge/accept/judge.h"
#include "shared/base/gpu_models.h"
#include "shared/base/text.h"

/* Errors that the hardware has put right are expected now and then. A shorter test gets a whole
 * hour's allowance, since they come in bursts. */
#define CORRECTED_PER_HOUR 10.0

/* These are about the job or the installation: draining the node would cure nothing. */
static const char *const job_causes[] = {"no-cuda-backend",
                                         "library-missing",
                                         "slurm-allocation",
                                         "pbs-allocation",
                                         "visible-list",
                                         "container",
                                         "cgroup",
                                         "stub-library",
                                         "compute-exclusive",
                                         "leftover-process",
                                         NULL};

static const struct device *device_named_in(const struct node *node, const cJSON *facts,
                                            const char *text)
{
    const cJSON *gpu = NULL;
    cJSON_ArrayForEach (gpu, json_member(facts, "gpus"))
        if (*json_text(gpu, "pci") && strstr(text, json_text(gpu, "pci")))
            return node_device(node, gpu);
    return NULL;
}

static void judge_finding(struct fleet *fleet, struct node *node, const cJSON *facts,
                          const cJSON *finding)
{
    const char *cause = json_text(finding, "cause"), *evidence = json_text(finding, "evidence");
    const bool error = json_is(finding, "severity", "error");
    if (json_is(finding, "severity", "note"))
        return;
    struct problem problem = {error ? GRADE_FAIL : GRADE_WARNING, TEST_HEALTH, cause,
                              device_named_in(node, facts, evidence)};
    /* Of doctor's warnings, these two mean that a GPU which was asked for goes untested. */
    if (text_index(job_causes, cause) >= 0 &&
        (error || strcmp(cause, "leftover-process") == 0 || strcmp(cause, "visible-list") == 0))
        problem.grade = GRADE_UNTESTED;
    if (strcmp(cause, "wrong-result") == 0)
        fleet->gravest = STATUS_WRONG;
    else if (!fleet->gravest && (strstr(cause, "-hang") || strstr(cause, "-crash")))
        fleet->gravest = STATUS_FAULT;
    fleet_problem(fleet, node, problem, "%s. Fix: %s", evidence, json_text(finding, "fix"));
}

static void judge_counters(struct fleet *fleet, struct node *node, const cJSON *facts,
                           const cJSON *part, const struct device *device)
{
    static const char *const corrected[] = {"ecc_corrected", "nvlink_errors", "symbol_error",
                                            "pcie_replays", NULL};
    const double hours = fmax(1, json_number(facts, "watched_seconds") / 3600);
    for (const char *const *name = counter_names; *name; name++) {
        const double rise = json_number(json_member(part, "counters"), *name);
        const double stated = json_number(json_member(fleet->criteria, "counters"), *name);
        const double allowed = !isnan(stated) ? stated
                               : text_index(corrected, *name) >= 0
                                   ? floor(CORRECTED_PER_HOUR * hours)
                                   : 0;
        /* Healthy links replay now and then, as they change speed. */
        const bool minor = isnan(stated) && strcmp(*name, "pcie_replays") == 0;
        char what[256];
        TEXT_SET(what, "%s%s%s", *name, device ? "" : " of port ",
                 device ? "" : json_text(part, "name"));
        if (rise > allowed)
            fleet_problem(fleet, node,
                          (struct problem){minor ? GRADE_WARNING : GRADE_FAIL, TEST_HEALTH,
                                           "counter", device, "errors", rise, allowed},
                          "%s rose by %.0f during the test; expected at most %.0f.", what, rise,
                          allowed);
        else if (rise > 0 && isnan(stated))
            fleet_problem(fleet, node,
                          (struct problem){GRADE_WARNING, TEST_HEALTH, "counter", device, "errors",
                                           rise, allowed},
                          "%s rose by %.0f during the test, which is within the %.0f allowed.",
                          what, rise, allowed);
    }
}

static void judge_xid(struct fleet *fleet, struct node *node, const struct device *device, int code)
{
    /* A peer's failure, or the ending of a worker after one, raises the harmless ones on sound
     * GPUs. */
    static const struct {
        int code;
        bool harmless;
        const char *meaning;
    } known[] = {{13, true, "an exception in a kernel"},
                 {31, true, "a page fault"},
                 {43, true, "a program's work was stopped"},
                 {45, true, "clean-up after a program was ended"},
                 {48, false, "a double-bit ECC error"},
                 {63, true, "a row of memory is to be remapped"},
                 {64, false, "a row of memory could not be remapped"},
                 {74, false, "an NVLink error"},
                 {79, false, "the GPU fell off the bus"},
                 {92, false, "a high rate of single-bit ECC errors"},
                 {94, false, "a contained ECC error"},
                 {95, false, "an uncontained ECC error"},
                 {119, false, "the GPU's system processor did not answer"},
                 {120, false, "an error in the GPU's system processor"}};
    int i = 0;
    while (i < COUNT_OF(known) && known[i].code != code)
        i++;
    const bool listed = i < COUNT_OF(known);
    fleet_problem(
        fleet, node,
        (struct problem){listed && known[i].harmless ? GRADE_WARNING : GRADE_FAIL, TEST_HEALTH,
                         "xid", device},
        "the driver raised Xid %d (%s) during the test; expected none. Next: sudo dmesg | "
        "grep Xid",
        code, listed ? known[i].meaning : "see NVIDIA's list of Xids");
}

static void judge_gpu(struct fleet *fleet, struct node *node, const cJSON *facts, const cJSON *gpu)
{
    const struct device *device = node_device(node, gpu);
    const cJSON *link = json_member(gpu, "pcie"), *xid = NULL;
    const int width = json_int(link, "width"), most = json_int(link, "max_width");
    if (!device)
        return;
    judge_counters(fleet, node, facts, gpu, device);
    cJSON_ArrayForEach (xid, json_member(gpu, "xids"))
        judge_xid(fleet, node, device, xid->valueint);
    /* An idle link may narrow to save power, and beside a Grace CPU, PCIe carries no data. */
    if (width > 0 && width < most && device->measured && !gpu_is_beside_grace(device->name))
        fleet_problem(
            fleet, node,
            (struct problem){GRADE_FAIL, TEST_HEALTH, "narrow-pcie", device, "lanes", width, most},
            "its PCIe link stayed at x%d under load; expected x%d. Reseat the GPU or its riser.",
            width, most);
    if (power_is_lowered(device))
        fleet_problem(fleet, node,
                      (struct problem){GRADE_WARNING, TEST_HEALTH, "power-limit", device},
                      "its power limit is %d W, and the default is %d W.",
                      json_int(device->facts, "power_limit_watts"),
                      json_int(device->facts, "default_power_limit_watts"));
    if (cJSON_IsTrue(json_member(gpu, "lost")))
        fleet_problem(fleet, node, (struct problem){GRADE_FAIL, TEST_HEALTH, "off-the-bus", device},
                      "it fell off the PCI bus during the test. Power-cycle the node.");
    if (json_member(gpu, "counters") && !cJSON_IsArray(json_member(gpu, "xids")))
        fleet_note(fleet, "Xids were not watched on some GPUs: NVML gives no events there.");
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
            fleet_problem(fleet, node, (struct problem){GRADE_FAIL, TEST_HEALTH, "port-lost"},
                          "port %s went from ACTIVE to %s during the test. Check its cable.",
                          json_text(item, "name"), json_text(item, "state"));
    }
    if (*json_text(facts, "unwatched") && node_width(node) > 0)
        fleet_problem(fleet, node, (struct problem){GRADE_UNTESTED, TEST_HEALTH, "not-run"},
                      "its GPUs' error counters and Xids could not be read: %s.",
                      json_text(facts, "unwatched"));
}

void judge_health(struct fleet *fleet)
{
    const cJSON *facts = NULL;
    for (int i = 0; i < fleet->report_count; i++) {
        cJSON_ArrayForEach (facts, json_member(fleet->reports[i], "nodes")) {
            struct node *node = fleet_node(fleet, json_text(facts, "host"));
            if (node && cJSON_IsObject(facts))
                judge_node(fleet, node, facts);
        }
    }
}
