/* What ranks work out about training before it starts. */
#include "layouts.h"
#include "rank/plan/training.h"
#include "shared/gpt2/tokens.h"
#include "shared/protocol/peak.h"

TEST(presets_have_the_published_sizes_and_tensors_do_not_overlap)
{
    static const uint64_t published[] = {124439808, 354823168, 774030080, 1557611200};
    for (int preset = 0; preset < COUNT_OF(published); preset++) {
        const struct gpt_shape shape = gpt_presets[PRESET_GPT2 + preset];
        uint64_t end = 0, total = 0;
        for (int i = 0; i < gpt_tensor_count(shape); i++) {
            const struct tensor tensor = gpt_tensor(shape, i);
            assert_true(tensor.offset >= end);
            end = tensor.offset + tensor.count;
            total += tensor.count;
        }
        assert_true(end <= gpt_weight_count(shape));
        assert_int_equal(total, published[preset]);
        assert_int_equal(gpt_parameters(shape), published[preset]);
    }
}

static struct measurement planned(const struct layout *layout, int preset, int batch)
{
    static struct options options = {.gpus_per_rank = 1};
    const struct gpt_shape shape = gpt_presets[preset];
    struct plan plan;
    assert_ok(plan_only_training(
        &options, layout, &(struct train_task){shape, training_recipe(shape, 1, batch)}, &plan));
    const struct measurement m = plan.items[0];
    plan_free(&plan);
    return m;
}

TEST(the_micro_batch_divides_a_share_and_fits_the_smallest_gpu)
{
    struct layout layout = make_layout(1, 2, 2, false);
    const struct measurement roomy = planned(&layout, PRESET_GPT2, 48);
    assert_int_equal(roomy.train.micro_batch, 12);
    assert_int_equal(roomy.dtype, DTYPE_BF16);
    assert_int_equal(roomy.transport, TRANSPORT_NCCL);
    layout.lanes[1].place.gpu.free_bytes = 7 * GIB;
    assert_int_equal(planned(&layout, PRESET_GPT2, 48).train.micro_batch, 4);
    layout.lanes[1].place.gpu.capability = 75;
    assert_int_equal(planned(&layout, PRESET_GPT2, 48).dtype, DTYPE_F32);
    free(layout.lanes);
}

TEST(the_peak_is_in_tokens_and_only_for_known_gpus)
{
    struct layout layout = make_layout(1, 1, 1, false);
    const struct measurement m = planned(&layout, PRESET_GPT2, 8);
    assert_true(isnan(measurement_peak(&m, 0).rate));
    TEXT_SET(layout.lanes[0].place.gpu.name, "NVIDIA H100 80GB HBM3");
    assert_true(fabs(measurement_peak(&m, 0).rate - 989e12 / 855166464) < 1);
    free(layout.lanes);
}

TEST(batches_reach_every_start_and_no_further)
{
    const struct tokens tokens = {.file.size = 13, .layout.count = 13};
    int seen[3] = {0}, differing = 0;
    for (int step = 0; step < 300; step++) {
        const uint64_t first = tokens_pick(&tokens, 10, 0, step, 0);
        assert_in_range(first, 0, 2);
        seen[first % 3]++;
        differing += first != tokens_pick(&tokens, 10, 1, step, 0);
    }
    for (int i = 0; i < 3; i++)
        assert_in_range(seen[i], 70, 130);
    assert_in_range(differing, 170, 230);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(presets_have_the_published_sizes_and_tensors_do_not_overlap),
        cmocka_unit_test(the_micro_batch_divides_a_share_and_fits_the_smallest_gpu),
        cmocka_unit_test(the_peak_is_in_tokens_and_only_for_known_gpus),
        cmocka_unit_test(batches_reach_every_start_and_no_further),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
