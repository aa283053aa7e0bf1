/* Fused attention and the bf16 matmul against plain f64 loops. It also runs on a real GPU. One that
 * has wgmma runs the kernels for mma.sync too. */
#include "check.h"
#include "kernels/attention.h"
#include "kernels/bits.h"
#include "kernels/matmul.h"
#include "kernels/optimizer.h"
#include "lane/job/job.h"

static struct device *device;
static struct stream *stream;
static struct queue queues[2];
static int queue_count;
static bool real_gpu;

static int open_device(void **state __attribute__((unused)))
{
    static struct probe probe;
    backend_probe(&probe);
    assert_ok(device_open(probe.gpus[0].uuid, 1, &device));
    assert_ok(stream_create(device, &stream));
    real_gpu = !text_starts(probe.gpus[0].name, "Simulated");
    queues[0] = queues[1] = stream_queue(stream);
    queues[1].capability = 80;
    queue_count = (queues[0].capability >= 80) + (queues[0].capability == 90);
    return 0;
}

static int close_device(void **state __attribute__((unused)))
{
    stream_destroy(stream);
    device_close(device);
    return 0;
}

/* bf16 on the device, and f64 on the host: an input's values, or what an output should be. */
struct array {
    uint64_t count;
    void *on_device;
    double *values;
};

static struct array array_make(uint64_t count)
{
    struct array array = {count, NULL, allocate(count, sizeof(double))};
    assert_ok(device_allocate(device, count * sizeof(uint16_t), &array.on_device));
    return array;
}

static void array_free(struct array array)
{
    device_free(array.on_device);
    free(array.values);
}

static struct array array_random(uint64_t count, float deviation, bool whole_numbers)
{
    const struct array array = array_make(count);
    uint16_t *narrow = allocate(count, sizeof *narrow);
    static uint64_t key;
    key++;
    for (uint64_t i = 0; i < count; i++) {
        const float value = normal_at(scramble(1, key), i, deviation);
        array.values[i] = whole_numbers ? rintf(value) : dtype_round(DTYPE_BF16, value);
        dtype_store(DTYPE_BF16, narrow, i, array.values[i]);
    }
    assert_ok(stream_upload(stream, array.on_device, narrow, count * sizeof *narrow));
    assert_ok(stream_wait(stream));
    free(narrow);
    return array;
}

static void array_poison(struct array array)
{
    assert_ok(stream_set(stream, array.on_device, 0xff, array.count * sizeof(uint16_t)));
}

static uint16_t *array_fetch(struct array array)
{
    uint16_t *narrow = allocate(array.count, sizeof *narrow);
    assert_ok(stream_download(stream, narrow, array.on_device, array.count * sizeof *narrow));
    assert_ok(stream_wait(stream));
    return narrow;
}

struct attention_case {
    struct attention shape;
    struct array qkv, d_out, out, d_qkv;
};

static double dot(const double *x, const double *y, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += x[i] * y[i];
    return sum;
}

static void add_times(double *to, double factor, const double *x, int count)
{
    for (int i = 0; i < count; i++)
        to[i] += factor * x[i];
}

static double *head_row(struct array qkv, struct attention shape, int matrix, int position,
                        int part)
{
    return qkv.values +
           (((uint64_t)position * shape.matrices + matrix) * QKV_PARTS + part) * shape.depth;
}

/* One query's output, and what it adds to the gradients. `p` has room for T weights. */
static void attend_in_f64(const struct attention_case *c, int matrix, int t, double *p)
{
    const struct attention s = c->shape;
    const uint64_t row = ((uint64_t)t * s.matrices + matrix) * s.depth;
    const double *query = head_row(c->qkv, s, matrix, t, QUERIES), *d_out = c->d_out.values + row;
    double total = 0, mean = 0;
    for (int u = 0; u <= t; u++)
        total += p[u] =
            exp(dot(query, head_row(c->qkv, s, matrix, u, KEYS), s.depth) / sqrt(s.depth));
    for (int u = 0; u <= t; u++) {
        p[u] /= total;
        mean += p[u] * dot(d_out, head_row(c->qkv, s, matrix, u, VALUES), s.depth);
    }
    for (int u = 0; u <= t; u++) {
        const double *key = head_row(c->qkv, s, matrix, u, KEYS);
        const double *value = head_row(c->qkv, s, matrix, u, VALUES);
        const double d_score = p[u] * (dot(d_out, value, s.depth) - mean) / sqrt(s.depth);
        add_times(c->out.values + row, p[u], value, s.depth);
        add_times(head_row(c->d_qkv, s, matrix, t, QUERIES), d_score, key, s.depth);
        add_times(head_row(c->d_qkv, s, matrix, u, KEYS), d_score, query, s.depth);
        add_times(head_row(c->d_qkv, s, matrix, u, VALUES), p[u], d_out, s.depth);
    }
}

/* Each row of D by itself. Where a gradient's terms cancel, their rounding does not: so a row may
 * also be off by a share of the usual row's length. */
static void assert_rows_close(const char *name, struct array array, struct attention shape,
                              double share)
{
    const double usual =
        sqrt(dot(array.values, array.values, (int)array.count) * shape.depth / (double)array.count);
    uint16_t *got = array_fetch(array);
    for (uint64_t row = 0; row < array.count; row += shape.depth) {
        const double *expected = array.values + row;
        double errors = 0;
        for (int i = 0; i < shape.depth; i++)
            errors += pow(dtype_load(DTYPE_BF16, got, row + i) - expected[i], 2);
        const double length = sqrt(dot(expected, expected, shape.depth));
        if (!(sqrt(errors) <= share * (length + usual)))
            fail_msg("%s at length %d, depth %d: row %d of size %g is off by %g", name,
                     shape.length, shape.depth, (int)(row / shape.depth), length, sqrt(errors));
    }
    free(got);
}

static void check_attention(struct attention shape, float deviation, double tolerance)
{
    const uint64_t count = (uint64_t)shape.length * shape.matrices * shape.depth;
    const struct attention_case c = {shape, array_random(QKV_PARTS * count, deviation, false),
                                     array_random(count, 1, false), array_make(count),
                                     array_make(QKV_PARTS * count)};
    double *weights = allocate(shape.length, sizeof *weights);
    for (int matrix = 0; matrix < shape.matrices; matrix++)
        for (int t = 0; t < shape.length; t++)
            attend_in_f64(&c, matrix, t, weights);
    for (int i = 0; i < queue_count; i++) {
        void *statistics[2];
        for (int j = 0; j < 2; j++)
            assert_ok(device_allocate(device,
                                      shape.matrices * attention_lead(shape.length) * sizeof(float),
                                      &statistics[j]));
        array_poison(c.out);
        array_poison(c.d_qkv);
        assert_ok(LAUNCH(kernel_attention, queues[i], shape, c.out.on_device, statistics[0],
                         c.qkv.on_device));
        assert_ok(LAUNCH(kernel_attention_backward, queues[i], shape, c.d_qkv.on_device,
                         c.d_out.on_device, c.out.on_device, statistics[0], c.qkv.on_device,
                         statistics[1]));
        assert_rows_close("out", c.out, shape, tolerance);
        assert_rows_close("d_qkv", c.d_qkv, shape, tolerance);
        for (int j = 0; j < 2; j++)
            device_free(statistics[j]);
    }
    free(weights);
    const struct array arrays[] = {c.qkv, c.d_out, c.out, c.d_qkv};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        array_free(arrays[i]);
}

TEST(attention_at_ragged_lengths)
{
    static const int lengths[] = {1, 17, 64, 65, 128, 129, 223};
    if (!queue_count)
        skip();
    for (int depth = 64; depth <= 128; depth *= 2) {
        for (int i = 0; i < COUNT_OF(lengths); i++)
            check_attention((struct attention){lengths[i] == 65 ? 3 : 1, lengths[i], depth}, 1,
                            0.01);
        if (real_gpu)
            check_attention((struct attention){3, 1031, depth}, 1, 0.01);
    }
}

/* Scores reach beyond 100, where e^score is no longer an f32. With one key taking nearly all
 * the weight, the gradients cancel more, and show the rounding of `out`. */
TEST(attention_with_sharp_weights)
{
    if (!queue_count)
        skip();
    check_attention((struct attention){1, 150, 64}, 6, 0.05);
}

/* Small whole numbers make every sum exact, so the answer must be right to the bit. */
static void check_matmul(struct shape s)
{
    const struct array a = array_random(s.m * s.k, 2, true), b = array_random(s.k * s.n, 2, true);
    const struct array c = array_make(s.m * s.n);
    for (uint64_t row = 0; row < s.m; row++)
        for (uint64_t k = 0; k < s.k; k++)
            add_times(c.values + row * s.n, a.values[row * s.k + k], b.values + k * s.n, (int)s.n);
    for (int i = 0; i < queue_count; i++) {
        struct queue narrow = queues[i];
        narrow.width = 3; /* so that a block takes several tiles */
        array_poison(c);
        assert_ok(LAUNCH(kernel_matmul_tensor, narrow, a.on_device, b.on_device, c.on_device, s));
        uint16_t *got = array_fetch(c);
        for (uint64_t j = 0; j < c.count; j++)
            if (dtype_load(DTYPE_BF16, got, j) != dtype_round(DTYPE_BF16, c.values[j]))
                fail_msg("%dx%dx%d on capability %d: element %d is %g, not %g", (int)s.m, (int)s.n,
                         (int)s.k, narrow.capability, (int)j, dtype_load(DTYPE_BF16, got, j),
                         c.values[j]);
        free(got);
    }
    array_free(a);
    array_free(b);
    array_free(c);
}

TEST(matmul_at_ragged_shapes)
{
    /* The last two go round the ring of stages, and past a band of tiles. */
    static const struct shape shapes[] = {
        {1, 8, 8}, {256, 256, 64}, {129, 264, 136}, {257, 520, 328}, {2310, 264, 8}};
    if (!queue_count)
        skip();
    for (int i = 0; i < COUNT_OF(shapes); i++)
        check_matmul(shapes[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attention_at_ragged_lengths),
        cmocka_unit_test(attention_with_sharp_weights),
        cmocka_unit_test(matmul_at_ragged_shapes),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
