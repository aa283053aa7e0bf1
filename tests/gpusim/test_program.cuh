/* Shared by the host code of planted/tensor.cu and layouts/probe.cu. */
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int code, const char *call)
{
    if (code != 0) {
        printf("%s failed with %d\n", call, code);
        exit(1);
    }
}
#define CHECK(call) check(call, #call)

/* A map of a bf16 matrix. The sizes and the box are columns first. */
static CUtensorMap map_matrix(void *matrix, const cuuint64_t (&sizes)[2], cuuint64_t stride_bytes,
                              const cuuint32_t (&box)[2], CUtensorMapSwizzle swizzle)
{
    void *function = NULL;
#if CUDART_VERSION >= 12050
    CHECK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000,
                                           cudaEnableDefault, NULL));
#else
    CHECK(cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault, NULL));
#endif
    alignas(64) CUtensorMap map;
    const cuuint32_t steps[] = {1, 1};
    check(((PFN_cuTensorMapEncodeTiled_v12000)function)(
              &map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, matrix, sizes, &stride_bytes, box, steps,
              CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE,
              CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
          "cuTensorMapEncodeTiled");
    return map;
}
