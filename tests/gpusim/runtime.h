/* The inside of the simulated CUDA runtime, which the other stand-ins build on. One lock guards it
 * all; gpusim_* functions that take no stream expect it to be held, as it is in an operation. */
#pragma once

#include <cuda_runtime_api.h>

#include "machine.h"

enum { SHARED_BYTES_DEFAULT = 48 << 10 }; /* for a kernel that has not asked for more */

struct device {
    struct sim_device which;
    struct sim_context *context;
    uint64_t peers_enabled; /* a bit for each ordinal */
    cudaError_t fault;      /* sticky, as after an illegal address */
};

void runtime_lock(void);
/* Unlocks, and records the code for cudaGetLastError. */
cudaError_t runtime_unlock(cudaError_t code);
/* The calling thread's device, with its context made. */
cudaError_t runtime_current(struct device **device);
/* Such as 90 for 9.0. */
int runtime_capability(const struct device *device);
/* The most shared memory that a block can ask for. */
int runtime_shared_bytes_max(const struct device *device);
/* Limits that MPS puts on this client: 100 and UINT64_MAX for none. */
int runtime_thread_percentage(void);
uint64_t runtime_memory_limit(const struct device *device);

struct allocation {
    char *address; /* as the program has it; never readable */
    char *backing;
    size_t bytes;
    const struct device *device;
};
/* The live allocation that holds the address, or ends at it. */
const struct allocation *memory_find(const void *address);
/* True for any address in or around device memory, as the program or a kernel sees it. */
bool memory_is_device(const void *address);
/* True if something has written every byte of this part of an allocation's backing. */
bool memory_is_written(const void *span, size_t bytes);
/* An address that a kernel cannot touch. */
void *memory_forbidden(void);

/* Waits for all the device's streams. */
cudaError_t streams_finish(const struct device *device);

/* Work on a stream. It runs only when something waits for it; false means "not yet". */
typedef bool operation(void *payload, struct device *device);
/* True if the stream is being captured, and the work has gone into the graph instead. */
bool graph_records(cudaStream_t stream, operation *run, const void *payload, size_t bytes);
/* For calls that a capturing thread may not make. */
cudaError_t graph_forbids(void);
/* Work inside a graph has no launch to pay for. */
void streams_skip_gap(bool skip);
/* Charges the running operation for a copy. A shared link is booked for all GPUs that have it. */
void streams_charge_copy(double bytes, bool over_host_link);
/* The device with that ordinal and its context, or NULL. */
struct device *runtime_device(int ordinal);
/* Copies the payload. */
cudaError_t gpusim_enqueue(cudaStream_t stream, operation *run, const void *payload, size_t bytes);
/* Says that the stream's latest operation is a collective. */
void gpusim_queued_collective(cudaStream_t stream);
/* The stream's device, or NULL if it is no stream. */
const struct device *gpusim_stream_device(cudaStream_t stream);
const struct device *gpusim_current_device(void);

/* For operations. Where the device's memory really is; NULL, with the device faulted, unless the
 * whole span is one allocation of that device. */
void *gpusim_span(struct device *device, const void *address, size_t bytes, const char *user);
/* An operation reports what it writes and reads of a span. Reading a byte that nothing has written
 * faults the device. */
void gpusim_wrote(void *span, size_t bytes);
void gpusim_reads(struct device *device, const void *span, size_t bytes, const char *user);
/* Applies the faults that hit any work on a GPU. False while it hangs. */
bool gpusim_may_run(struct device *device);
/* Makes a floating-point value that ends just before `end` wrong, if this GPU corrupts. */
void gpusim_corrupt(const struct device *device, void *end);
/* How many times longer this GPU takes over its work. */
int gpusim_slowness(const struct device *device);
/* Charges the running operation's cost. */
void gpusim_charge(double bytes, double flops);
