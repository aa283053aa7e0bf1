#include "layouts.h"
#include "rank/options/arguments.h"
#include "shared/protocol/peak.h"

static struct arguments arguments;
static struct layout spread, packed;
static struct plan plan;

static int forget(void **state __attribute__((unused)))
{
    arguments_free(&arguments);
    plan_free(&plan);
    free(spread.lanes);
    free(packed.lanes);
    spread = packed = (struct layout){0};
    return 0;
}

/* Plans again, after the test has changed the layout. */
static enum status remake(void)
{
    plan_free(&plan);
    return plan_make(&arguments.options, &spread, &packed, &plan);
}

static enum status make(int nodes, int ranks_each, int gpus_each, char **words)
{
    forget(NULL);
    assert_ok(arguments_parse(COMMAND_RUN, words, &arguments));
    spread = make_layout(nodes, ranks_each, gpus_each, false);
    int count = plan_packed_lanes(&arguments.options, BACKEND_CUDA);
    if (count)
        packed = make_layout(1, count, 1, true);
    return remake();
}
#define MAKE(nodes, ranks, gpus, ...) make(nodes, ranks, gpus, (char *[]){__VA_ARGS__})

static const struct measurement *find(const char *wanted)
{
    for (int i = 0; i < plan.count; i++) {
        char id[320];
        measurement_id(&plan, &plan.items[i], id);
        if (strcmp(id, wanted) == 0)
            return &plan.items[i];
    }
    fail_msg("the plan has no %s", wanted);
    abort();
}

static void assert_counts(const char *expected)
{
    char counts[256] = "";
    for (const struct measurement *m = plan.items; m < plan.items + plan.count; m++)
        if (m->workload == 0 && m->size_class == SIZE_LARGE && m->mode == MODE_MULTI &&
            m->streams == 1 && !m->layout->packed)
            TEXT_ADD(counts, "%d ", m->lanes);
    assert_string_equal(counts, expected);
}

/* The rank counts of the results in that type. */
static void assert_counts_in(enum dtype dtype, const char *expected)
{
    char counts[256] = "";
    for (const struct measurement *m = plan.items; m < plan.items + plan.count; m++)
        if (m->dtype == dtype)
            TEXT_ADD(counts, "%d ", m->lanes);
    assert_string_equal(counts, expected);
}

TEST(eight_h100s_get_sizes_that_fill_them_and_the_four_questions)
{
    assert_ok(MAKE(1, 8, 8, NULL));
    assert_counts("1 2 4 8 ");
    find("matmul/vendor/f32/shape=8192x8192x8192/single/ranks=8/gpus=8/nodes=1/streams=1");
    find("matmul/tiled/f32/shape=8192x8192x8192/multi/ranks=1/gpus=1/nodes=1/streams=1");
    find("matmul/vendor/f32/shape=512x512x512/mps/ranks=4/gpus=1/nodes=1/streams=1");
    find("vecadd/vector/f32/size=1048576/multi/ranks=1/gpus=1/nodes=1/streams=4");
    find("allreduce/sum/f32/size=1073741824/mps/ranks=8/gpus=8/nodes=1/streams=1/transport=nccl");
}

TEST(the_default_set_stays_within_its_limit_with_distinct_ids)
{
    static const int jobs[][3] = {{1, 1, 1},  {1, 4, 1},    {1, 6, 4},    {1, 64, 8},  {3, 8, 8},
                                  {16, 8, 8}, {2048, 8, 8}, {4096, 1, 1}, {1, 1024, 8}};
    for (int j = 0; j < COUNT_OF(jobs); j++) {
        int most = 0;
        assert_ok(MAKE(jobs[j][0], jobs[j][1], jobs[j][2], NULL));
        assert_in_range(plan.count, 20, DEFAULT_PLAN_MAX + 2); /* bf16 on one rank and on all */
        for (int i = 0; i < plan.count; i++) {
            char id[320];
            measurement_id(&plan, &plan.items[i], id);
            assert_ptr_equal(find(id), &plan.items[i]);
            if (!plan.items[i].layout->packed && plan.items[i].lanes > most)
                most = plan.items[i].lanes;
        }
        assert_int_equal(most, jobs[j][0] * jobs[j][1]);
    }
}

TEST(the_default_set_measures_tensor_cores_in_a_type_that_every_gpu_has)
{
    assert_ok(MAKE(1, 1, 1, NULL));
    assert_counts_in(DTYPE_BF16, "1 ");
    assert_ok(MAKE(1, 8, 8, NULL));
    assert_counts_in(DTYPE_BF16, "1 2 4 8 ");
    assert_int_equal(plan.count, 45 + 4);
    find("matmul/vendor/bf16/shape=8192x8192x8192/multi/ranks=8/gpus=8/nodes=1/streams=1");
    spread.lanes[7].place.gpu.capability = 75;
    assert_ok(remake());
    assert_counts_in(DTYPE_BF16, "");
    assert_counts_in(DTYPE_F16, "1 2 4 8 ");
    spread.backend = BACKEND_CPU;
    assert_ok(remake());
    assert_counts_in(DTYPE_F16, "");

    assert_ok(MAKE(1, 8, 8, "--dtype=f32", NULL));
    assert_counts_in(DTYPE_BF16, "");
    assert_ok(MAKE(1, 8, 8, "--variants=tiled", NULL));
    assert_counts_in(DTYPE_BF16, "");
}

TEST(tensor_cores_displace_no_result_of_a_large_job)
{
    assert_ok(MAKE(16, 8, 8, NULL));
    assert_counts("1 2 4 8 16 32 64 128 ");
    assert_counts_in(DTYPE_BF16, "1 128 ");
    assert_ok(MAKE(32, 8, 8, NULL));
    assert_counts("1 2 4 8 16 32 64 128 256 ");
    assert_counts_in(DTYPE_BF16, "1 256 ");
}

TEST(counts_double_within_a_node_and_then_in_nodes)
{
    assert_ok(MAKE(5, 6, 6, "--modes", "multi", NULL));
    assert_counts("1 2 4 6 12 24 30 ");
}

TEST(nccl_needs_a_gpu_for_each_rank)
{
    assert_ok(MAKE(1, 4, 2, "--workloads", "allreduce", "--modes", "multi", NULL));
    find("allreduce/sum/f32/size=16777216/multi/ranks=2/gpus=2/nodes=1/streams=1/transport=nccl");
    find("allreduce/sum/f32/size=16777216/multi/ranks=4/gpus=2/nodes=1/streams=1/transport=mpi");
}

TEST(small_buffers_rotate_past_the_cache)
{
    assert_ok(MAKE(1, 1, 1, "--workloads", "vecadd,matmul", "--streams", "1,3", NULL));
    for (int i = 0; i < plan.count; i++) {
        struct task task = measurement_task(&plan.items[i], 0);
        assert_true(task_slot_bytes(&task) * (uint64_t)task.slots >= 100 * MIB);
        assert_int_equal(task.slots % task.streams, 0);
    }
}

TEST(default_sizes_shrink_until_every_result_fits)
{
    assert_ok(MAKE(1, 48, 1, "--workloads", "vecadd", NULL));
    assert_string_equal(
        find("vecadd/vector/f32/size=268435456/mps/ranks=48/gpus=1/nodes=1/streams=1")->skip, "");
    find("vecadd/vector/f32/size=268435456/multi/ranks=1/gpus=1/nodes=1/streams=1");
}

TEST(a_given_size_skips_where_it_does_not_fit_and_is_refused_if_it_never_does)
{
    assert_ok(MAKE(1, 2, 1, "--workloads=vecadd", "--size=16G", "--modes=multi",
                   "--device-memory-limit=0", NULL));
    assert_string_equal(plan.items[0].skip, "");
    assert_contains(plan.items[1].skip, "96 GiB");
    assert_int_equal(MAKE(1, 2, 1, "--workloads=allreduce", "--size=64G", NULL), STATUS_USAGE);
    assert_int_equal(MAKE(1, 2, 1, "--workloads=vecadd", "--size=200G", NULL), STATUS_USAGE);
    assert_contains(failure_text(), "600 GiB of host memory on node0, where 486.4 GiB");
    assert_int_equal(MAKE(1, 1, 1, "--shape", "268435456", "--streams", "64", NULL), STATUS_USAGE);
}

TEST(ranks_that_share_a_gpu_divide_its_limit_and_spill)
{
    assert_ok(MAKE(1, 2, 1, "--workloads=vecadd", "--size=16G", "--modes=multi", NULL));
    assert_false(measurement_spills(&plan.items[0]));
    find("vecadd/vector/f32/size=17179869184/multi/ranks=2/gpus=1/nodes=1/streams=1/"
         "memory-limit=34359738368");
    assert_true(measurement_spills(&plan.items[1]));
}

TEST(an_integrated_gpu_has_one_pool_for_host_buffers_device_buffers_and_contexts)
{
    assert_ok(MAKE(1, 1, 1, "--workloads=copy", "--variants=h2d", "--size=40G", NULL));
    spread.lanes[0].place.gpu.integrated = true;
    assert_int_equal(remake(), STATUS_USAGE);
    assert_contains(failure_text(), "80 GiB of the memory that host and GPU share");

    assert_ok(MAKE(1, 16, 1, "--workloads=vecadd", "--size=1M", "--ranks=16", NULL));
    for (int i = 0; i < spread.count; i++) {
        spread.lanes[i].place.gpu.integrated = true;
        spread.lanes[i].place.gpu.free_bytes = 6 * GIB;
    }
    assert_ok(remake());
    assert_int_equal(plan.count, MODE_COUNT);
    for (int i = 0; i < plan.count; i++)
        assert_int_equal(plan.items[i].skip[0] == '\0', plan.items[i].mode == MODE_SINGLE);
}

TEST(an_h100s_limits_are_the_published_ones_and_a_stranger_has_none)
{
    assert_ok(MAKE(1, 1, 1, "--workloads=vecadd,matmul,copy", "--variants=vendor,both",
                   "--modes=multi", "--dtype=f32,f64,bf16", "--size=1G", "--shape=8192", NULL));
    struct gpu *gpu = &spread.lanes[0].place.gpu;
    gpu->kilohertz = 1980000;
    gpu->memory_bytes_per_second = 2e3 * 2619000 * 5120 / 8;
    gpu->link_generation = 5;
    gpu->link_width = 16;
    assert_true(isnan(measurement_peak(&plan.items[3], 0).rate));
    TEXT_SET(gpu->name, "NVIDIA H100 80GB HBM3");
    assert_float_equal(measurement_peak(&plan.items[0], 0).rate, 3350, 5);
    assert_float_equal(measurement_peak(&plan.items[1], 0).rate, 67000, 100);
    assert_true(isnan(measurement_peak(&plan.items[2], 0).rate));
    assert_float_equal(measurement_peak(&plan.items[3], 0).rate, 989000, 1);
    assert_float_equal(measurement_peak(&plan.items[4], 0).rate, 126, 0.1);
}

TEST(other_models_have_their_limits_but_a_slice_of_one_has_no_tensor_peak)
{
    static const struct {
        const char *name;
        int capability;
        double f32_width, bf16_teraflops;
    } gpus[] = {
        {"NVIDIA A100 80GB PCIe", 80, 64, 312}, {"NVIDIA GH200 480GB", 90, 128, 989},
        {"NVIDIA GB200", 100, 128, 2500},       {"NVIDIA B300 SXM6 AC", 103, 128, 2250},
        {"NVIDIA GB10", 121, 128, 0},           {"NVIDIA A100 80GB PCIe MIG 1g.10gb", 80, 64, 0}};
    assert_ok(MAKE(1, 1, 1, "--workloads=matmul", "--variants=vendor", "--modes=multi",
                   "--dtype=f32,bf16", "--shape=8192", NULL));
    struct gpu *gpu = &spread.lanes[0].place.gpu;
    gpu->kilohertz = 1000000;
    for (int i = 0; i < COUNT_OF(gpus); i++) {
        TEXT_SET(gpu->name, "%s", gpus[i].name);
        gpu->capability = gpus[i].capability;
        const double f32 = measurement_peak(&plan.items[0], 0).rate,
                     bf16 = measurement_peak(&plan.items[1], 0).rate;
        assert_true(fabs(f32 - 2 * gpus[i].f32_width * gpu->processors) < 1);
        assert_true(gpus[i].bf16_teraflops ? bf16 == 1e3 * gpus[i].bf16_teraflops : isnan(bf16));
    }
}

TEST(strong_scaling_divides_all_of_the_work)
{
    assert_ok(MAKE(1, 3, 3, "--scaling", "strong", "--size", "4000", "--shape", "100x7x9",
                   "--ranks", "3", NULL));
    for (const struct measurement *m = plan.items; m < plan.items + plan.count; m++) {
        uint64_t total = 0;
        for (int i = 0; i < m->lanes; i++)
            total += measurement_task(m, i).extent.bytes + measurement_task(m, i).extent.shape.m;
        assert_int_equal(total, m->transport ? 12000 : m->extent.bytes ? 4000 : 100);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eight_h100s_get_sizes_that_fill_them_and_the_four_questions),
        cmocka_unit_test(the_default_set_stays_within_its_limit_with_distinct_ids),
        cmocka_unit_test(the_default_set_measures_tensor_cores_in_a_type_that_every_gpu_has),
        cmocka_unit_test(tensor_cores_displace_no_result_of_a_large_job),
        cmocka_unit_test(counts_double_within_a_node_and_then_in_nodes),
        cmocka_unit_test(nccl_needs_a_gpu_for_each_rank),
        cmocka_unit_test(small_buffers_rotate_past_the_cache),
        cmocka_unit_test(default_sizes_shrink_until_every_result_fits),
        cmocka_unit_test(a_given_size_skips_where_it_does_not_fit_and_is_refused_if_it_never_does),
        cmocka_unit_test(ranks_that_share_a_gpu_divide_its_limit_and_spill),
        cmocka_unit_test(
            an_integrated_gpu_has_one_pool_for_host_buffers_device_buffers_and_contexts),
        cmocka_unit_test(an_h100s_limits_are_the_published_ones_and_a_stranger_has_none),
        cmocka_unit_test(other_models_have_their_limits_but_a_slice_of_one_has_no_tensor_peak),
        cmocka_unit_test(strong_scaling_divides_all_of_the_work),
    };
    return cmocka_run_group_tests(tests, NULL, forget);
}
