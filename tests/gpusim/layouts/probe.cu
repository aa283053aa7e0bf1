/* layout-probe IN OUT: for each struct state in the file IN, runs its instruction and writes the
 * state after it to the file OUT. */
#include "probe.cuh"
#include "tests/gpusim/test_program.cuh"

int main(int argc, char **argv)
{
    static state host;
    state *device = NULL;
    cudaStream_t stream;
    FILE *in = argc == 3 ? fopen(argv[1], "rb") : NULL, *out = in ? fopen(argv[2], "wb") : NULL;
    check(!out, "opening IN and OUT");
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaMalloc(&device, sizeof host));
    CHECK(cudaFuncSetAttribute(probe, cudaFuncAttributeMaxDynamicSharedMemorySize, SHARED_BYTES));
    while (fread(&host, sizeof host, 1, in) == 1) {
        CUtensorMap map = {};
        if (host.instruction == TMA_LOAD || host.instruction == TMA_STORE)
            map =
                map_matrix(device->matrix, {host.box_columns, host.box_rows}, 2 * host.box_columns,
                           {host.box_columns, host.box_rows}, (CUtensorMapSwizzle)host.swizzle);
        CHECK(cudaMemcpyAsync(device, &host, sizeof host, cudaMemcpyHostToDevice, stream));
        probe<<<1, THREADS, SHARED_BYTES, stream>>>(device, map);
        CHECK(cudaGetLastError());
        CHECK(cudaMemcpyAsync(&host, device, sizeof host, cudaMemcpyDeviceToHost, stream));
        CHECK(cudaStreamSynchronize(stream));
        check(fwrite(&host, sizeof host, 1, out) != 1, "writing OUT");
    }
    return fclose(out) != 0;
}
