#include "kernels/collective.h"

#include "kernels/cpu/parallel.h"

enum { GRANULE = 1024 };

#ifdef __clang__ /* which refuses it beside target_clones */
#define INLINES_ALL
#else
#define INLINES_ALL __attribute__((flatten))
#endif

struct pass {
    void *data;
    uint64_t base; /* of the slot at hand */
    struct collective_call call;
    struct tally *tally; /* NULL to fill */
};

/* Counts the elements that are right, or without a tally fills in the input. */
static inline __attribute__((always_inline)) uint64_t
count_right(const struct pass *pass, struct collective_call call, uint64_t begin, uint64_t end)
{
    void *data = (char *)pass->data + pass->base * dtype_bytes(call.dtype);
    uint64_t right = 0;
    if (pass->tally)
        for (uint64_t i = begin; i < end; i++)
            right += dtype_load_bits(call.dtype, data, i) == collective_output_at(call, i);
    else
        for (uint64_t i = begin; i < end; i++)
            dtype_store_bits(call.dtype, data, i, collective_input_at(call, i));
    return right;
}

static uint64_t any_call(const struct pass *pass, uint64_t begin, uint64_t end)
{
    return count_right(pass, pass->call, begin, end);
}

/* The default run's collective, as constants that the compiler can vectorise with. */
EVERY_VECTOR_WIDTH INLINES_ALL static uint64_t sum_of_floats(const struct pass *pass,
                                                             uint64_t begin, uint64_t end)
{
    struct collective_call call = pass->call;
    call.kind = COLLECTIVE_ALLREDUCE;
    call.dtype = DTYPE_F32;
    call.op = OP_SUM;
    return count_right(pass, call, begin, end);
}

static void take_range(void *context, uint64_t begin, uint64_t end)
{
    const struct pass *pass = context;
    const struct collective_call call = pass->call;
    const bool usual =
        call.kind == COLLECTIVE_ALLREDUCE && call.dtype == DTYPE_F32 && call.op == OP_SUM;
    const uint64_t right = (usual ? sum_of_floats : any_call)(pass, begin, end);
    if (!pass->tally)
        return;
    uint64_t wrong = begin;
    while (right < end - begin && any_call(pass, wrong, wrong + 1))
        wrong++;
#pragma omp critical
    {
        pass->tally->right += right;
        if (right < end - begin)
            tally_note(pass->tally, pass->base + wrong, false);
    }
}

static int take_slots(struct queue queue, struct slots slots, struct pass pass)
{
    for (uint64_t slot = 0; slot < slots.count; slot++, pass.base += slots.stride)
        parallel_for(queue.width, slots.length, GRANULE, take_range, &pass);
    return 0;
}

int kernel_collective_fill(struct queue queue, void *data, struct slots slots,
                           struct collective_call call)
{
    return take_slots(queue, slots, (struct pass){.data = data, .call = call});
}

int kernel_collective_check(struct queue queue, const void *data, struct slots slots,
                            struct collective_call call, struct tally *tally)
{
    return take_slots(queue, slots,
                      (struct pass){.data = (void *)data, .call = call, .tally = tally});
}
