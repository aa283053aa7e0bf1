/* The launchers in sm80/ and sm90a/, between which tensor_cores.cu chooses. Each folder is compiled
 * only for the GPUs that have its instructions. */
#pragma once

#include "kernels/attention.h"
#include "kernels/matmul.h"

struct tensor_launchers {
    decltype(kernel_matmul_tensor) *matmul;
    decltype(kernel_attention) *attention;
    decltype(kernel_attention_backward) *attention_backward;
};

tensor_launchers mma_launchers(void);
tensor_launchers wgmma_launchers(void);
