/* gpubench map: the placement, of a launcher's ranks or of those that gpubench would start. */
#include <stdlib.h>
#include <unistd.h>

#include "pure/render/terminal.h"
#include "rank/commands/map/map.h"
#include "rank/launch/job_start.h"
#include "rank/launch/local.h"
#include "rank/leases/lease.h"
#include "rank/record/json.h"
#include "shared/base/text.h"

/* `leasable` is NULL for a saved topology, whose GPUs are not this machine's. */
static void show(const struct options *options, const struct layout *layout, cJSON *warnings,
                 const struct survey *leasable)
{
    cJSON *map = cJSON_CreateObject();
    cJSON_AddItemToObject(map, "ranks", report_ranks(layout));
    cJSON_AddItemToObject(map, "leases", leasable ? lease_holders(leasable) : cJSON_CreateArray());
    cJSON_AddItemReferenceToObject(map, "warnings", warnings);
    if (options->json)
        json_print(map);
    else
        print_map(map);
    cJSON_Delete(map);
}

static void make_layout(const struct local_node *node, const struct place *places, int count,
                        bool saved, struct setup *setup)
{
    const char *saved_host =
        hwloc_obj_get_info_by_name(hwloc_get_root_obj(node->topology), "HostName");
    struct lane *lanes = allocate((size_t)count, sizeof *lanes);
    for (int i = 0; i < count; i++) {
        lanes[i].place = places[i];
        if (saved)
            TEXT_SET(lanes[i].node.host, "%s", saved_host ? saved_host : "saved");
        else
            gethostname(lanes[i].node.host, HOST_MAX - 1);
    }
    setup->spread =
        layout_make(places->visible_count ? BACKEND_CUDA : BACKEND_CPU, false, lanes, count);

    char losses[FAILURE_TEXT_MAX] = "";
    setup_describe_losses(places, count, losses, sizeof losses);
    setup->warnings = cJSON_CreateArray();
    if (losses[0])
        setup_warn(setup, text_trim(losses));
}

static enum status map_alone(const struct options *options, struct setup *setup)
{
    const struct placement_rules rules = {.gpus_per_rank = options->gpus_per_rank,
                                          .threads = options->threads,
                                          .bind = options->binding == BIND_AUTO};
    struct local_node *node = allocate(1, sizeof *node);
    struct place *places = NULL;
    enum status status = local_open(options, true, node);
    int ranks =
        local_rank_count(options, node->inventory.gpu_count, CPU_COUNT(&node->inventory.allowed));
    if (status == STATUS_OK)
        status = local_place(node, ranks, rules, &places);
    if (status == STATUS_OK) {
        make_layout(node, places, ranks * rules.gpus_per_rank, options->topology[0], setup);
        show(options, &setup->spread, setup->warnings,
             options->topology[0] ? NULL : &node->discovery->survey);
    }
    free(places);
    local_close(node);
    free(node);
    return status;
}

static enum status map_job(struct job_start *start)
{
    const struct options *options = &start->arguments.options;
    struct setup *setup = &start->setup;
    if (!start->joined || options->topology[0])
        return start->cluster.rank == 0 ? map_alone(options, setup) : STATUS_OK;
    setup->only_placing = true;
    TRY(setup_make(&start->cluster, options, NULL, setup));
    if (start->cluster.rank == 0)
        show(options, &setup->spread, setup->warnings, &setup->discovery->survey);
    return STATUS_OK;
}

enum status map_main(const struct invocation *invocation)
{
    return with_job(invocation, map_job);
}
