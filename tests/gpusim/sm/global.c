/* A kernel may touch only the allocations that it was given, and read only what was written. */
#include <string.h>

#include "sm.h"

static struct {
    struct allocation reachable[SIM_PARAMETERS_MAX];
    int reachable_count;
    const char *unreachable; /* why some argument is not among them */
    double bytes;
    char *last_store_end;
} now;

void global_start_kernel(void)
{
    memset(&now, 0, sizeof now);
}

void *global_translate(void *pointer)
{
    const struct allocation *a = memory_find(pointer);
    if (a && a->device == sm.device) {
        now.reachable[now.reachable_count++] = *a;
        return a->backing + ((char *)pointer - a->address);
    }
    if (pointer)
        now.unreachable = a ? "it uses another device's pointer"
                            : "it uses a pointer to host memory, or to freed memory";
    return pointer ? memory_forbidden() : NULL;
}

static bool holds(const struct allocation *a, const char *pointer, size_t bytes)
{
    return pointer >= a->backing && pointer + bytes <= a->backing + a->bytes;
}

static void account(const char *pointer, size_t bytes, bool store)
{
    if (store) {
        gpusim_wrote((char *)pointer, bytes);
        now.last_store_end = (char *)pointer + bytes;
    } else if (!memory_is_written(pointer, bytes)) {
        FAULT("read of device memory that nothing has written");
    }
    now.bytes += (double)bytes;
}

static const char *out_of_bounds(bool store)
{
    return store ? "store out of bounds" : "load out of bounds";
}

void global_touch(const char *pointer, size_t bytes, bool store)
{
    for (int i = 0; i < now.reachable_count; i++) {
        if (holds(&now.reachable[i], pointer, bytes)) {
            account(pointer, bytes, store);
            return;
        }
    }
    fault_with(cudaErrorIllegalAddress, "%s",
               now.unreachable ? now.unreachable : out_of_bounds(store));
}

void global_touch_in(const struct allocation *allocation, const char *pointer, size_t bytes,
                     bool store)
{
    if (!holds(allocation, pointer, bytes))
        fault_with(cudaErrorIllegalAddress, "%s", out_of_bounds(store));
    account(pointer, bytes, store);
}

void global_end_kernel(void)
{
    if (sm.kernel->measured && now.last_store_end)
        gpusim_corrupt(sm.device, now.last_store_end);
    if (now.last_store_end && strcmp(sm.kernel->name, "adamw_update") == 0 &&
        sim_fault("drift", sm.device->which.gpu))
        now.last_store_end[-4] ^= 1; /* the lowest bit of a weight */
    const bool attends =
        strncmp(sm.kernel->name, "attention_d_keys", strlen("attention_d_keys")) == 0;
    if (attends && now.last_store_end && sim_fault("wrong-attention", sm.device->which.gpu))
        now.last_store_end[-1] ^= 0x40; /* the highest bit of an exponent */
    const bool slow = attends && sim_fault("slow-attention", sm.device->which.gpu);
    gpusim_charge(sm.kernel->measured || slow ? now.bytes * (slow ? 100 : 1) : 0, 0);
}
