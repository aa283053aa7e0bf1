/* planted BUG: one small CUDA and NCCL program, with that bug in it, or with "none". It exits 0
 * only if every call succeeded and the answer is right. It needs two GPUs. */
#include <nccl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.cuh"

static const char *planted;
static ncclUniqueId id;

static bool bug(const char *name)
{
    return strcmp(planted, name) == 0;
}

static void check(int code, const char *call)
{
    if (code != 0) {
        printf("%s failed with %d\n", call, code);
        exit(1);
    }
}
#define CHECK(call) check(call, #call)

static void compute(void)
{
    float *data = NULL, *foreign = NULL, host[COUNT] = {0};
    cudaStream_t producer, consumer;
    cudaEvent_t produced;
    CHECK(cudaSetDevice(1));
    CHECK(cudaMalloc(&foreign, sizeof host));
    CHECK(cudaSetDevice(0));
    CHECK(cudaMalloc(&data, sizeof host));
    CHECK(cudaStreamCreateWithFlags(&producer, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&consumer, cudaStreamNonBlocking));
    CHECK(cudaEventCreate(&produced));
    if (bug("host-reads-device"))
        printf("%f\n", *(volatile float *)data);
    if (bug("wrong-device-current"))
        CHECK(cudaSetDevice(1));

    float *target = bug("foreign-pointer") ? foreign : bug("host-pointer") ? host : data;
    count_up<<<1, 2 * COUNT, 0, producer>>>(target, COUNT + bug("store-out-of-bounds") -
                                                        bug("load-unwritten"));
    CHECK(cudaGetLastError());
    copy_four<<<1, 1, 0, producer>>>(data,
                                     data + bug("misaligned") + COUNT * bug("load-out-of-bounds"));
    reverse_twice<<<1, COUNT, 0, producer>>>(data, bug("no-barrier-after-write") +
                                                       2 * bug("no-barrier-after-read"));
    trade_twice<<<1, COUNT, 0, producer>>>(data, COUNT - bug("lane-misses-shuffle"));
    CHECK(cudaEventRecord(produced, producer));
    if (!bug("no-stream-wait"))
        CHECK(cudaStreamWaitEvent(consumer, produced, 0));
    if (bug("copy-unwritten"))
        CHECK(cudaMalloc(&data, sizeof host));
    CHECK(cudaMemcpyAsync(host, data, sizeof host, cudaMemcpyDeviceToHost, consumer));
    if (!bug("no-synchronize"))
        CHECK(cudaStreamSynchronize(consumer));
    CHECK(cudaGetLastError());
    for (int i = 0; i < COUNT; i++)
        check(host[i] != (float)i, "the answer");
}

static void *join_communicator(void *argument)
{
    int rank = *(int *)argument;
    ncclComm_t comm;
    CHECK(cudaSetDevice(bug("two-ranks-on-one-gpu") ? 0 : rank));
    ncclResult_t code = ncclCommInitRank(&comm, 2, id, rank);
    check(code, ncclGetLastError(NULL));
    return NULL;
}

int main(int argc, char **argv)
{
    int ranks[2] = {0, 1};
    pthread_t other;
    planted = argv[argc - 1];
    compute();
    CHECK(cudaSetDevice(0));
    CHECK(ncclGetUniqueId(&id));
    CHECK(pthread_create(&other, NULL, join_communicator, &ranks[1]));
    join_communicator(&ranks[0]);
    return pthread_join(other, NULL);
}
