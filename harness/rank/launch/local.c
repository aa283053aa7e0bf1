#include "rank/launch/local.h"

#include <stdlib.h>
#include <unistd.h>

#include "rank/doctor/diagnosis.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

enum { CPU_RANKS_MAX = 4 };

enum status local_check_devices(const struct options *options, const struct discovery *discovery)
{
    char host[HOST_MAX] = "";
    gethostname(host, sizeof host - 1);
    return setup_expects_gpus(options, discovery) ? setup_check_gpus(options, discovery, host)
                                                  : STATUS_OK;
}

int local_rank_count(const struct options *options, int gpus, int cpus)
{
    if (options->np > 0)
        return options->np;
    int devices = gpus;
    if (gpus == 0) {
        const int cpu_ranks = cpus / (options->threads ? options->threads : 1);
        devices = cpu_ranks < CPU_RANKS_MAX ? cpu_ranks : CPU_RANKS_MAX;
    }
    const int ranks = devices / options->gpus_per_rank;
    return ranks > 0 ? ranks : 1;
}

static enum status discover_saved(const struct options *options, struct local_node *node)
{
    struct discovery *d = node->discovery = discover_list(options->devices);
    if (options->backend != BACKEND_CPU)
        topology_survey(node->topology, &d->survey);
    visible_parse(d->list_name ? d->list_text : NULL, &d->survey, &d->list);
    d->probed.end = HELPER_NOT_BUILT;
    discover_without_cuda(d);
    if (d->survey.count == 0 && (options->backend == BACKEND_CUDA || options->devices[0]))
        return FAIL(STATUS_USAGE, "%s shows no NVIDIA GPU", options->topology);
    if (d->survey.count > 0 && d->list.problem[0] && (d->list.count == 0 || options->devices[0]))
        return FAIL(STATUS_USAGE, "%s='%s' on %s: %s", d->list_name, d->list_text,
                    options->topology, d->list.problem);
    return STATUS_OK;
}

enum status local_open(const struct options *options, bool warn, struct local_node *node)
{
    TRY(topology_load(options->topology, &node->topology));
    if (options->topology[0]) {
        TRY(discover_saved(options, node));
    } else {
        struct setup setup = {.only_placing = true};
        setup_discover(options, &setup);
        node->discovery = setup.discovery;
        TRY(local_check_devices(options, node->discovery));
    }
    struct findings findings = {0};
    char text[FAILURE_TEXT_MAX];
    diagnose_list(node->discovery, &findings);
    findings_describe(&findings, SEVERITY_WARNING, text, sizeof text);
    findings_free(&findings);
    if (warn && text[0])
        log_message("warning: %s", text);
    setup_inventory(node->discovery, node->topology, options->binding == BIND_AUTO,
                    &node->inventory);
    return STATUS_OK;
}

void local_close(struct local_node *node)
{
    if (node->topology)
        hwloc_topology_destroy(node->topology);
    free(node->discovery);
    node->topology = NULL;
    node->discovery = NULL;
}

enum status local_place(const struct local_node *node, int ranks, struct placement_rules rules,
                        struct place **places)
{
    struct rank_inventory *copies = allocate((size_t)ranks, sizeof *copies);
    for (int i = 0; i < ranks; i++) {
        copies[i] = node->inventory;
        copies[i].rank = i;
    }
    *places = allocate((size_t)ranks * (size_t)rules.gpus_per_rank, sizeof **places);
    enum status status = placement_plan(node->topology, copies, ranks, rules, *places);
    free(copies);
    return status;
}
