/* cuda-facts [SECONDS]: prints what the CUDA runtime makes of this environment, with nothing of
 * gpubench's in between. With SECONDS it keeps a context open for that long. */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ATTRIBUTE_MPS_ENABLED = 133 };

int main(int argc, char **argv)
{
    int count = 0, mps = -1;
    cudaError_t code = cudaGetDeviceCount(&count);
    printf("cudaGetDeviceCount=%d devices=%d", (int)code, count);
    if (code == cudaSuccess) {
        code = cudaDeviceGetAttribute(&mps, (enum cudaDeviceAttr)ATTRIBUTE_MPS_ENABLED, 0);
        printf(" cudaDeviceGetAttribute=%d mps_enabled=%d", (int)code, mps);
        printf(" cudaSetDevice=%d", (int)cudaSetDevice(0));
    }
    printf(" pid=%d\n", (int)getpid());
    fflush(stdout);
    if (argc > 1)
        usleep((useconds_t)(1e6 * strtod(argv[1], NULL)));
    return 0;
}
