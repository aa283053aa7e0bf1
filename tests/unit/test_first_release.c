/* The failures of the first release's reports, as data. */
#include "reports.h"

#include "pure/report/first_release.h"
#include "pure/report/view.h"

static const struct row *first_failed(const struct view *view)
{
    int i = 0;
    while (i < view->row_count && !row_failed(&view->rows[i]))
        i++;
    assert_true(i < view->row_count);
    return &view->rows[i];
}

static void assert_failure(struct failure found, struct failure expected)
{
    assert_int_equal(found.cause, expected.cause);
    assert_int_equal(found.library, expected.library);
    assert_int_equal(found.code, expected.code);
}

TEST(released_failures_get_their_cause_and_code)
{
    const struct {
        const char *file, *what;
        struct failure failure;
    } cases[] = {
        {"accept/nccl-system-error.json", "error in allreduce", failure_of_code(LIBRARY_NCCL, 2)},
        {"accept/nccl-invalid-usage.json", "error in allreduce", failure_of_code(LIBRARY_NCCL, 5)},
        {"accept/nccl-internal-error.json", "error in allreduce", failure_of_code(LIBRARY_NCCL, 3)},
        {"accept/hang.json", "no progress for 8 s", {.cause = CAUSE_HANG}},
        {"accept/cluster.json", "the worker crashed", {.cause = CAUSE_CRASH}},
        {"run/wrong-and-skipped.json", "wrong result in", {.cause = CAUSE_WRONG_RESULT}},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        cJSON *report = load_released(cases[i].file);
        struct view view = view_make(report);
        const struct row *row = first_failed(&view);
        assert_failure(row->failure, cases[i].failure);
        assert_failure(row->blamed[0].failure, cases[i].failure);
        assert_true(text_starts(row->what, cases[i].what));
        assert_null(strchr(row->what, '\n'));
        assert_string_equal(row->blamed[0].what, row->what);
        view_free(&view);
        cJSON_Delete(report);
    }
}

TEST(a_released_error_gets_its_host)
{
    cJSON *report = load_released("accept/error-at-exit.json");
    struct view view = view_make(report);
    assert_int_equal(view.error_count, 1);
    assert_string_equal(view.errors[0].host, "node1");
    assert_int_equal(view.errors[0].failure.cause, CAUSE_CRASH);
    view_free(&view);
    cJSON_Delete(report);
}

static const cJSON *first_finding(const cJSON *report)
{
    return json_member(json_member(report, "nodes")->child, "findings")->child;
}

TEST(released_findings_get_their_gpu_and_code)
{
    cJSON *busy = load_released("accept/state.json"), *none = load_released("accept/no-gpu.json");
    assert_string_equal(json_text(first_finding(busy), "pci"), "0000:32:00.0");
    assert_null(json_member(first_finding(busy), "library"));
    assert_true(cJSON_IsNull(json_member(first_finding(none), "pci")));
    assert_failure(
        failure_read(first_finding(none)),
        (struct failure){.cause = CAUSE_UVM_MODULE, .library = LIBRARY_CUDA, .code = 999});
    cJSON_Delete(busy);
    cJSON_Delete(none);
}

TEST(each_rank_gets_its_own_line_and_a_suspect_gets_no_cause)
{
    cJSON *report = parse_quoted(
        "{'results': [{'status': 'crashed', 'reason': "
        "'rank 0 on a, GPU 1 (GPU-a): error in x (CUDA error 214).\\n"
        "rank 1 on a, GPU 2 (GPU-b): error in y (cuBLAS error 13).\\n"
        "A sound rank gets this error too when its peer fails, so any of 3 ranks may be.',"
        "'blamed': [{'uuid': 'GPU-a'}, {'uuid': 'GPU-b'}, {'uuid': 'GPU-c'}]}]}");
    first_release_add_members(report);
    struct view view = view_make(report);
    const struct view_blamed *blamed = view.rows[0].blamed;
    assert_int_equal(view.rows[0].failure.cause, CAUSE_ECC);
    assert_failure(blamed[1].failure, failure_of_code(LIBRARY_CUBLAS, 13));
    assert_string_equal(blamed[1].what, "error in y (cuBLAS error 13).");
    assert_int_equal(blamed[2].failure.cause, CAUSE_NONE);
    assert_string_equal(blamed[2].what, "error in x (CUDA error 214).");
    view_free(&view);
    cJSON_Delete(report);
}

TEST(what_points_to_the_job_goes_before_other_causes)
{
    cJSON *report = parse_quoted(
        "{'results': [{'status': 'crashed', 'reason': '(NCCL error 6)\\n(NCCL error 4)'},"
        "{'status': 'timeout', 'reason': 'Next: use srun --gpus-per-node=N --gpu-bind=none.'},"
        "{'status': 'crashed', 'workload': 'vecadd'}]}");
    first_release_add_members(report);
    struct view view = view_make(report);
    assert_int_equal(view.rows[0].failure.cause, CAUSE_NCCL_SETUP);
    assert_int_equal(view.rows[1].failure.cause, CAUSE_CONFINED_TASKS);
    assert_string_equal(view.rows[2].what, "vecadd: crashed.");
    view_free(&view);
    cJSON_Delete(report);
}

TEST(the_messages_of_a_report_that_has_the_members_are_not_read)
{
    cJSON *report = parse_quoted(
        "{'results': [{'status': 'crashed', 'cause': 'crash', 'what': 'it died.',"
        "  'reason': 'rank 0 on a (GPU-a): (NCCL error 2)', 'blamed': [{'uuid': 'GPU-a'}]}],"
        "'errors': ['rank 0 on a, (CUDA error 2)'], 'error_details': [{'cause': 'hang'}],"
        "'nodes': [{'gpus': [{'pci': '1a'}],"
        "  'findings': [{'pci': null, 'evidence': '1a (CUDA error 2)'}]}]}");
    cJSON *before = cJSON_Duplicate(report, true);
    first_release_add_members(report);
    assert_true(cJSON_Compare(report, before, true));
    cJSON_Delete(before);
    cJSON_Delete(report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(released_failures_get_their_cause_and_code),
        cmocka_unit_test(a_released_error_gets_its_host),
        cmocka_unit_test(released_findings_get_their_gpu_and_code),
        cmocka_unit_test(each_rank_gets_its_own_line_and_a_suspect_gets_no_cause),
        cmocka_unit_test(what_points_to_the_job_goes_before_other_causes),
        cmocka_unit_test(the_messages_of_a_report_that_has_the_members_are_not_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
