/* The collectives' inputs, reduced here in several orders by arithmetic of its own. */
#include <math.h>

#include "check.h"
#include "shared/protocol/collective_facts.h"

enum { ELEMENTS = 24 };

static long double value_of(enum dtype dtype, uint64_t bits)
{
    static const int fractions[DTYPE_COUNT] = {
        [DTYPE_F32] = 23, [DTYPE_F64] = 52, [DTYPE_F16] = 10,
        [DTYPE_BF16] = 7, [DTYPE_FP8] = 3,  [DTYPE_FP8_E5M2] = 2};
    const int width = 8 * (int)dtype_bytes(dtype), fraction = fractions[dtype];
    const bool negative = bits >> (width - 1);
    if (!fraction) /* unsigned types wrap around, and so reduce as signed ones do */
        return negative ? (long double)bits - ldexpl(1, width) : (long double)bits;
    const int bias = (1 << (width - fraction - 2)) - 1;
    const int exponent = (int)(bits >> fraction) & (2 * bias + 1);
    const long double tail = ldexpl((long double)(bits % (UINT64_C(1) << fraction)), -fraction);
    return (negative ? -1 : 1) * ldexpl(tail + (exponent > 0), (exponent ? exponent : 1) - bias);
}

/* Fails if a partial result would have been rounded. */
static long double reduce(struct collective_call call, uint64_t index, int start, int step)
{
    const bool real = !dtype_is_integer(call.dtype);
    const long double share =
        real && call.op == OP_AVG ? dtype_round(call.dtype, 1.0 / call.ranks) : 1;
    long double total = 0;
    for (int i = 0; i < call.ranks; i++) {
        call.rank = (start + call.ranks + i * step) % call.ranks;
        long double own = value_of(call.dtype, collective_input_at(call, index)) * share;
        own *= call.op == OP_MULSUM ? collective_scalar(call.rank) : 1;
        if (call.dtype == DTYPE_U8 && call.op != OP_PROD && call.op != OP_MULSUM && own < 0)
            own += 256;
        total = i == 0               ? own
                : call.op == OP_PROD ? total * own
                : call.op == OP_MAX  ? fmaxl(total, own)
                : call.op == OP_MIN  ? fminl(total, own)
                                     : total + own;
        if (real)
            assert_true(dtype_round(call.dtype, (double)total) == total);
    }
    return !real && call.op == OP_AVG ? truncl(total / call.ranks) : total;
}

TEST(every_reduction_is_exact_in_any_order_at_any_rank_count)
{
    static const int counts[] = {1, 2, 3, 5, 8, 17, 129, 300, 1031, 16384};
    for (int i = 0; i < COUNT_OF(counts) * DTYPE_COUNT * OP_COUNT; i++) {
        const struct collective_call call = {
            COLLECTIVE_ALLREDUCE, i % DTYPE_COUNT, i / DTYPE_COUNT % OP_COUNT,
            .ranks = counts[i / DTYPE_COUNT / OP_COUNT], .count = ELEMENTS};
        const long double range = ldexpl(1, 8 * (int)dtype_bytes(call.dtype));
        for (uint64_t index = 0;
             call.dtype != DTYPE_TF32 && index < (call.ranks > 300 ? 1 : ELEMENTS); index++) {
            const uint64_t bits = collective_output_at(call, index);
            const long double difference =
                value_of(call.dtype, bits) - reduce(call, index, (int)index, index % 2 ? 1 : -1);
            if (dtype_is_integer(call.dtype) ? fmodl(difference, range) != 0 : difference != 0)
                fail_msg("type %d, op %d, %d ranks: off by %Lg", call.dtype, call.op, call.ranks,
                         difference);
            assert_true((long double)bits != range - 1); /* poison must not pass */
        }
    }
}

TEST(a_rank_that_is_left_out_of_a_sum_shows)
{
    struct collective_call call = {COLLECTIVE_ALLREDUCE, DTYPE_F32, OP_SUM, .ranks = 65536};
    for (call.rank = 0; call.rank < call.ranks; call.rank++)
        assert_true(value_of(DTYPE_F32, collective_input_at(call, 0)) != 0);
    /* In the narrowest type a rank takes part in some elements only. */
    call = (struct collective_call){COLLECTIVE_ALLREDUCE, DTYPE_FP8_E5M2, OP_SUM, .ranks = 64};
    for (call.rank = 0; call.rank < call.ranks; call.rank++) {
        int held = 0;
        for (uint64_t index = 0; index < 1024; index++)
            held += value_of(call.dtype, collective_input_at(call, index)) != 0;
        assert_in_range(held, 16, 256);
    }
}

TEST(elements_past_two_to_the_32_differ_from_the_first)
{
    const struct collective_call call = {COLLECTIVE_ALLGATHER, DTYPE_U64, .ranks = 2,
                                         .count = UINT64_C(1) << 33};
    assert_int_equal(collective_output_length(call), UINT64_C(1) << 34);
    assert_int_not_equal(collective_output_at(call, 5),
                         collective_output_at(call, 5 + (UINT64_C(1) << 32)));
    assert_int_equal(
        collective_output_at(call, call.count + 5),
        collective_input_at((struct collective_call){call.kind, call.dtype, .rank = 1}, 5));
}

TEST(counts_and_factors_are_those_of_nccl_tests)
{
    static const struct {
        enum collective kind;
        uint64_t count, bytes;
        double factor;
    } cases[] = {{COLLECTIVE_ALLREDUCE, 250, 1000, 1.5}, {COLLECTIVE_REDUCE, 250, 1000, 1},
                 {COLLECTIVE_BROADCAST, 250, 1000, 1},   {COLLECTIVE_SENDRECV, 250, 1000, 1},
                 {COLLECTIVE_ALLGATHER, 60, 960, 0.75},  {COLLECTIVE_REDUCE_SCATTER, 60, 960, 0.75},
                 {COLLECTIVE_ALLTOALL, 60, 960, 0.75},   {COLLECTIVE_GATHER, 60, 960, 0.75},
                 {COLLECTIVE_SCATTER, 60, 960, 0.75}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const struct collective_call call = {
            cases[i].kind, .ranks = 4,
            .count = collective_count(cases[i].kind, DTYPE_F32, 1000, 4)};
        assert_int_equal(call.count, cases[i].count);
        assert_int_equal(collective_bytes(call), cases[i].bytes);
        assert_true(collective_bus_factor(call) == cases[i].factor);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_reduction_is_exact_in_any_order_at_any_rank_count),
        cmocka_unit_test(a_rank_that_is_left_out_of_a_sum_shows),
        cmocka_unit_test(elements_past_two_to_the_32_differ_from_the_first),
        cmocka_unit_test(counts_and_factors_are_those_of_nccl_tests),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
