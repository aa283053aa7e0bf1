/* Each GPU's active NVLinks, against those that it should have. */
#include <stdlib.h>

#include "pure/judge/accept/amounts.h"
#include "pure/judge/accept/paths.h"
#include "pure/judge/accept/steps.h"
#include "shared/base/gpu_models.h"
#include "shared/base/text.h"

struct expectation {
    int links;
    const char *basis;
};

static void raise_to(struct expectation *expected, int links, const char *basis)
{
    if (links > expected->links)
        *expected = (struct expectation){links, basis};
}

/* A virtual machine with one GPU has its links turned off. */
static bool has_gpus_to_link(const struct node *node)
{
    return node_gpu_count(node) > 1 || *node->nvlink_domain;
}

/* `most` is what the best GPU of this node has, or of a quarter of the comparable nodes. */
static struct expectation expected_links(const struct node *node, const struct device *device,
                                         int most)
{
    const struct gpu_model *model = gpu_model_find(device->name);
    const bool on_fabric = cJSON_IsObject(json_member(device->facts, "fabric")) ||
                           cJSON_IsTrue(json_member(device->facts, "nvlink_switched"));
    struct expectation expected = {0};
    raise_to(&expected, most, "as on comparable GPUs");
    if (!has_gpus_to_link(node))
        return expected;
    if (model)
        raise_to(&expected, model->nvlinks, "as this model has");
    if (on_fabric)
        raise_to(&expected, json_int(device->facts, "nvlinks_possible"), "as its driver lists");
    if (!gpu_may_lack_nvlink(device->name))
        raise_to(&expected, 1, "the least for a model that is made for NVLink");
    return expected;
}

static void judge_device(struct fleet *fleet, struct node *node, const struct device *device,
                         int most)
{
    const int own = active_nvlinks(device);
    if (!json_member(device->facts, "nvlinks"))
        return;
    if (own == 0 && gpu_may_lack_nvlink(device->name)) {
        if (has_gpus_to_link(node))
            fleet_note(fleet,
                       "Some cards of the model %s have no active NVLink, as without a bridge.",
                       device->name);
        return;
    }
    const struct expectation expected = expected_links(node, device, most);
    if (own >= expected.links)
        return;
    struct problem problem = wrong_amount(CAUSE_NVLINK_DOWN, "links", own, expected.links);
    problem.device = device;
    fleet_problem(fleet, node, problem,
                  "it has %d active NVLink%s; expected %d, %s. Next: nvidia-smi nvlink -s", own,
                  text_plural(own), expected.links, expected.basis);
}

static bool shows_nvlinks(const struct node *node)
{
    return node->device_count && json_member(node->devices->facts, "nvlinks");
}

/* Only several other nodes can show that a card should have a bridge. */
static void judge_bridges(struct fleet *fleet, struct peers peers)
{
    struct amounts linked = {0};
    for (int i = 0; i < peers.count; i++)
        if (shows_nvlinks(peers.nodes[i]))
            amounts_add(&linked, node_linked_gpus(peers.nodes[i]));
    amounts_sort(&linked);
    for (int i = 0; linked.count > 2 && i < peers.count; i++) {
        const int own = node_linked_gpus(peers.nodes[i]), usual = amounts_usual(&linked, own);
        if (shows_nvlinks(peers.nodes[i]) && own < usual &&
            !amounts_show_design(&linked, own, usual))
            fleet_problem(fleet, peers.nodes[i],
                          wrong_amount(CAUSE_NVLINK_DOWN, "GPUs", own, usual),
                          "%d of its GPUs have an active NVLink; expected %d, as on comparable "
                          "nodes. Reseat its bridges.",
                          own, usual);
    }
    free(linked.values);
}

static int most_links(const struct node *node)
{
    int most = 0;
    for (int i = 0; i < node->device_count; i++)
        if (active_nvlinks(&node->devices[i]) > most)
            most = active_nvlinks(&node->devices[i]);
    return most;
}

static void judge_peers(struct fleet *fleet, struct peers peers)
{
    struct amounts links = {0};
    for (int i = 0; i < peers.count; i++)
        amounts_add(&links, most_links(peers.nodes[i]));
    amounts_sort(&links);
    for (int i = 0; i < peers.count; i++) {
        struct node *node = peers.nodes[i];
        const int own = most_links(node), of_others = amounts_high(&links, own);
        for (int d = 0; d < node->device_count; d++)
            judge_device(fleet, node, &node->devices[d], own > of_others ? own : of_others);
    }
    free(links.values);
    if (gpu_may_lack_nvlink(node_model(peers.nodes[0])))
        judge_bridges(fleet, peers);
}

void judge_nvlinks(struct fleet *fleet)
{
    fleet_for_each_peers(fleet, SAME_MODEL_AND_COUNT, judge_peers);
}
