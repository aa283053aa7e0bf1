/* Graphs: a recording of one stream's work, replayed without the host's gap between launches. */
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

struct node {
    struct node *next;
    operation *run;
    size_t bytes;
    max_align_t payload[];
};

/* Serves as the executable graph too; it goes with its last user. */
struct CUgraph_st {
    struct node *first, **end;
    const struct device *device;
    int users;
};

struct replay {
    cudaGraph_t graph;
    const struct node *next;
};

/* Thread-local capture: the thread may capture one stream, and do nothing that could wait. */
static _Thread_local cudaStream_t captured;
static _Thread_local cudaGraph_t recording;
static _Thread_local bool spoilt;

bool graph_records(cudaStream_t stream, operation *run, const void *payload, size_t bytes)
{
    struct node *node = stream == captured && captured ? malloc(sizeof *node + bytes) : NULL;
    if (!node)
        return false;
    *node = (struct node){NULL, run, bytes};
    memcpy(node->payload, payload, bytes);
    *recording->end = node;
    recording->end = &node->next;
    return true;
}

cudaError_t graph_forbids(void)
{
    spoilt = captured != NULL;
    return spoilt ? cudaErrorStreamCaptureUnsupported : cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    if (captured || !gpusim_stream_device(stream) || mode != cudaStreamCaptureModeThreadLocal)
        return cudaErrorInvalidValue;
    recording = malloc(sizeof *recording);
    *recording = (struct CUgraph_st){NULL, &recording->first, gpusim_stream_device(stream), 1};
    captured = stream;
    spoilt = false;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    if (!captured || stream != captured)
        return cudaErrorIllegalState;
    captured = NULL;
    *pGraph = spoilt ? NULL : recording;
    return spoilt ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
}

static void let_go(cudaGraph_t graph)
{
    if (--graph->users > 0)
        return;
    for (struct node *node = graph->first, *next = NULL; node; node = next) {
        next = node->next;
        free(node);
    }
    free(graph);
}

static void hold(cudaGraph_t graph)
{
    runtime_lock();
    graph->users++;
    runtime_unlock(cudaSuccess);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    runtime_lock();
    let_go(graph);
    return runtime_unlock(cudaSuccess);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                          unsigned long long flags)
{
    if (!graph || flags)
        return cudaErrorInvalidValue;
    hold(graph);
    *pGraphExec = (cudaGraphExec_t)graph;
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec)
{
    return cudaGraphDestroy((cudaGraph_t)graphExec);
}

cudaError_t cudaGraphUpload(cudaGraphExec_t graphExec, cudaStream_t stream)
{
    return gpusim_stream_device(stream) == ((cudaGraph_t)graphExec)->device ? cudaSuccess
                                                                            : cudaErrorInvalidValue;
}

static bool run_replay(void *payload, struct device *device)
{
    struct replay *replay = payload;
    for (bool done = true; replay->next && !device->fault; replay->next = replay->next->next) {
        max_align_t copy[replay->next->bytes / sizeof(max_align_t) + 1]; /* running changes it */
        memcpy(copy, replay->next->payload, replay->next->bytes);
        streams_skip_gap(replay->next != replay->graph->first);
        done = replay->next->run(copy, device);
        streams_skip_gap(false);
        if (!done)
            return false;
    }
    let_go(replay->graph);
    return true;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream)
{
    const struct replay replay = {(cudaGraph_t)graphExec, ((cudaGraph_t)graphExec)->first};
    cudaError_t code = cudaGraphUpload(graphExec, stream);
    if (code != cudaSuccess)
        return code;
    hold(replay.graph);
    return gpusim_enqueue(stream, run_replay, &replay, sizeof replay);
}
