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
    watch->last_look = clock_seconds();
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

static void note_presence(struct presence *presence, bool present, double last_look, double now)
{
    if (present && !presence->seen)
        *presence = (struct presence){.seen = true, .came = last_look};
    presence->left = present ? INFINITY : fmin(presence->left, now);
}

void gpu_watch_look(struct gpu_watch *watch)
{
    const double now = clock_seconds();
    bool present[SIGNS] = {[ATTACHED] = watch->by[ATTACHED].seen};
    for (int i = 0; i < watch->count; i++) {
        const uint64_t used = memory_of(watch->gpus[i]).used;
        if (used > watch->used_before[i] + watch->risen_bytes)
            watch->risen_bytes = used - watch->used_before[i];
        present[RISEN] |= used >= watch->used_before[i] + LEAST_RISE_BYTES;
        present[LISTED] |= look_at_processes(&watch->seen, watch->gpus[i]);
    }
    if (watch->mps_pipes && !present[ATTACHED]) /* asking is slow, so once is enough */
        present[ATTACHED] = mps_lists_client(watch->mps_pipes, getpid());
    for (int sign = 0; sign < SIGNS; sign++)
        note_presence(&watch->by[sign], present[sign], watch->last_look, now);
    watch->last_look = now;
}

struct gpu_use gpu_watch_result(const struct gpu_watch *watch, double end)
{
    struct gpu_use use = watch->seen;
    use.attached_by_daemon = watch->by[ATTACHED].seen;
    if (!use.bytes && watch->by[RISEN].seen)
        use.bytes = watch->risen_bytes / (uint64_t)watch->sharers;
    for (int sign = 0; sign < SIGNS && !use.used; sign++) {
        use.used = watch->by[sign].seen;
        use.held_seconds = fmin(end, watch->by[sign].left) - watch->by[sign].came;
    }
    return use;
}
