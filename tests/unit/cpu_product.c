/* The CPU's matrix product against an f64 reference, at every vector width. A width whose
 * instructions this CPU lacks is skipped, so AVX-512's loops are also compiled here for any CPU. */
#include "check.h"

#include <float.h>
#include <math.h>

#include "kernels/optimizer.h"

#define TARGET
#define LANES 16
#include "kernels/cpu/product_blocks.h"
#include "lane/backend/blas.h"

enum addend { NO_ADDEND, OTHER_ADDEND, ADDEND_IS_C, ADDEND_KINDS };
enum { FORMS = 2 * 2 * 2 * 2 * ADDEND_KINDS };

struct form {
    bool a_transposed, b_transposed, bias;
    uint64_t gap; /* unused floats after each stored row but the last */
    enum addend addend;
};

static struct form form_at(int index)
{
    return (struct form){.a_transposed = index & 1,
                         .b_transposed = index & 2,
                         .bias = index & 4,
                         .gap = index & 8 ? 3 : 0,
                         .addend = index / 16};
}

static uint64_t stored_floats(uint64_t rows, uint64_t columns, uint64_t lead)
{
    return (rows - 1) * lead + columns;
}

/* The gaps hold NaN, which spoils any sum that takes them in. The allocation ends with the last
 * element, so that AddressSanitizer sees any step beyond. */
static float *random_matrix(uint64_t rows, uint64_t columns, uint64_t lead)
{
    static uint64_t key;
    const uint64_t count = stored_floats(rows, columns, lead);
    float *data = allocate(count, sizeof *data);
    key++;
    for (uint64_t i = 0; i < count; i++)
        data[i] = i % lead < columns ? normal_at(scramble(key, 0), i, 1) : NAN;
    return data;
}

static struct cpu_product random_product(struct shape s, struct form form)
{
    const uint64_t a_columns = form.a_transposed ? s.m : s.k,
                   b_columns = form.b_transposed ? s.k : s.n;
    struct cpu_product p = {.shape = s,
                            .a_lead = a_columns + form.gap,
                            .b_lead = b_columns + form.gap,
                            .c_lead = s.n + form.gap,
                            .a_transposed = form.a_transposed,
                            .b_transposed = form.b_transposed};
    p.a = random_matrix(form.a_transposed ? s.k : s.m, a_columns, p.a_lead);
    p.b = random_matrix(form.b_transposed ? s.n : s.k, b_columns, p.b_lead);
    p.c = random_matrix(s.m, s.n, p.c_lead);
    if (form.bias)
        p.bias = random_matrix(1, s.n, s.n);
    if (form.addend != NO_ADDEND)
        p.addend = form.addend == ADDEND_IS_C ? p.c : random_matrix(s.m, s.n, p.c_lead);
    return p;
}

static void free_product(struct cpu_product p)
{
    if (p.addend != p.c)
        free((void *)p.addend);
    free((void *)p.a);
    free((void *)p.b);
    free((void *)p.bias);
    free(p.c);
}

struct expected {
    double value, tolerance;
};

/* Laid out as c. Call it before the product runs, since the addend may be c. The tolerance is the
 * most that f32 can lose in a sum of these terms, in any order. */
static struct expected *reference_of(const struct cpu_product *p)
{
    const struct shape s = p->shape;
    const uint64_t a_down = p->a_transposed ? 1 : p->a_lead,
                   a_along = p->a_transposed ? p->a_lead : 1;
    const uint64_t b_down = p->b_transposed ? 1 : p->b_lead,
                   b_along = p->b_transposed ? p->b_lead : 1;
    struct expected *all = allocate(s.m * p->c_lead, sizeof *all);
    for (uint64_t i = 0; i < s.m; i++) {
        for (uint64_t j = 0; j < s.n; j++) {
            const double addend = p->addend ? p->addend[i * p->c_lead + j] : 0;
            const double bias = p->bias ? p->bias[j] : 0;
            double sum = addend + bias, size = fabs(addend) + fabs(bias);
            for (uint64_t k = 0; k < s.k; k++) {
                const double term =
                    (double)p->a[i * a_down + k * a_along] * p->b[k * b_down + j * b_along];
                sum += term;
                size += fabs(term);
            }
            all[i * p->c_lead + j] =
                (struct expected){sum, size * (double)(s.k + 2) * FLT_EPSILON / 2};
        }
    }
    return all;
}

/* The gaps of c hold a number instead, or a stray NaN written there would go unseen. */
#define UNTOUCHED 12345.F

static void mark_gaps(const struct cpu_product *p)
{
    for (uint64_t at = 0; at < stored_floats(p->shape.m, p->shape.n, p->c_lead); at++)
        if (at % p->c_lead >= p->shape.n)
            p->c[at] = UNTOUCHED;
}

static void assert_result(const struct cpu_product *p, const struct expected *all, int form)
{
    const struct shape s = p->shape;
    for (uint64_t at = 0; at < stored_floats(s.m, s.n, p->c_lead); at++) {
        const struct expected e = at % p->c_lead < s.n ? all[at] : (struct expected){UNTOUCHED, 0};
        if (!(fabs(p->c[at] - e.value) <= e.tolerance))
            fail_msg("%dx%dx%d in form %d: c[%d][%d] is %g, not %g", (int)s.m, (int)s.n, (int)s.k,
                     form, (int)(at / p->c_lead), (int)(at % p->c_lead), p->c[at], e.value);
    }
}

static void check(product_function *multiply, struct shape shape, int form)
{
    const struct cpu_product p = random_product(shape, form_at(form));
    struct expected *expected = reference_of(&p);
    mark_gaps(&p);
    multiply(&p);
    assert_result(&p, expected, form);
    free(expected);
    free_product(p);
}

static void check_width(product_function *multiply)
{
    /* Whole tiles; past the edge of a strip, of a block's depth, and of the widest block's columns;
     * and with rows of a that are a page apart. */
    static const struct shape shapes[] = {{1, 1, 1},     {24, 64, 16},   {101, 37, 19},
                                          {16, 35, 515}, {5, 2081, 129}, {2, 1058, 257},
                                          {17, 33, 1024}};
    for (int i = 0; i < COUNT_OF(shapes); i++)
        for (int form = 0; form < FORMS; form++)
            check(multiply, shapes[i], form);

    /* Every remainder of rows and of columns. FORMS and the step have no common factor. */
    int form = 0;
    for (uint64_t m = 1; m <= 2 * TILE_ROWS + 1; m++)
        for (uint64_t n = 1; n <= 2 * TILE_COLUMNS + 1; n++, form = (form + 7) % FORMS)
            check(multiply, (struct shape){m, n, 1 + (m + n) % 21}, form);
}

TEST(portable)
{
    check_width(product_portable);
}

TEST(avx2)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        check_width(product_avx2);
        return;
    }
#endif
    skip();
}

TEST(avx512)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) {
        check_width(product_avx512);
        return;
    }
#endif
    skip();
}

TEST(sixteen_lanes_without_avx512_instructions)
{
    check_width(multiply_blocks);
}

/* Tall, wide, square, and with less work than threads. */
TEST(any_number_of_threads_gives_the_same_bits)
{
    static const struct shape shapes[] = {{75, 9, 300}, {7, 140, 300}, {70, 70, 9}, {2, 3, 5}};
    static const int thread_counts[] = {2, 3, 4, 6};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        for (int form = i; form < FORMS; form += 5) {
            const struct cpu_product p = random_product(shapes[i], form_at(form));
            const size_t bytes = stored_floats(p.shape.m, p.shape.n, p.c_lead) * sizeof(float);
            struct expected *expected = reference_of(&p);
            float *before = allocate(1, bytes), *alone = allocate(1, bytes);
            mark_gaps(&p);
            memcpy(before, p.c, bytes);
            product_run(1, &p);
            assert_result(&p, expected, form);
            memcpy(alone, p.c, bytes);
            for (int t = 0; t < COUNT_OF(thread_counts); t++) {
                memcpy(p.c, before, bytes);
                product_run(thread_counts[t], &p);
                assert_memory_equal(p.c, alone, bytes);
            }
            free(before);
            free(alone);
            free(expected);
            free_product(p);
        }
    }
}

/* The batch's a and c are cut from the rows of one tall product, and its b from the columns of a
 * wide one. So each of the three has a stride of its own. */
TEST(a_batch_is_each_of_its_products)
{
    enum { BATCH = 5, M = 13, N = 35, K = 9, THREADS = 3 };
    struct device *device;
    struct stream *stream;
    struct blas *blas;
    assert_ok(device_open("", THREADS, &device));
    assert_ok(stream_create(device, &stream));
    assert_ok(blas_create(stream, NULL, 0, &blas));

    struct cpu_product tall = random_product((struct shape){BATCH * M, N, K},
                                             (struct form){.gap = 3, .addend = OTHER_ADDEND});
    free((void *)tall.b);
    tall.b_lead = BATCH * N;
    tall.b = random_matrix(K, tall.b_lead, tall.b_lead);
    mark_gaps(&tall);
    const struct multiplication batch = {
        .operands = DTYPE_F32,
        .result = DTYPE_F32,
        .shape = {M, N, K},
        .a = {.data = tall.a, .lead = tall.a_lead, .stride = M * tall.a_lead},
        .b = {.data = tall.b, .lead = tall.b_lead, .stride = N},
        .c = {.data = tall.c, .lead = tall.c_lead, .stride = M * tall.c_lead},
        .batch = BATCH,
        .addend = tall.addend,
    };
    assert_ok(blas_multiply(blas, &batch));
    for (uint64_t i = 0; i < BATCH; i++) {
        struct cpu_product one = tall;
        one.shape = batch.shape;
        one.a += i * batch.a.stride;
        one.b += i * batch.b.stride;
        one.c += i * batch.c.stride;
        one.addend += i * batch.c.stride;
        struct expected *expected = reference_of(&one);
        assert_result(&one, expected, 0);
        free(expected);
    }
    free_product(tall);
    blas_destroy(blas);
    stream_destroy(stream);
    device_close(device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(portable),
        cmocka_unit_test(avx2),
        cmocka_unit_test(avx512),
        cmocka_unit_test(sixteen_lanes_without_avx512_instructions),
        cmocka_unit_test(any_number_of_threads_gives_the_same_bits),
        cmocka_unit_test(a_batch_is_each_of_its_products),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
