/* Vectors of four floats, which every x86-64 and 64-bit Arm CPU has. */
#include "kernels/cpu/product.h"

#define TARGET
#define LANES 4
#include "kernels/cpu/product_blocks.h"

void product_portable(const struct cpu_product *product)
{
    multiply_blocks(product);
}
