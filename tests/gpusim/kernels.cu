/* The product's own kernel sources, compiled for the host. */
#include "host_kernels.cuh"

#include "kernels/cuda/collective.cuh"
#include "kernels/cuda/count.cuh"
#include "kernels/cuda/matmul.cuh"
#include "kernels/cuda/optimizer.cuh"
#include "kernels/cuda/softmax.cuh"
#include "kernels/cuda/transformer.cuh"
#include "kernels/cuda/vecadd.cuh"
#include "kernels/cuda/verify.cuh"

SIMULATE(vecadd, true);
SIMULATE(matmul_naive, true);
SIMULATE(matmul_tiled, true);
SIMULATE(matmul_tiled_ragged, true);
SIMULATE(count_launch, true);
SIMULATE(count_check, false);
SIMULATE(collective_fill, false);
SIMULATE(collective_check, false);
SIMULATE(pattern_fill, false);
SIMULATE(pattern_check, false);
SIMULATE(operand_fill, false);
SIMULATE(product_check, false);

SIMULATE(embed, false);
SIMULATE(embed_backward, false);
SIMULATE(layer_norm, false);
SIMULATE(layer_norm_backward_input, false);
SIMULATE(layer_norm_backward_weights, false);
SIMULATE(gelu, false);
SIMULATE(gelu_backward, false);
SIMULATE(bias_backward, false);
SIMULATE(causal_softmax, false);
SIMULATE(causal_softmax_backward, false);
SIMULATE(cross_entropy, false);
SIMULATE(normal_fill, false);
SIMULATE(sum_squares, false);
SIMULATE(checksum, false);
SIMULATE(adamw_update, false);
SIMULATE(narrow_weights, false);
