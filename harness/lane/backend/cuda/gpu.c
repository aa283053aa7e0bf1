#include "lane/backend/gpu.h"

#include <stdlib.h>

#include "lane/backend/cuda/runtime.h"

struct peer {
    int ordinal;
    bool direct;
    char *memory;
};

enum status graph_begin(struct stream *stream)
{
    /* Thread-local, or other lanes of this process could not allocate meanwhile. */
    return CUDA(cudaStreamBeginCapture, stream->handle, cudaStreamCaptureModeThreadLocal);
}

enum status graph_end(struct stream *stream, struct graph **graph)
{
    cudaGraph_t recording = NULL;
    cudaGraphExec_t handle = NULL;
    TRY(CUDA(cudaStreamEndCapture, stream->handle, &recording));
    enum status status = CUDA(cudaGraphInstantiateWithFlags, &handle, recording, 0);
    cudaGraphDestroy(recording);
    TRY(status);
    *graph = (struct graph *)handle;
    return CUDA(cudaGraphUpload, handle, stream->handle); /* or its first launch would upload it */
}

enum status graph_launch(struct graph *graph, struct stream *stream)
{
    return CUDA(cudaGraphLaunch, (cudaGraphExec_t)graph, stream->handle);
}

void graph_destroy(struct graph *graph)
{
    cudaGraphExecDestroy((cudaGraphExec_t)graph);
}

enum status peer_open(struct device *device, int own_local_index, int local_index, uint64_t bytes,
                      struct peer **peer)
{
    if (device->ordinal != own_local_index)
        return FAIL(STATUS_FAULT, "the GPUs are not in the order of CUDA_VISIBLE_DEVICES");
    int direct = 0;
    TRY(CUDA(cudaDeviceCanAccessPeer, &direct, device->ordinal, local_index));
    cudaError_t code = direct ? cudaDeviceEnablePeerAccess(local_index, 0) : cudaSuccess;
    if (code == cudaErrorPeerAccessAlreadyEnabled || code == cudaErrorTooManyPeers)
        cudaGetLastError();
    else
        TRY(cuda_status(code, "cudaDeviceEnablePeerAccess"));

    *peer = allocate(1, sizeof **peer);
    **peer =
        (struct peer){.ordinal = local_index, .direct = direct && code != cudaErrorTooManyPeers};
    TRY(CUDA(cudaSetDevice, local_index));
    enum status status = device_allocate(device, bytes, (void **)&(*peer)->memory);
    TRY(CUDA(cudaSetDevice, device->ordinal));
    return status;
}

bool peer_is_direct(const struct peer *peer)
{
    return peer->direct;
}

enum status peer_put(struct stream *stream, struct peer *peer, const void *from, uint64_t bytes)
{
    return CUDA(cudaMemcpyPeerAsync, peer->memory, peer->ordinal, from, stream->device->ordinal,
                bytes, stream->handle);
}

enum status peer_get(struct stream *stream, struct peer *peer, uint64_t offset, void *to,
                     uint64_t bytes)
{
    return CUDA(cudaMemcpyPeerAsync, to, stream->device->ordinal, peer->memory + offset,
                peer->ordinal, bytes, stream->handle);
}

void peer_close(struct peer *peer)
{
    device_free(peer->memory);
    free(peer);
}
