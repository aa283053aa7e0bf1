/* Streams and events. Work is put off until something waits for it, so a missing wait shows as a
 * wrong answer. Event times come from a seeded cost model, and waits last as long as it says. */
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

#define BYTES_PER_SECOND 2e8
#define FLOPS_PER_SECOND 1e9
#define LAUNCH_SECONDS 250e-6
#define GRAPH_NODE_SECONDS 5e-6
#define LINK_BYTES_PER_SECOND 5e7
#define JITTER 0.004
#define POLL_SECONDS 200e-6
enum { QUEUE_MAX = 1024, SLOW_FACTOR = 3, STREAM_MAGIC = 0x57e4, EVENT_MAGIC = 0xe7e4 };

struct work {
    struct work *next;
    operation *run;
    double issued;
    bool beside_collective; /* one was in flight on another stream when this was issued */
    max_align_t payload[];
};

/* One for each host thread: what its streams have cost, and when that will be over. */
struct timeline {
    double model_seconds, own_done, all_done;
    uint32_t random;
    cudaStream_t collective_stream; /* of the latest collective, which ends with this operation: */
    uint64_t collective_count;
};

/* Handles are never freed, so that a stale one is recognised. */
struct CUstream_st {
    int magic;
    struct CUstream_st *older;
    struct device *device;
    struct timeline *timeline;
    struct work *first, *last;
    uint64_t queued, finished;
    double concurrent_seconds; /* its own clock, while it runs beside a collective */
};

struct CUevent_st {
    int magic;
    struct CUevent_st *older;
    const struct device *device;
    struct mark {
        cudaStream_t stream;
        uint64_t count;
    } mark;
    double seconds;
};

static cudaStream_t streams, running;
static cudaEvent_t events;
static bool gapless;

/* Runs the stream's first `count` operations; false if one has to wait. */
static bool advance(cudaStream_t stream, uint64_t count)
{
    while (stream->finished < count) {
        struct work *work = stream->first;
        running = stream;
        if (!stream->device->fault && !work->run(work->payload, stream->device))
            return false;
        stream->first = work->next;
        stream->finished++;
        free(work);
    }
    return true;
}

static void pause_unlocked(double seconds)
{
    runtime_unlock(cudaSuccess);
    sim_sleep(seconds);
    runtime_lock();
}

static cudaError_t finish(cudaStream_t stream, uint64_t count)
{
    while (!advance(stream, count))
        pause_unlocked(POLL_SECONDS);
    return stream->device->fault;
}

cudaError_t streams_finish(const struct device *device)
{
    for (cudaStream_t stream = streams; stream; stream = stream->older)
        if (stream->device == device)
            finish(stream, stream->queued);
    return device->fault;
}

int gpusim_slowness(const struct device *device)
{
    const int slow = sim_fault("slow", device->which.gpu);
    return slow > 1 ? slow : slow ? SLOW_FACTOR : 1;
}

/* As a percentage of its usual time, or 0 if it waits for the collective like any other work. */
static int concurrent_percent(void)
{
    return running->first->beside_collective ? sim_fault("concurrent", running->device->which.gpu)
                                             : 0;
}

void gpusim_charge(double bytes, double flops)
{
    static int products[SIM_GPUS_MAX];
    const struct device *device = running->device;
    struct timeline *t = running->timeline;
    const struct sim_context *others[SIM_CONTEXTS_MAX];
    const int fade = sim_fault("fade", device->which.gpu);
    const bool faded = fade && (products[device->which.gpu] += flops > 0) > fade;
    t->random = t->random * 1664525 + 1013904223;
    double work = (bytes / BYTES_PER_SECOND + flops / FLOPS_PER_SECOND) *
                  (1 + JITTER * (t->random * 0x1p-31 - 1)) * gpusim_slowness(device) *
                  (faded ? 2 : 1);
    double own =
        (gapless ? GRAPH_NODE_SECONDS : LAUNCH_SECONDS) + work * 100 / runtime_thread_percentage();
    /* Between time slices the GPU idles through a launch; MPS and threads fill that gap. */
    bool sliced = !device->context->mps && sim_contexts_on(device->which, others) > 1;
    double free_at = sim_occupy(device->which.gpu, running->first->issued, sliced ? own : work);
    if (concurrent_percent()) {
        running->concurrent_seconds += own * concurrent_percent() / 100;
        t->model_seconds = fmax(t->model_seconds, running->concurrent_seconds);
    } else {
        t->model_seconds += own;
    }
    t->own_done = fmax(t->own_done, running->first->issued) + own;
    t->all_done = fmax(t->own_done, free_at);
}

void streams_skip_gap(bool skip)
{
    gapless = skip;
}

void streams_charge_copy(double bytes, bool over_host_link)
{
    struct timeline *t = running->timeline;
    const double start = fmax(t->all_done, running->first->issued);
    double seconds = bytes / (over_host_link ? LINK_BYTES_PER_SECOND : BYTES_PER_SECOND);
    if (over_host_link && sim_fault("narrow-pcie", running->device->which.gpu))
        seconds *= 4;
    if (over_host_link && sim_fault("shared-link", running->device->which.gpu))
        seconds = sim_occupy(SIM_SHARED_LINK, start, seconds) - start;
    t->model_seconds += seconds + GRAPH_NODE_SECONDS;
    t->own_done = t->all_done = start + seconds + GRAPH_NODE_SECONDS;
}

bool gpusim_may_run(struct device *device)
{
    const int gpu = device->which.gpu;
    if (sim_fault("crash", gpu))
        raise(SIGSEGV);
    if (sim_fault("error", gpu))
        device->fault = cudaErrorECCUncorrectable;
    return !sim_fault("hang", gpu);
}

void gpusim_corrupt(const struct device *device, void *end)
{
    static int results[SIM_GPUS_MAX];
    const int gpu = device->which.gpu, once = sim_fault("corrupt-once", gpu);
    const bool beside =
        running->first->beside_collective && sim_fault("corrupt-beside-collective", gpu);
    if (beside || sim_fault("corrupt", gpu) || (once && ++results[gpu] == once))
        ((unsigned char *)end)[-1] += 0x25; /* far into the exponent */
}

/* Our code must not use the default stream, so it is not simulated. */
static cudaError_t check_stream(cudaStream_t stream)
{
    if ((uintptr_t)stream < 16 || stream->magic != STREAM_MAGIC)
        return cudaErrorInvalidResourceHandle;
    return stream->device->fault;
}

const struct device *gpusim_stream_device(cudaStream_t stream)
{
    return check_stream(stream) == cudaErrorInvalidResourceHandle ? NULL : stream->device;
}

static cudaError_t append(cudaStream_t stream, operation *run, const void *payload, size_t bytes)
{
    cudaError_t code = check_stream(stream);
    if (code == cudaSuccess && graph_records(stream, run, payload, bytes))
        return cudaSuccess;
    if (code == cudaSuccess && stream->queued - stream->finished >= QUEUE_MAX)
        code = finish(stream, stream->finished + 1);
    struct work *work = code ? NULL : malloc(sizeof *work + bytes);
    if (!work)
        return code ? code : cudaErrorMemoryAllocation;
    const struct timeline *t = stream->timeline;
    const bool beside = t->collective_stream && t->collective_stream != stream &&
                        t->collective_stream->finished < t->collective_count;
    *work = (struct work){.run = run, .issued = sim_now(), .beside_collective = beside};
    if (!stream->first)
        stream->concurrent_seconds = t->model_seconds;
    memcpy(work->payload, payload, bytes);
    *(stream->first ? &stream->last->next : &stream->first) = work;
    stream->last = work;
    stream->queued++;
    return cudaSuccess;
}

cudaError_t gpusim_enqueue(cudaStream_t stream, operation *run, const void *payload, size_t bytes)
{
    runtime_lock();
    return runtime_unlock(append(stream, run, payload, bytes));
}

void gpusim_queued_collective(cudaStream_t stream)
{
    runtime_lock();
    stream->timeline->collective_stream = stream;
    stream->timeline->collective_count = stream->queued;
    runtime_unlock(cudaSuccess);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags)
{
    static _Thread_local struct timeline *timeline;
    struct device *device = NULL;
    runtime_lock();
    cudaError_t code =
        flags > cudaStreamNonBlocking ? cudaErrorInvalidValue : runtime_current(&device);
    if (code != cudaSuccess)
        return runtime_unlock(code);
    timeline = timeline ? timeline : calloc(1, sizeof *timeline);
    *pStream = malloc(sizeof **pStream);
    **pStream = (struct CUstream_st){STREAM_MAGIC, streams, device, timeline};
    streams = *pStream;
    return runtime_unlock(cudaSuccess);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    runtime_lock();
    cudaError_t code = check_stream(stream);
    if (code != cudaErrorInvalidResourceHandle)
        stream->magic = 0; /* its work still gets done */
    return runtime_unlock(code);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    runtime_lock();
    cudaError_t code = check_stream(stream);
    if (code == cudaSuccess)
        code = graph_forbids();
    if (code == cudaSuccess)
        code = finish(stream, stream->queued);
    if (code == cudaSuccess)
        pause_unlocked(stream->timeline->all_done - sim_now());
    return runtime_unlock(code);
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    runtime_lock();
    cudaError_t code = check_stream(stream);
    if (code != cudaSuccess)
        return runtime_unlock(code);
    if (advance(stream, stream->queued) && stream->timeline->all_done <= sim_now())
        return runtime_unlock(stream->device->fault);
    pause_unlocked(POLL_SECONDS); /* the peers that we wait for need the cores */
    return runtime_unlock(cudaErrorNotReady);
}

static cudaError_t check_event(cudaEvent_t event)
{
    return event && event->magic == EVENT_MAGIC ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    struct device *device = NULL;
    runtime_lock();
    cudaError_t code = runtime_current(&device);
    if (code != cudaSuccess)
        return runtime_unlock(code);
    *event = malloc(sizeof **event);
    **event = (struct CUevent_st){EVENT_MAGIC, events, device};
    events = *event;
    return runtime_unlock(cudaSuccess);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    runtime_lock();
    cudaError_t code = check_event(event);
    if (code == cudaSuccess)
        event->magic = 0;
    return runtime_unlock(code);
}

static bool run_record(void *payload, struct device *device)
{
    (void)device;
    (*(cudaEvent_t *)payload)->seconds =
        concurrent_percent() ? running->concurrent_seconds : running->timeline->model_seconds;
    return true;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    runtime_lock();
    if (check_event(event) || event->device != gpusim_stream_device(stream))
        return runtime_unlock(cudaErrorInvalidResourceHandle);
    cudaError_t code = append(stream, run_record, &event, sizeof(cudaEvent_t));
    event->mark = (struct mark){stream, stream->queued};
    return runtime_unlock(code);
}

static bool run_wait(void *payload, struct device *device)
{
    const struct mark *mark = payload;
    (void)device;
    return !mark->stream || advance(mark->stream, mark->count);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    runtime_lock();
    cudaError_t code = flags ? cudaErrorInvalidValue : check_event(event);
    return runtime_unlock(code ? code : append(stream, run_wait, &event->mark, sizeof event->mark));
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    runtime_lock();
    if (check_event(start) || check_event(end) || !start->mark.stream || !end->mark.stream ||
        start->device != end->device)
        return runtime_unlock(cudaErrorInvalidResourceHandle);
    if (start->mark.stream->finished < start->mark.count ||
        end->mark.stream->finished < end->mark.count)
        return runtime_unlock(cudaErrorNotReady);
    *ms = (float)((end->seconds - start->seconds) * 1e3);
    return runtime_unlock(cudaSuccess);
}
