#include "rank/placement/copy_place.h"

#include <stdlib.h>

#include "shared/base/text.h"

void copy_place_add_gpu(struct copy_place *copy, const char *uuid)
{
    text_list_once(copy->gpus, sizeof copy->gpus, uuid);
}

void copy_place_add(struct copy_place *copy, const struct place *place, bool binds)
{
    char port[sizeof place->nic + 16];
    copy_place_add_gpu(copy, place->gpu.uuid);
    TEXT_SET(port, "%s:%d", place->nic, place->nic_port);
    if (place->nic[0])
        text_list_once(copy->nics, sizeof copy->nics, port);
    if (binds)
        CPU_OR(&copy->cpus, &copy->cpus, &place->cpus);
    const bool same_memory = copy->places++ == 0 || place->numa_node == copy->numa_node;
    copy->numa_node = binds && same_memory ? place->numa_node : -1;
}

static void set_number(struct environment *environment, const char *name, int number)
{
    char text[16];
    TEXT_SET(text, "%d", number);
    environment_set(environment, name, text);
}

void copy_place_export(const struct copy_place *copy, int local_rank, int local_size,
                       struct environment *environment)
{
    if (copy->gpus[0])
        environment_set(environment, "CUDA_VISIBLE_DEVICES", copy->gpus);
    if (copy->nics[0] && !getenv("UCX_NET_DEVICES"))
        environment_set(environment, "UCX_NET_DEVICES", copy->nics);
    set_number(environment, "GPUBENCH_LOCAL_RANK", local_rank);
    set_number(environment, "GPUBENCH_LOCAL_SIZE", local_size);
}
