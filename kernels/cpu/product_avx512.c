/* The sums of a 12 x 32 tile take 24 of the 32 registers. */
#include "kernels/cpu/product.h"

#ifdef __x86_64__
#define TARGET __attribute__((target("avx512f")))
#define LANES 16
#include "kernels/cpu/product_blocks.h"

void product_avx512(const struct cpu_product *product)
{
    multiply_blocks(product);
}
#endif
