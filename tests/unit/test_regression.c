/* compare's verdicts, on small made-up reports. */
#include <math.h>

#include "pure/judge/regression/compare.h"
#include "reports.h"

/* Each report has a result that never changes, and then this one. */
struct made {
    double value;
    const char *status; /* NULL for "ok"; "absent" leaves the result out */
    const char *gpu;    /* NULL for "H100" */
    const char *unit;   /* NULL for "GB/s" */
    int samples;        /* 0 for 3 */
};

static void add_result(cJSON *results, const char *id, struct made made)
{
    cJSON *result = json_add_object(results, NULL);
    json_add_text(result, "id", id);
    json_add_text(result, "workload", "vecadd");
    json_add_text(result, "unit", made.unit ? made.unit : "GB/s");
    json_add_text(result, "status", made.status ? made.status : "ok");
    if (made.status)
        return;
    json_add_figure(result, "value", made.value);
    json_add_count(result, "rounds", 3);
    cJSON *samples = cJSON_AddArrayToObject(result, "samples");
    for (int i = 0; i < (made.samples ? made.samples : 3); i++)
        json_add_figure(samples, NULL, made.value);
}

static struct run make_run(struct made made)
{
    char text[256];
    TEXT_SET(text,
             "{'schema_version': 1, 'status': 'ok', 'backend': 'cuda', 'run': {},"
             "'ranks': [{'rank': 0, 'device': {'name': '%s'}}]}",
             made.gpu ? made.gpu : "H100");
    cJSON *report = parse_quoted(text), *results = cJSON_AddArrayToObject(report, "results");
    add_result(results, "steady/size=1/multi", (struct made){.value = 50});
    if (!made.status || strcmp(made.status, "absent") != 0)
        add_result(results, "judged/size=1/single", made);
    assert_ok(report_check("made-up", report));
    return (struct run){
        .path = duplicate("made-up.json"), .report = report, .view = view_make(report)};
}

/* The latest answer, or NULL if compare_check refused. */
static cJSON *answer;

/* The baselines' values end with 0. A negative one stands for a baseline without the result. */
static void compare(const double *values, struct made now, struct compare_options options)
{
    struct runs baselines = {.items = allocate(8, sizeof(struct run))};
    struct runs current = {.count = 1, .items = allocate(1, sizeof(struct run))};
    for (; *values; values++)
        baselines.items[baselines.count++] =
            make_run((struct made){.value = *values, .status = *values < 0 ? "absent" : NULL});
    current.items[0] = make_run(now);
    options.threshold_percent = 5;
    cJSON_Delete(answer);
    answer = NULL;
    if (compare_check(&baselines, current.items[0].report, &options) == STATUS_OK)
        answer = compare_runs(&baselines, &current.items[0], &options);
    runs_free(&baselines);
    runs_free(&current);
}

static const cJSON *judged(void)
{
    return cJSON_GetArrayItem(json_member(answer, "results"), 1);
}

#define assert_verdicts(of_result, of_run)                                                         \
    do {                                                                                           \
        assert_string_equal(json_text(judged(), "verdict"), of_result);                            \
        assert_string_equal(json_text(answer, "verdict"), of_run);                                 \
    } while (0)

static const double quiet[] = {99.5, 100, 100.5, 0}, noisy[] = {85, 100, 118, 0}, one[] = {100, 0};
static const struct compare_options usual = {0}, strict = {.strict = true};

TEST(only_a_loss_beyond_the_threshold_fails)
{
    compare(quiet, (struct made){.value = 90}, usual);
    assert_verdicts("slower", "fail");
    assert_float_equal(json_number(judged(), "change"), -0.1, 1e-3);
    assert_string_equal(json_text(answer, "summary"), "FAIL: 1 slower, 1 same");
    compare(quiet, (struct made){.value = 96}, usual);
    assert_verdicts("same", "pass");
    compare(quiet, (struct made){.value = 120}, strict);
    assert_verdicts("faster", "pass");
}

TEST(a_loss_within_the_noise_fails_only_if_strict)
{
    compare(noisy, (struct made){.value = 90}, usual);
    assert_verdicts("inconclusive", "pass");
    assert_string_equal(json_text(answer, "noise"), "measured");
    compare(noisy, (struct made){.value = 90}, strict);
    assert_verdicts("inconclusive", "fail");
    compare(noisy, (struct made){.value = 110}, strict);
    assert_verdicts("inconclusive", "pass");
    compare(noisy, (struct made){.value = 40}, usual);
    assert_verdicts("slower", "fail");
}

TEST(with_one_baseline_the_noise_is_assumed_or_given)
{
    compare(one, (struct made){.value = 92}, usual);
    assert_verdicts("inconclusive", "pass");
    assert_string_equal(json_text(answer, "noise"), "assumed");
    compare(one, (struct made){.value = 92}, (struct compare_options){.noise_percent = 1});
    assert_verdicts("slower", "fail");
    assert_string_equal(json_text(answer, "noise"), "given");
}

TEST(a_result_that_is_wrong_or_gone_fails)
{
    static const char *const gone[] = {"absent", "skipped", "crashed", "timeout"};
    for (int i = 0; i < COUNT_OF(gone); i++) {
        compare(quiet, (struct made){.status = gone[i]}, usual);
        assert_verdicts("missing", "fail");
    }
    compare(quiet, (struct made){.value = 100, .unit = "GFLOP/s"}, usual);
    assert_verdicts("missing", "fail");
    compare(quiet, (struct made){.status = "wrong"}, usual);
    assert_verdicts("wrong", "fail");
}

TEST(a_result_that_the_baselines_mostly_lack_is_not_missed)
{
    const double dropped[] = {100, -1, -1, 0}, never[] = {-1, 0};
    compare(dropped, (struct made){.status = "absent"}, usual);
    assert_verdicts("unmatched", "pass");
    compare(never, (struct made){.value = 1}, usual);
    assert_verdicts("new", "pass");
    compare(never, (struct made){.status = "crashed"}, usual);
    assert_verdicts("missing", "fail");
}

TEST(other_hardware_is_compared_only_if_allowed)
{
    const struct compare_options allowed = {.other_hardware = true};
    compare(quiet, (struct made){.value = 60, .gpu = "A100"}, usual);
    assert_null(answer);
    assert_contains(failure_text(), "is from 1 x H100, and this run from 1 x A100");
    compare(quiet, (struct made){.value = 60, .gpu = "A100"}, allowed);
    assert_verdicts("slower", "fail");
    assert_string_equal(json_text(json_member(answer, "changes")->child, "to"), "1 x A100");
    compare(quiet, (struct made){.status = "absent", .gpu = "A100"}, allowed);
    assert_verdicts("unmatched", "pass");
}

/* The sanitizers see a read beyond the last sample. */
TEST(samples_need_not_divide_into_the_rounds)
{
    for (int samples = 1; samples <= 13; samples++) {
        compare(quiet, (struct made){.value = 80, .samples = samples}, usual);
        assert_verdicts("slower", "fail");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_loss_beyond_the_threshold_fails),
        cmocka_unit_test(a_loss_within_the_noise_fails_only_if_strict),
        cmocka_unit_test(with_one_baseline_the_noise_is_assumed_or_given),
        cmocka_unit_test(a_result_that_is_wrong_or_gone_fails),
        cmocka_unit_test(a_result_that_the_baselines_mostly_lack_is_not_missed),
        cmocka_unit_test(other_hardware_is_compared_only_if_allowed),
        cmocka_unit_test(samples_need_not_divide_into_the_rounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
