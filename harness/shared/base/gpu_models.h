/* All that we know of GPU models and no driver call tells. docs/gpus.md is made from it. */
#pragma once

#include <stdbool.h>

/* What a floor is for. The unit is GB/s, or GFLOP/s for matmul. */
enum floor_kind { FLOOR_MEMORY, FLOOR_MATMUL, FLOOR_PEER_COPY, FLOOR_ALLREDUCE };

struct publication {
    const char *title, *url;
};

/* The least that a healthy GPU reaches. It lies under a published sustained figure, and holds only
 * under the conditions of that figure, which the judge checks. */
struct gpu_floor {
    enum floor_kind kind;
    int gpus; /* that work together; 0 for any number */
    double least;
    const char *basis;                /* the figure that it lies under */
    const struct publication *source; /* of that figure; NULL if it is derived */
};

enum { GPU_FLOORS_MAX = 6 };

struct gpu_model {
    const char *name;       /* exactly as the driver gives it; a MIG device's has a suffix */
    double tf32, half, fp8; /* dense TFLOP/s on the tensor cores; NaN for a type that it lacks */
    int nvlinks;            /* active on every GPU of a node that has several; 0 if not known */
    bool beside_grace;      /* see gpu_is_beside_grace */
    struct gpu_floor floors[GPU_FLOORS_MAX + 1]; /* ends with one whose `least` is 0 */
};

/* Ends with a row that has no name. */
extern const struct gpu_model gpu_models[];
/* Where the tensor cores' peaks come from. */
extern const struct publication *const gpu_peaks_source;

/* NULL if the model is not known. */
const struct gpu_model *gpu_model_find(const char *name);
/* The f32 multiply-adds that a multiprocessor starts in one clock; 0 if that is not known. */
int gpu_f32_width(int capability);
/* True if the GPU is joined to a Grace CPU by NVLink, so that its PCIe link carries no data. */
bool gpu_is_beside_grace(const char *name);
/* True for a plug-in card, whose NVLinks are active only if a bridge has been fitted. */
bool gpu_may_lack_nvlink(const char *name);
/* GB/s in one direction; NaN if the generation or the width is not known. */
double pcie_link_rate(int generation, int lanes);
