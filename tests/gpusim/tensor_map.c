/* cuTensorMapEncodeTiled, the one function of the driver that can be looked up. */
#include "tensor_map.h"

#include <cuda.h>
#include <string.h>

#include "runtime.h"

enum { RANK_MAX = 5, BOX_MAX = 256, STEP_MAX = 8, ALIGNMENT = 16, MAP_ALIGNMENT = 64 };
enum { FIRST_VERSION = 12000 }; /* of CUDA that has the function */

_Static_assert(sizeof(struct tensor_map) <= sizeof(CUtensorMap), "it must fit");

/* 0 for the packed types, and for what is no type. */
static uint32_t element_bytes(CUtensorMapDataType type)
{
    static const uint8_t bytes[] = {
        [CU_TENSOR_MAP_DATA_TYPE_UINT8] = 1,        [CU_TENSOR_MAP_DATA_TYPE_UINT16] = 2,
        [CU_TENSOR_MAP_DATA_TYPE_UINT32] = 4,       [CU_TENSOR_MAP_DATA_TYPE_INT32] = 4,
        [CU_TENSOR_MAP_DATA_TYPE_UINT64] = 8,       [CU_TENSOR_MAP_DATA_TYPE_INT64] = 8,
        [CU_TENSOR_MAP_DATA_TYPE_FLOAT16] = 2,      [CU_TENSOR_MAP_DATA_TYPE_FLOAT32] = 4,
        [CU_TENSOR_MAP_DATA_TYPE_FLOAT64] = 8,      [CU_TENSOR_MAP_DATA_TYPE_BFLOAT16] = 2,
        [CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ] = 4,  [CU_TENSOR_MAP_DATA_TYPE_TFLOAT32] = 4,
        [CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ] = 4,
    };
    return (unsigned)type < sizeof bytes ? bytes[type] : 0;
}

static CUresult refuse(CUresult code, const char *why)
{
    sim_say("cuTensorMapEncodeTiled: %s", why);
    return code;
}

/* The rule of cuda.h that some dimension breaks, or NULL. */
static const char *check_dimensions(cuuint32_t rank, const cuuint64_t *sizes,
                                    const cuuint64_t *strides, const cuuint32_t *box,
                                    const cuuint32_t *steps)
{
    if (rank < 1 || rank > RANK_MAX)
        return "the rank must be from 1 to 5";
    for (cuuint32_t i = 0; i < rank; i++) {
        if (sizes[i] < 1 || sizes[i] > UINT64_C(1) << 32)
            return "a size must be from 1 to 2^32";
        if (i > 0 && (strides[i - 1] % ALIGNMENT || strides[i - 1] >= UINT64_C(1) << 40))
            return "a stride must be a multiple of 16 bytes, below 2^40";
        if (box[i] < 1 || box[i] > BOX_MAX)
            return "a side of the box must be from 1 to 256";
        if (steps[i] < 1 || steps[i] > STEP_MAX)
            return "an element stride must be from 1 to 8";
    }
    return NULL;
}

static const char *check_rows(const struct tensor_map *map)
{
    const uint32_t box_row_bytes = map->box_columns * map->element_bytes;
    if ((uintptr_t)map->address % ALIGNMENT)
        return "the tensor's address must be a multiple of 16 bytes";
    if (map->stride_bytes < map->columns * map->element_bytes)
        return "the stride must cover a row";
    if (box_row_bytes % ALIGNMENT)
        return "a row of the box must be a multiple of 16 bytes";
    if (map->span > ALIGNMENT && box_row_bytes > map->span)
        return "a row of the box must not be longer than the swizzle";
    return NULL;
}

static CUresult encode_tiled(CUtensorMap *out, CUtensorMapDataType type, cuuint32_t rank,
                             void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                             const cuuint32_t *box, const cuuint32_t *steps,
                             CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                             CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    const struct device *device = gpusim_current_device();
    if (!device)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (runtime_capability(device) < 90)
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "it needs compute capability 9.0");
    if (!out || (uintptr_t)out % MAP_ALIGNMENT)
        return refuse(CUDA_ERROR_INVALID_VALUE, "the map's address must be a multiple of 64 bytes");
    if ((unsigned)promotion > CU_TENSOR_MAP_L2_PROMOTION_L2_256B)
        return refuse(CUDA_ERROR_INVALID_VALUE, "there is no such L2 promotion");
    const char *broken = check_dimensions(rank, sizes, strides, box, steps);
    if (broken)
        return refuse(CUDA_ERROR_INVALID_VALUE, broken);
    if (rank != 2 || steps[1] != 1 || !element_bytes(type) ||
        interleave != CU_TENSOR_MAP_INTERLEAVE_NONE || fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE ||
        (unsigned)swizzle > CU_TENSOR_MAP_SWIZZLE_128B)
        return refuse(CUDA_ERROR_NOT_SUPPORTED,
                      "only plain matrices with zero fill and Hopper's swizzles are simulated");
    const struct tensor_map map = {.magic = TENSOR_MAP_MAGIC,
                                   .element_bytes = element_bytes(type),
                                   .address = address,
                                   .columns = sizes[0],
                                   .rows = sizes[1],
                                   .stride_bytes = strides[0],
                                   .box_columns = box[0],
                                   .box_rows = box[1],
                                   .span = 16U << swizzle};
    broken = check_rows(&map);
    if (broken)
        return refuse(CUDA_ERROR_INVALID_VALUE, broken);
    if (map.span > ALIGNMENT && map.box_columns * map.element_bytes < map.span)
        return refuse(CUDA_ERROR_NOT_SUPPORTED,
                      "a box with rows shorter than the swizzle is not simulated");
    memset(out, 0, sizeof *out);
    memcpy(out, &map, sizeof map);
    return CUDA_SUCCESS;
}

static cudaError_t look_up(const char *symbol, void **function, unsigned version,
                           unsigned long long flags, enum cudaDriverEntryPointQueryResult *status)
{
    enum cudaDriverEntryPointQueryResult result = cudaDriverEntryPointSuccess;
    int driver = 0;
    cudaDriverGetVersion(&driver);
    runtime_lock();
    if (!symbol || !function || flags > cudaEnablePerThreadDefaultStream ||
        version > (unsigned)driver)
        return runtime_unlock(cudaErrorInvalidValue);
    if (strcmp(symbol, "cuTensorMapEncodeTiled") != 0)
        result = cudaDriverEntryPointSymbolNotFound;
    else if (version < FIRST_VERSION)
        result = cudaDriverEntryPointVersionNotSufficent;
    *function = result == cudaDriverEntryPointSuccess ? (void *)encode_tiled : NULL;
    if (status)
        *status = result;
    return runtime_unlock(cudaSuccess);
}

cudaError_t cudaGetDriverEntryPoint(const char *symbol, void **funcPtr, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *driverStatus)
{
    return look_up(symbol, funcPtr, FIRST_VERSION, flags, driverStatus);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr,
                                             unsigned int cudaVersion, unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *driverStatus)
{
    return look_up(symbol, funcPtr, cudaVersion, flags, driverStatus);
}
