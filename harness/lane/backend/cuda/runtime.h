/* Shared by the files of the CUDA backend. */
#pragma once

#include <cuda_runtime_api.h>

#include "lane/backend/backend.h"

struct device {
    int ordinal, processors, capability;
};

struct stream {
    cudaStream_t handle;
    struct device *device;
};

enum status cuda_status(cudaError_t code, const char *call);
#define CUDA(function, ...) cuda_status(function(__VA_ARGS__), #function)

cudaError_t cuda_describe(int ordinal, struct gpu *gpu);
