/* A small CUDA program to measure with gpubench. Short vectors leave most of a GPU idle, which is
 * where sharing it pays.
 *
 *   nvcc -O2 -o vector-add vector_add.cu
 *   gpubench --metric '([0-9.]+) adds/s' --unit adds/s -- ./vector-add 65536 200000 {ranks}
 *
 * The last argument is how many copies' work to do, each on a stream of its own. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "vector_add.cuh"

enum { JOBS_MAX = 64, BLOCK = 256 };

static void check(cudaError_t code)
{
    if (code != cudaSuccess) {
        fprintf(stderr, "vector-add: %s\n", cudaGetErrorString(code));
        exit(1);
    }
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

int main(int argc, char **argv)
{
    const int count = argc > 2 ? atoi(argv[1]) : 0, adds = argc > 2 ? atoi(argv[2]) : 0;
    const int jobs = argc > 3 ? atoi(argv[3]) : 1;
    if (count < 1 || adds < 1 || jobs < 1 || jobs > JOBS_MAX) {
        fprintf(stderr, "usage: vector-add ELEMENTS ADDS [JOBS]\n");
        return 2;
    }
    const size_t bytes = count * sizeof(float);
    float *host = (float *)malloc(bytes), *a[JOBS_MAX], *b[JOBS_MAX], *sum[JOBS_MAX];
    cudaStream_t streams[JOBS_MAX];
    for (int i = 0; i < count; i++)
        host[i] = i % 1000;
    for (int j = 0; j < jobs; j++) {
        check(cudaStreamCreateWithFlags(&streams[j], cudaStreamNonBlocking));
        check(cudaMalloc(&a[j], bytes));
        check(cudaMalloc(&b[j], bytes));
        check(cudaMalloc(&sum[j], bytes));
        check(cudaMemcpyAsync(a[j], host, bytes, cudaMemcpyHostToDevice, streams[j]));
        check(cudaMemcpyAsync(b[j], host, bytes, cudaMemcpyHostToDevice, streams[j]));
        check(cudaStreamSynchronize(streams[j]));
    }

    const double start = seconds_now();
    for (int add = 0; add < adds; add++)
        for (int j = 0; j < jobs; j++)
            vector_add<<<(count + BLOCK - 1) / BLOCK, BLOCK, 0, streams[j]>>>(a[j], b[j], sum[j],
                                                                              count);
    check(cudaGetLastError());
    for (int j = 0; j < jobs; j++)
        check(cudaStreamSynchronize(streams[j]));
    const double seconds = seconds_now() - start;

    for (int j = 0; j < jobs; j++) {
        check(cudaMemcpyAsync(host, sum[j], bytes, cudaMemcpyDeviceToHost, streams[j]));
        check(cudaStreamSynchronize(streams[j]));
        for (int i = 0; i < count; i++) {
            if (host[i] != 2 * (i % 1000)) {
                fprintf(stderr, "vector-add: element %d is wrong\n", i);
                return 1;
            }
        }
    }
    printf("%.1f adds/s\n", (double)adds * jobs / seconds);
    free(host);
    return 0;
}
