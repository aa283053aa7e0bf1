#include "kernels/cuda/verify.cuh"

#include "kernels/cuda/collective.cuh"

enum { THREADS = 256, BLOCKS_PER_PROCESSOR = 4 };

#define OVER(queue, items)                                                                         \
    min(blocks_for(items, THREADS), (unsigned)(queue).width *BLOCKS_PER_PROCESSOR), THREADS, 0,    \
        (cudaStream_t)(queue).stream

int kernel_pattern_fill(struct queue queue, float *data, uint64_t count, struct pattern pattern)
{
    pattern_fill<<<OVER(queue, count)>>>(data, count, pattern);
    return cudaGetLastError();
}

int kernel_pattern_check(struct queue queue, const float *data, struct slots slots,
                         struct pattern pattern, struct tally *tally)
{
    pattern_check<<<OVER(queue, slots.count * slots.length)>>>(data, slots, pattern, tally);
    return cudaGetLastError();
}

int kernel_operand_fill(struct queue queue, void *data, struct slots slots, struct operand operand)
{
    operand_fill<<<OVER(queue, slots.count * slots.length)>>>(data, slots, operand);
    return cudaGetLastError();
}

int kernel_product_check(struct queue queue, const void *data, struct slots slots,
                         struct product product, const double *reference, struct tally *tally)
{
    product_check<<<OVER(queue, slots.count * slots.length)>>>(data, slots, product, reference,
                                                               tally);
    return cudaGetLastError();
}

int kernel_collective_fill(struct queue queue, void *data, struct slots slots,
                           struct collective_call call)
{
    collective_fill<<<OVER(queue, slots.count * slots.length)>>>(data, slots, call);
    return cudaGetLastError();
}

int kernel_collective_check(struct queue queue, const void *data, struct slots slots,
                            struct collective_call call, struct tally *tally)
{
    collective_check<<<OVER(queue, slots.count * slots.length)>>>(data, slots, call, tally);
    return cudaGetLastError();
}
