/* What NVIDIA specifies for its GPUs, and no driver call tells. */
#pragma once

#include <stdbool.h>

struct gpu_model {
    const char *name;       /* exactly as the driver gives it; a MIG device's has a suffix */
    double tf32, half, fp8; /* dense TFLOP/s on the tensor cores; NaN for a type that it lacks */
};

/* NULL if the model is not known. */
const struct gpu_model *gpu_model_find(const char *name);
/* The f32 multiply-adds that a multiprocessor starts in one clock; 0 if that is not known. */
int gpu_f32_width(int capability);
/* True if the GPU is joined to a Grace CPU by NVLink, so that its PCIe link carries no data. */
bool gpu_is_beside_grace(const char *name);
