/* The sums of a 6 x 16 tile take 12 of the 16 registers. */
#include "kernels/cpu/product.h"

#ifdef __x86_64__
#define TARGET __attribute__((target("avx2,fma")))
#define LANES 8
#include "kernels/cpu/product_blocks.h"

void product_avx2(const struct cpu_product *product)
{
    multiply_blocks(product);
}
#endif
