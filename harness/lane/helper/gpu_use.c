#include "lane/helper/gpu_use.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shared/base/clock.h"
#include "shared/base/units.h"
#include "shared/machine/mps_control.h"

/* A CUDA context takes more than this, and a desktop's use of its GPU usually moves by less. */
#define LEAST_RISE_BYTES (32 * MIB)

static struct nvml_memory memory_of(nvml_handle gpu)
{
    struct nvml_memory memory = {0};
    (void)NVML(DeviceGetMemoryInfo, gpu, &memory);
    return memory;
}

void gpu_watch_open(struct gpu_watch *watch, const struct copy_order *order, const char *mps_pipes)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    *watch = (struct gpu_watch){.mps_pipes = mps_pipes, .sharers = order->sharers};
    if (order->has_nvml && visible && nvml_open() == 0) {
        char *list = duplicate(visible), *rest = list;
        for (const char *uuid; watch->count < GPUS_MAX && (uuid = strsep(&rest, ","));)
            watch->count += NVML(DeviceGetHandleByUUID, uuid, &watch->gpus[watch->count]) == 0;
        free(list);
    }
    for (int i = 0; i < watch->count; i++) {
        const struct nvml_memory memory = memory_of(watch->gpus[i]);
        watch->used_before[i] = memory.used;
        watch->seen.known = memory.total > 0; /* an integrated GPU has no such figures */
    }
    watch->came = watch->last_look = clock_seconds();
    watch->left = INFINITY;
}

/* True if one of ours is on the GPU. */
static bool look_at_processes(struct gpu_use *seen, nvml_handle handle)
{
    struct installed_gpu gpu = {0};
    uint64_t bytes[2] = {0}; /* by list; a client of MPS may be in both */
    bool found = false;
    survey_processes(handle, &gpu);
    for (const struct gpu_process *p = gpu.processes; p < gpu.processes + gpu.process_count; p++) {
        if (!process_descends_from(p->pid, getpid()))
            continue;
        found = true;
        seen->attached_by_nvml |= p->mps_client;
        bytes[p->mps_client] += p->bytes;
        if (bytes[p->mps_client] > seen->bytes)
            seen->bytes = bytes[p->mps_client];
    }
    return found;
}

static bool daemon_lists_descendant(const char *pipes)
{
    pid_t servers[MPS_PIDS_MAX], clients[MPS_PIDS_MAX];
    for (int s = mps_servers(pipes, servers); s-- > 0;)
        for (int i = mps_clients(pipes, servers[s], clients); i-- > 0;)
            if (process_descends_from(clients[i], getpid()))
                return true;
    return false;
}

void gpu_watch_look(struct gpu_watch *watch)
{
    struct gpu_use *seen = &watch->seen;
    const double now = clock_seconds();
    bool listed = false, risen = false;
    for (int i = 0; i < watch->count; i++) {
        const uint64_t used = memory_of(watch->gpus[i]).used;
        if (used > watch->used_before[i] + watch->risen_bytes)
            watch->risen_bytes = used - watch->used_before[i];
        risen |= used >= watch->used_before[i] + LEAST_RISE_BYTES;
        listed |= look_at_processes(seen, watch->gpus[i]);
    }
    if (watch->mps_pipes && !seen->attached_by_daemon)
        seen->attached_by_daemon = daemon_lists_descendant(watch->mps_pipes);
    if (listed && !watch->was_listed) /* what rose before was another copy's */
        watch->came = watch->last_look;
    watch->was_listed |= listed;
    seen->used |= listed || seen->attached_by_daemon;

    if (listed || (risen && !watch->was_listed))
        watch->left = INFINITY;
    else if (watch->was_listed || watch->risen_bytes >= LEAST_RISE_BYTES)
        watch->left = fmin(watch->left, now);
    else if (!seen->used)
        watch->came = now;
    watch->last_look = now;
}

struct gpu_use gpu_watch_result(const struct gpu_watch *watch, double end)
{
    struct gpu_use use = watch->seen;
    /* In a container NVML may give the host's process ids, and a copy may have its work done by a
     * process that is not its own, as `docker run` does. The GPU's used memory shows both. */
    if (!use.bytes && watch->risen_bytes >= LEAST_RISE_BYTES) {
        use.used = true;
        use.bytes = watch->risen_bytes / (uint64_t)watch->sharers;
    }
    use.held_seconds = fmin(end, watch->left) - watch->came;
    return use;
}
