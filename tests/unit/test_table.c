/* From made-up samples to the verdicts and the words that a user reads. */
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/arguments.h"
#include "layouts.h"
#include "report/report.h"

static char screen[8192];

static void capture(const cJSON *report)
{
    FILE *file = tmpfile();
    fflush(stdout);
    int saved = dup(STDOUT_FILENO);
    dup2(fileno(file), STDOUT_FILENO);
    print_results(report);
    fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    close(saved);
    rewind(file);
    screen[fread(screen, 1, sizeof screen - 1, file)] = '\0';
    fclose(file);
    for (const char *line = screen; *line; line = strchr(line, '\n') + 1)
        assert_in_range(strcspn(line, "\n"), 0, SCREEN_COLUMNS);
}

/* Four ranks share a GPU. multi gives 1000 GB/s and mps gives these. */
static void render(const double mps[3], double window_seconds)
{
    char *words[] = {"--workloads=vecadd", "--size=1M", "--modes=multi,mps", "--ranks=1,4", NULL};
    struct arguments arguments;
    struct layout layout = make_layout(1, 4, 1, false), none = {0};
    struct plan plan;
    struct record record;
    assert_ok(arguments_parse(COMMAND_RUN, words, &arguments));
    assert_ok(plan_make(&arguments.options, &layout, &none, &plan));
    record_open(&record, &plan);
    for (int i = 0; i < plan.count; i++) {
        const bool varied = plan.items[i].mode == MODE_MPS && plan.items[i].lanes == 4;
        struct result *result = &record.results[i];
        *result = (struct result){RESULT_OK,
                                  .rounds = 3,
                                  .sample_count = 3,
                                  .samples = allocate(3, sizeof(double)),
                                  .shortest_window_seconds = window_seconds,
                                  .lanes = allocate(4, sizeof *result->lanes)};
        memcpy(result->samples, varied ? mps : (double[]){995, 1000, 1005}, sizeof(double[3]));
    }
    cJSON *report = cJSON_CreateObject();
    json_add_text(report, "backend", "cuda");
    report_add_results(report, &record);
    report_add_comparisons(report, &record);
    capture(report);
    cJSON_Delete(report);
    record_free(&record);
    plan_free(&plan);
    arguments_free(&arguments);
    free(layout.lanes);
}

TEST(a_clear_gain_is_called)
{
    render((double[]){12400, 12500, 12600}, 0.2);
    assert_contains(screen, "12.50 TB/s");
    assert_contains(screen, "x faster");
    assert_contains(screen, "Does MPS help here? Yes, in 1 of 2");
}

TEST(a_clear_loss_is_called)
{
    render((double[]){795, 800, 805}, 0.2);
    assert_contains(screen, "0.80x slower");
    assert_contains(screen, "Does MPS help here? No. It is slower in 1 of 2.");
}

TEST(a_small_or_noisy_change_is_no_difference)
{
    render((double[]){1029, 1030, 1031}, 0.2);
    assert_contains(screen, "Does MPS help here? No difference");
    render((double[]){1000, 1100, 1200}, 0.2);
    assert_contains(screen, "Does MPS help here? No difference");
}

TEST(a_large_change_in_noise_or_in_short_windows_stays_open)
{
    render((double[]){900, 1500, 2100}, 0.2);
    assert_contains(screen, "1.50x ?");
    assert_contains(screen, "1 more has no verdict");
    render((double[]){1990, 2000, 2010}, 0.1);
    assert_contains(screen, "2.00x ?");
    assert_contains(screen, "Does MPS help here? No verdict.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_clear_gain_is_called),
        cmocka_unit_test(a_clear_loss_is_called),
        cmocka_unit_test(a_small_or_noisy_change_is_no_difference),
        cmocka_unit_test(a_large_change_in_noise_or_in_short_windows_stays_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
