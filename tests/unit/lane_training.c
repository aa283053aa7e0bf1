/* Linked with each backend: the loss against a plain reference, the gradients against its finite
 * differences, and the update against AdamW's formula. It also runs on a real GPU. */
#include "check.h"
#include "gpt_reference.h"
#include "kernels/optimizer.h"
#include "kernels/transformer.h"
#include "lane/workloads/train/trainer.h"

enum { EVERY_PART = -1 };

static struct device *device;
static struct stream *streams[2];
static struct probe probe;
static enum attention_path attention = ATTENTION_UNFUSED;

static int open_device(void **state __attribute__((unused)))
{
    backend_probe(&probe);
    assert_ok(device_open(probe.gpus[0].uuid, 2, &device));
    for (int i = 0; i < 2; i++)
        assert_ok(stream_create(device, &streams[i]));
    return 0;
}

static int close_device(void **state __attribute__((unused)))
{
    for (int i = 0; i < 2; i++)
        stream_destroy(streams[i]);
    device_close(device);
    return 0;
}

static void open_trainer(struct trainer *t, struct gpt_shape shape, enum dtype dtype, int batch,
                         int micro_batch)
{
    const struct recipe recipe = {10, batch, 7, 2, 10, 0.01, 0.1, 0.5};
    const struct task task = {
        .dtype = dtype, .lanes = 1, .train = {shape, recipe, micro_batch, .attention = attention}};
    assert_ok(trainer_open(t, device, &task, streams[0], streams[1], -1));
}

static float *fetch(const struct trainer *t, enum store store)
{
    const uint64_t count = gpt_weight_count(t->task.shape);
    float *values = allocate(count, sizeof *values);
    assert_ok(stream_download(streams[0], values, t->model.stores[store], count * sizeof *values));
    assert_ok(stream_wait(streams[0]));
    return values;
}

/* Large enough that attention is far from uniform, with no bias 0 and no gain 1. */
static double *roughen(struct trainer *t)
{
    const struct gpt_shape shape = t->task.shape;
    const uint64_t count = gpt_weight_count(shape);
    float *values = fetch(t, STORE_WEIGHTS);
    double *weights = allocate(count, sizeof *weights);
    for (int i = 0; i < gpt_tensor_count(shape); i++) {
        const struct tensor tensor = gpt_tensor(shape, i);
        for (uint64_t j = tensor.offset; j < tensor.offset + tensor.count; j++)
            weights[j] = values[j] += normal_at(1, j, 1 / sqrtf((float)shape.width));
    }
    assert_ok(
        stream_upload(streams[0], t->model.stores[STORE_WEIGHTS], values, count * sizeof *values));
    assert_ok(model_adopt_weights(&t->model));
    assert_ok(stream_wait(streams[0]));
    free(values);
    return weights;
}

static double batch_loss(const struct trainer *t, const double *weights)
{
    double sum = 0;
    for (int i = 0; i < t->task.micro_batch; i++)
        sum += reference_loss((struct reference){t->task.shape, weights}, t->tokens + i,
                              t->task.micro_batch);
    return sum;
}

static void move(double *weights, struct tensor tensor, double distance)
{
    for (uint64_t j = tensor.offset; j < tensor.offset + tensor.count; j++)
        weights[j] += distance * normal_at(2, j, 1);
}

/* Along a random direction in each tensor, so that every element counts. An error of a share e in
 * the gradient moves the slope by about e times its length. A tensor costs two passes of the slow
 * reference, so a large shape can ask for one part only. */
static void check_gradients(struct gpt_shape shape, enum dtype dtype, int batch, double tolerance,
                            int only_part)
{
    const double step = 1e-6;
    struct trainer t;
    open_trainer(&t, shape, dtype, batch, batch);
    double *weights = roughen(&t), loss = 0;
    for (int i = 0; i < (shape.context + 1) * batch; i++)
        t.tokens[i] =
            i == batch ? shape.vocabulary - 1 : (int32_t)(scramble(3, i) % shape.vocabulary);
    assert_ok(model_forward(&t.model, t.tokens, 1, t.losses));
    assert_ok(model_backward(&t.model));
    float *gradients = fetch(&t, STORE_GRADIENTS);
    for (int i = 0; i < shape.context * batch; i++)
        loss += t.losses[i];
    assert_true(fabs(loss / batch_loss(&t, weights) - 1) < tolerance / 10);

    for (int i = 0; i < gpt_tensor_count(shape); i++) {
        const struct tensor tensor = gpt_tensor(shape, i);
        double slope = 0, squares = 0;
        for (uint64_t j = tensor.offset; j < tensor.offset + tensor.count; j++) {
            slope += gradients[j] * normal_at(2, j, 1);
            squares += gradients[j] * gradients[j];
            gradients[j] = 0;
        }
        if (only_part != EVERY_PART && only_part != (int)tensor.part)
            continue;
        move(weights, tensor, step);
        const double above = batch_loss(&t, weights);
        move(weights, tensor, -2 * step);
        const double expected = (above - batch_loss(&t, weights)) / (2 * step);
        move(weights, tensor, step);
        if (!(fabs(slope - expected) < tolerance * sqrt(squares)))
            fail_msg("%s: the slope is %g, not %g", tensor.name, slope, expected);
    }
    for (uint64_t j = 0; j < gpt_weight_count(shape); j++)
        assert_true(gradients[j] == 0); /* in the padding */
    free(gradients);
    free(weights);
    trainer_close(&t);
}

/* Ragged, wide, long and round. */
static void check_shapes(enum dtype dtype, double tolerance)
{
    check_gradients((struct gpt_shape){2, 24, 2, 75, 40, 37}, dtype, 2, tolerance, EVERY_PART);
    check_gradients((struct gpt_shape){1, 264, 3, 1100, 3, 3}, dtype, 1, tolerance, EVERY_PART);
    check_gradients((struct gpt_shape){1, 8, 1, 5, 270, 270}, dtype, 1, tolerance, EVERY_PART);
    check_gradients((struct gpt_shape){1, 80, 5, 64, 40, 40}, dtype, 1, tolerance, EVERY_PART);
}

TEST(gradients_match_finite_differences)
{
    check_shapes(DTYPE_F32, 1e-4);
}

static bool has_bf16(void)
{
    return probe.gpu_count > 0 && probe.gpus[0].capability >= 80;
}

TEST(so_do_those_in_bf16)
{
    if (!has_bf16())
        skip();
    check_shapes(DTYPE_BF16, 0.06);
}

/* Heads of depth 64 at context 1024, as in every GPT-2: cuBLAS picks its kernels by these sizes.
 * The gradient of the QKV weights has passed through all of attention. */
TEST(attention_at_the_size_of_gpt2)
{
    const bool real_gpu = probe.gpu_count > 0 && !text_starts(probe.gpus[0].name, "Simulated");
    const int heads = real_gpu ? 2 : 1; /* a second takes the simulator too long */
    const struct gpt_shape shape = {1, 64 * heads, heads, 16, 1024, 1024};
    if (has_bf16())
        check_gradients(shape, DTYPE_BF16, 1, 0.06, PART_QKV);
    check_gradients(shape, DTYPE_F32, 1, 1e-4, PART_QKV);
}

/* Several sequences, heads and layers, so that a wrong stride or a shared store shows. */
TEST(so_do_those_with_fused_attention)
{
    if (!has_bf16())
        skip();
    attention = ATTENTION_FUSED;
    check_gradients((struct gpt_shape){2, 128, 2, 16, 70, 67}, DTYPE_BF16, 2, 0.06, PART_QKV);
    check_gradients((struct gpt_shape){1, 128, 1, 16, 9, 9}, DTYPE_BF16, 3, 0.06, EVERY_PART);
    attention = ATTENTION_UNFUSED;
}

static const struct gpt_shape small = {1, 16, 2, 20, 9, 9};

TEST(a_step_is_adamw_with_clipping_and_a_schedule)
{
    struct trainer t;
    double unused = 0;
    open_trainer(&t, small, DTYPE_F32, 2, 2);
    free(roughen(&t));
    const uint64_t count = gpt_weight_count(small);
    const double rates[] = {0.005, 0.01, 0.01, 0.001 + 0.009 * (1 + cos(M_PI / 8)) / 2};
    double *means = allocate(2 * count, sizeof *means), *variances = means + count;
    for (int step = 1; step <= COUNT_OF(rates); step++) {
        float *before = fetch(&t, STORE_WEIGHTS);
        assert_ok(trainer_step(&t, &unused));
        float *after = fetch(&t, STORE_WEIGHTS), *moved = fetch(&t, STORE_MEANS);
        double squares = 0;
        for (uint64_t i = 0; i < count; i++) {
            const double g = (moved[i] - 0.9 * means[i]) / 0.1;
            const double decay = i >= gpt_offset(small, 0, PART_POSITIONS) ? 0.1 : 0;
            means[i] = moved[i];
            variances[i] = 0.95 * variances[i] + 0.05 * g * g;
            const double direction = means[i] / (1 - pow(0.9, step)) /
                                     (sqrt(variances[i] / (1 - pow(0.95, step))) + 1e-8);
            assert_true(fabs(after[i] - before[i] +
                             rates[step - 1] * (direction + decay * before[i])) < 1e-6);
            squares += g * g;
        }
        assert_true(fabs(sqrt(squares) - 0.5) < 1e-4);
        free(before);
        free(after);
        free(moved);
    }
    free(means);
    trainer_close(&t);
}

TEST(accumulating_gives_the_same_gradient)
{
    float *means[2];
    for (int i = 0; i < 2; i++) {
        struct trainer t;
        double unused = 0;
        open_trainer(&t, small, DTYPE_F32, 6, i ? 2 : 6);
        assert_ok(trainer_step(&t, &unused));
        means[i] = fetch(&t, STORE_MEANS);
        trainer_close(&t);
    }
    assert_true(means[0][0] != 0);
    for (uint64_t i = 0; i < gpt_weight_count(small); i++)
        assert_true(fabsf(means[0][i] - means[1][i]) < 1e-7);
    free(means[0]);
    free(means[1]);
}

TEST(a_nan_is_reported_with_its_step_and_changes_no_weight)
{
    const float nan = NAN;
    struct trainer t;
    struct step_split split;
    struct step_losses losses;
    double unused = 0;
    open_trainer(&t, small, DTYPE_F32, 1, 1);
    assert_ok(trainer_step(&t, &unused));
    assert_ok(trainer_check(&t, &split, &losses));
    float *before = fetch(&t, STORE_WEIGHTS);
    assert_ok(stream_upload(streams[0], t.model.stores[STORE_GRADIENTS], &nan, sizeof nan));
    assert_ok(trainer_step(&t, &unused));
    assert_int_equal(trainer_check(&t, &split, &losses), STATUS_WRONG);
    assert_contains(failure_text(), "NaN or infinite at step 2");
    float *after = fetch(&t, STORE_WEIGHTS);
    assert_memory_equal(before, after, gpt_weight_count(small) * sizeof *after);
    free(before);
    free(after);
    trainer_close(&t);
}

/* A trained model is sure of one token. The others' shares are each too small to change a sum of 1.
 */
TEST(the_loss_counts_a_whole_vocabulary_of_unlikely_tokens)
{
    enum { CLASSES = 50257, WIDTH = 50304, GAP = 17 };
    struct row {
        float logits[WIDTH], loss;
        int32_t target;
    } *row = allocate(1, sizeof *row), *on_device = NULL;
    const struct rows one = {.dtype = DTYPE_F32, .count = 1, .width = WIDTH, .sequences = 1};
    row->logits[0] = GAP;
    assert_ok(device_allocate(device, sizeof *row, (void **)&on_device));
    assert_ok(stream_upload(streams[0], on_device, row, sizeof *row));
    assert_int_equal(kernel_cross_entropy(stream_queue(streams[0]), one, CLASSES, on_device->logits,
                                          &on_device->target, 1, &on_device->loss),
                     0);
    assert_ok(stream_download(streams[0], row, on_device, sizeof *row));
    assert_ok(stream_wait(streams[0]));
    assert_true(fabs(row->loss - log1p((CLASSES - 1) * exp(-GAP))) < 2e-5);
    device_free(on_device);
    free(row);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_match_finite_differences),
        cmocka_unit_test(so_do_those_in_bf16),
        cmocka_unit_test(attention_at_the_size_of_gpt2),
        cmocka_unit_test(so_do_those_with_fused_attention),
        cmocka_unit_test(a_step_is_adamw_with_clipping_and_a_schedule),
        cmocka_unit_test(accumulating_gives_the_same_gradient),
        cmocka_unit_test(the_loss_counts_a_whole_vocabulary_of_unlikely_tokens),
        cmocka_unit_test(a_nan_is_reported_with_its_step_and_changes_no_weight),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
