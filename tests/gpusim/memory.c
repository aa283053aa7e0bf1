/* Device memory. The program's addresses lie in a range that nothing may touch; the bytes are in a
 * twin range above it. Addresses are never reused, and allocations have gaps between them. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime.h"

#define RANGE_BYTES ((size_t)1 << 40)
enum { GAP_BYTES = 1 << 16, GARBAGE_BYTES = 1 << 20, ALLOCATIONS_MAX = 4096 };

static char *range;
static size_t used = GAP_BYTES;
static struct allocation allocations[ALLOCATIONS_MAX];
static int allocation_count;

__attribute__((constructor)) static void reserve(void)
{
    range =
        mmap(NULL, 2 * RANGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED)
        abort();
}

bool memory_is_device(const void *address)
{
    return (uintptr_t)address - (uintptr_t)range < 2 * RANGE_BYTES;
}

void *memory_forbidden(void)
{
    return range + RANGE_BYTES - ((size_t)1 << 36);
}

const struct allocation *memory_find(const void *address)
{
    for (int i = 0; i < allocation_count; i++)
        if ((uintptr_t)address - (uintptr_t)allocations[i].address <= allocations[i].bytes)
            return &allocations[i];
    return NULL;
}

static char *find_span(const struct device *device, const void *address, size_t bytes)
{
    const struct allocation *a = memory_find(address);
    size_t offset = a ? (size_t)((const char *)address - a->address) : 0;
    return a && a->device == device && bytes <= a->bytes - offset ? a->backing + offset : NULL;
}

void *gpusim_span(struct device *device, const void *address, size_t bytes, const char *user)
{
    char *span = find_span(device, address, bytes);
    if (!span && !device->fault) {
        sim_say("%s: %zu bytes at %p are not memory of GPU %d", user, bytes, address,
                device->which.gpu);
        device->fault = cudaErrorIllegalAddress;
    }
    return span;
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    struct device *device = NULL;
    runtime_lock();
    cudaError_t code = runtime_current(&device);
    if (code != cudaSuccess)
        return runtime_unlock(code);
    char *backing = range + RANGE_BYTES + used;
    if (size > sim_memory_bytes(device->which) || allocation_count == ALLOCATIONS_MAX ||
        sim_used_bytes(device->which) + size > sim_memory_bytes(device->which) ||
        device->context->bytes + size > runtime_memory_limit(device) ||
        mprotect(backing, size, PROT_READ | PROT_WRITE) != 0)
        return runtime_unlock(cudaErrorMemoryAllocation);
    memset(backing, 0xa5, size < GARBAGE_BYTES ? size : GARBAGE_BYTES);
    *devPtr = range + used;
    allocations[allocation_count++] = (struct allocation){*devPtr, backing, size, device};
    used += (size / GAP_BYTES + 2) * GAP_BYTES;
    device->context->bytes += size;
    return runtime_unlock(cudaSuccess);
}

cudaError_t cudaFree(void *devPtr)
{
    runtime_lock();
    const struct allocation *found = memory_find(devPtr);
    if (!found || found->address != devPtr)
        return runtime_unlock(devPtr ? cudaErrorInvalidValue : cudaSuccess);
    const struct allocation a = *found;
    cudaError_t code = streams_finish(a.device); /* this may let other threads in */
    allocations[memory_find(devPtr) - allocations] = allocations[allocation_count - 1];
    allocation_count--;
    a.device->context->bytes -= a.bytes;
    (void)mmap(a.backing, a.bytes, PROT_NONE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    return runtime_unlock(code);
}

struct copy {
    void *to;
    const void *from; /* NULL for a memset */
    size_t bytes;
    int value;
};

static bool run_copy(void *payload, struct device *device)
{
    const struct copy *copy = payload;
    void *to =
        memory_is_device(copy->to) ? gpusim_span(device, copy->to, copy->bytes, "copy") : copy->to;
    const void *from = memory_is_device(copy->from)
                           ? gpusim_span(device, copy->from, copy->bytes, "copy")
                           : copy->from;
    if (to && from)
        memcpy(to, from, copy->bytes);
    else if (to && !copy->from)
        memset(to, copy->value, copy->bytes);
    return true;
}

static cudaError_t queue_copy(cudaStream_t stream, struct copy copy, bool to_device,
                              bool from_device)
{
    const struct device *device = gpusim_stream_device(stream);
    runtime_lock();
    bool good =
        (to_device ? find_span(device, copy.to, copy.bytes) != NULL : !memory_is_device(copy.to)) &&
        (from_device ? find_span(device, copy.from, copy.bytes) != NULL
                     : !memory_is_device(copy.from));
    cudaError_t code = runtime_unlock(good ? cudaSuccess : cudaErrorInvalidValue);
    return code ? code : gpusim_enqueue(stream, run_copy, &copy, sizeof copy);
}

/* The manual says that even a copy of pageable memory may return before it is done. */
cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    return queue_copy(stream, (struct copy){dst, src, count, 0},
                      kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice,
                      kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice);
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    return queue_copy(stream, (struct copy){devPtr, NULL, count, value}, true, false);
}
