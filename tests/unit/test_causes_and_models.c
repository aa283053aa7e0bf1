/* Every row of the tables of causes and of GPU models. */
#include <math.h>

#include "check.h"
#include "shared/base/failure.h"
#include "shared/base/gpu_models.h"

static void assert_filled(const char *text)
{
    assert_non_null(text);
    assert_true(text[0] != '\0');
}

TEST(every_cause_has_a_name_of_its_own_and_says_what_to_do)
{
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
        const struct cause_row *row = &causes[cause];
        assert_filled(row->name);
        assert_filled(row->meaning);
        assert_filled(row->next_step);
        assert_filled(party_names[row->party]);
        if (row->next_step_in_container)
            assert_filled(row->next_step_in_container);
        assert_int_equal(strspn(row->name, "abcdefghijklmnopqrstuvwxyz-"), strlen(row->name));
        assert_int_equal(cause_named(row->name), cause);

        cJSON *written = cJSON_CreateObject();
        failure_write(written, (struct failure){.cause = cause});
        assert_int_equal(failure_read(written).cause, cause);
        cJSON_Delete(written);
    }
    assert_int_equal(cause_named(""), CAUSE_NONE);
    assert_int_equal(cause_named("from-a-later-release"), CAUSE_NONE);
}

TEST(every_cause_that_the_first_release_could_tolerate_still_can_be)
{
    static const char *const released[] = {
        "slow",      "below-floor", "throttled",  "decay",     "narrow-pcie",
        "gpu-count", "nvlink-down", "port-count", "port-rate", "port-lost",
        "counter",   "xid",         "version",    "sockets",   NULL};
    for (const char *const *name = released; *name; name++)
        assert_true(causes[cause_named(*name)].tolerable);
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        assert_false(causes[cause].tolerable && causes[cause].proof == PROOF_BY_NATURE);
}

TEST(every_cause_that_the_first_release_wrote_is_still_known)
{
    /* clang-format off */
    static const char *const released[] = {
        "below-floor", "cgroup", "compute-exclusive", "compute-prohibited", "contained-fault",
        "container", "counter", "crash", "cuda-error", "decay", "device-order", "driver-crash",
        "driver-hang", "driver-mismatch", "driver-too-old", "ecc", "fabric-manager",
        "forward-compatibility", "gpu-busy", "gpu-count", "gpu-crash", "gpu-hang", "hang",
        "kernel-module", "leftover-process", "library-missing", "memlock", "mig", "model", "mps",
        "mps-other-user", "narrow-pcie", "network-unknown", "no-cuda-backend", "no-driver",
        "no-gpu", "no-gpudirect", "no-kernel-image", "not-run", "nvlink", "nvlink-down",
        "off-the-bus", "out-of-memory", "partly-paired", "pbs-allocation", "permissions",
        "port-count", "port-lost", "port-rate", "power-limit", "ptx", "rail-below-port-rate",
        "row-remap-failed", "row-remap-pending", "shm", "slow", "slow-link", "slurm-allocation",
        "sockets", "stub-library", "throttled", "uvm-module", "version", "version-mismatch",
        "visible-list", "wrong-result", "xid",
    };
    /* clang-format on */
    for (int i = 0; i < COUNT_OF(released); i++)
        if (cause_named(released[i]) == CAUSE_NONE)
            fail_msg("%s is gone", released[i]);
}

static void check_floor(const struct gpu_model *model, const struct gpu_floor *floor)
{
    assert_filled(floor->basis);
    if (floor->source) {
        assert_filled(floor->source->title);
        assert_true(text_starts(floor->source->url, "https://"));
    }
    for (const struct gpu_floor *earlier = model->floors; earlier < floor; earlier++)
        assert_false(earlier->kind == floor->kind && earlier->gpus == floor->gpus);
    if (floor->kind == FLOOR_MATMUL)
        assert_true(floor->least < model->half * 1000);
    /* No NVLink carries more than 50 GB/s each way. */
    if (floor->kind == FLOOR_PEER_COPY || floor->kind == FLOOR_ALLREDUCE)
        assert_true(floor->gpus > 1 && floor->least < 50 * model->nvlinks);
}

TEST(every_gpu_model_is_found_and_has_floors_below_its_peaks)
{
    int floors = 0;
    for (const struct gpu_model *model = gpu_models; model->name; model++) {
        assert_filled(model->name);
        assert_ptr_equal(gpu_model_find(model->name), model);
        assert_true(model->tf32 > 0 && model->half > model->tf32);
        assert_true(isnan(model->fp8) || model->fp8 > model->half);
        assert_true(model->floors[GPU_FLOORS_MAX].least == 0);
        for (const struct gpu_floor *floor = model->floors; floor->least > 0; floor++, floors++)
            check_floor(model, floor);
    }
    assert_true(floors > 0);
    assert_null(gpu_model_find("NVIDIA H200 NVL"));
}

TEST(grace_systems_are_recognised_in_and_out_of_the_table)
{
    for (const struct gpu_model *model = gpu_models; model->name; model++) {
        char mig_device[128];
        TEXT_SET(mig_device, "%s MIG 1g.12gb", model->name);
        assert_int_equal(gpu_is_beside_grace(model->name), model->beside_grace);
        assert_int_equal(gpu_is_beside_grace(mig_device), model->beside_grace);
    }
    assert_true(gpu_is_beside_grace("NVIDIA GH200 96GB HBM3"));
    assert_true(gpu_is_beside_grace("NVIDIA GB10"));
    assert_false(gpu_is_beside_grace("NVIDIA H200 NVL"));
    assert_false(gpu_is_beside_grace("Tesla V100-SXM2-32GB"));
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(every_cause_has_a_name_of_its_own_and_says_what_to_do),
        cmocka_unit_test(every_cause_that_the_first_release_could_tolerate_still_can_be),
        cmocka_unit_test(every_cause_that_the_first_release_wrote_is_still_known),
        cmocka_unit_test(every_gpu_model_is_found_and_has_floors_below_its_peaks),
        cmocka_unit_test(grace_systems_are_recognised_in_and_out_of_the_table),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
