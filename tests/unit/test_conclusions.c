/* From made-up samples to the verdicts and the words that a user reads. */
#include <stdio.h>

#include "layouts.h"
#include "pure/render/terminal.h"
#include "rank/options/arguments.h"
#include "rank/record/json.h"
#include "shared/base/log.h"

/* What was printed, with single blanks in place of all white space. */
static char prose[16384];

static void capture(const cJSON *report)
{
    char *text = NULL;
    size_t length = 0;
    FILE *screen = stdout;
    stdout = open_memstream(&text, &length);
    print_results(report);
    fclose(stdout);
    stdout = screen;
    for (const char *line = text; *line; line = strchr(line, '\n') + 1)
        assert_in_range(strcspn(line, "\n"), 0, SCREEN_COLUMNS);
    prose[0] = '\0';
    for (char *rest = text, *word = NULL; (word = strtok_r(rest, " \n", &rest));)
        TEXT_ADD(prose, "%s ", word);
    free(text);
}

/* A made-up machine. What is left zero is steady, healthy and scales perfectly at 1000 a GPU. */
struct machine {
    int ranks, gpus;
    double window_seconds;
    double (*rate)(const struct measurement *m); /* of all ranks, over 1000 */
    double (*scatter)(const struct measurement *m);
    double slowness[8]; /* by rank: the share of its speed that it lacks */
    bool power_capped;
};

static void fill_result(const struct machine *machine, const struct measurement *m,
                        struct result *result)
{
    const double rate = 1000 * (machine->rate ? machine->rate(m) : m->usage.devices);
    const double scatter = machine->scatter ? machine->scatter(m) : 0.005;
    *result = (struct result){.status = RESULT_OK,
                              .rounds = 3,
                              .lanes = allocate((size_t)m->lanes, sizeof *result->lanes)};
    for (int round = -1; round <= 1; round++)
        result_add_sample(result, rate * (1 + round * scatter),
                          machine->window_seconds ? machine->window_seconds : 0.2);
    for (int i = 0; i < m->lanes; i++) {
        result->lanes[i].timed =
            (struct total){.work = 1e12 * (1 - machine->slowness[i]), .device_seconds = 1};
        result->lanes[i].telemetry =
            (struct telemetry){.samples = 1, .throttles = machine->power_capped ? 4 : 0};
    }
}

static void render(struct machine machine, char *first, char *second, char *third)
{
    char *words[] = {"--workloads=vecadd", "--size=1M", first, second, third, NULL};
    struct arguments arguments;
    struct layout layout = make_layout(1, machine.ranks, machine.gpus, false), none = {0};
    struct plan plan;
    struct record record;
    assert_ok(arguments_parse(COMMAND_RUN, words, &arguments));
    assert_ok(plan_make(&arguments.options, &layout, &none, &plan));
    record_open(&record, &plan);
    for (int i = 0; i < plan.count; i++)
        fill_result(&machine, &plan.items[i], &record.results[i]);
    cJSON *report = cJSON_CreateObject();
    json_add_text(report, "backend", "cuda");
    cJSON_AddItemToObject(report, "ranks", report_ranks(&layout));
    report_add_results(report, &record);
    report_add_comparisons(report, &record);
    capture(report);
    cJSON_Delete(report);
    record_free(&record);
    plan_free(&plan);
    arguments_free(&arguments);
    free(layout.lanes);
}

#define assert_lacks(part) assert_null(strstr(prose, part))

static double mps_rate, mps_scatter;

static double rate_with_mps(const struct measurement *m)
{
    return m->mode == MODE_MPS ? mps_rate : 1;
}

static double scatter_with_mps(const struct measurement *m)
{
    return m->mode == MODE_MPS ? mps_scatter : 0.005;
}

static void share_one_gpu(double rate, double scatter, double window_seconds)
{
    mps_rate = rate;
    mps_scatter = scatter;
    render((struct machine){.ranks = 4,
                            .gpus = 1,
                            .window_seconds = window_seconds,
                            .rate = rate_with_mps,
                            .scatter = scatter_with_mps},
           "--modes=multi,mps", "--ranks=4", NULL);
}

TEST(a_clear_gain_is_called)
{
    share_one_gpu(12.5, 0.008, 0.2);
    assert_contains(prose, "12.50 TB/s");
    assert_contains(prose, "Mode: When ranks share a GPU, use mps.");
    assert_contains(prose, "MPS helps: it is 12 times as fast for vecadd 1 MiB on 4 ranks");
}

TEST(a_clear_loss_is_called)
{
    share_one_gpu(0.71, 0.006, 0.2);
    assert_contains(prose, "When ranks share a GPU, use multi.");
    assert_contains(prose, "MPS does not help, and mps is 29% slower");
}

TEST(a_small_change_on_a_quiet_machine_is_no_difference)
{
    share_one_gpu(1.03, 0.001, 0.2);
    assert_contains(prose, "MPS makes no difference.");
    assert_lacks("nois");
}

TEST(noise_is_never_called_no_difference)
{
    share_one_gpu(1.0, 0.64, 0.2);
    assert_contains(prose, "unclear (+0%, within the noise)");
    assert_contains(prose, "the machine was too noisy to tell whether MPS helps");
    assert_contains(prose, "Noise: The machine was noisy: 1 of 2 results");
    assert_lacks("no difference");
    share_one_gpu(1.06, 0.015, 0.2);
    assert_contains(prose, "unclear (+6%, within the noise)");
    share_one_gpu(1.42, 0.4, 0.2);
    assert_contains(prose, "unclear (+42%, within the noise)");
}

TEST(short_windows_get_no_verdict)
{
    share_one_gpu(2, 0.005, 0.1);
    assert_contains(prose, "unclear (+100%, run too short)");
    assert_contains(prose, "too short to tell whether MPS helps");
}

/* Each client gets its percentage of the GPU, and 50% happens to pack best. */
static double rate_by_percentage(const struct measurement *m)
{
    if (m->mode != MODE_MPS)
        return 1;
    const double full = m->mps_thread_percentage == 50 ? 2 : 1.5;
    return fmin(full, m->lanes * m->mps_thread_percentage / 100.0);
}

TEST(every_mps_setting_has_one_baseline_and_the_best_is_named)
{
    render((struct machine){.ranks = 4, .gpus = 1, .rate = rate_by_percentage}, "--modes=multi,mps",
           "--ranks=1,4", "--mps-thread-percentage=25,50,100");
    assert_contains(prose, "mps 25% 4 1000 GB/s 1.0% 1.00x");
    assert_contains(prose, "best MPS setting is 4 ranks on 1 GPU with --mps-thread-percentage 50: "
                           "2.0 times the rate of 1 rank in mode multi.");
    render((struct machine){.ranks = 4, .gpus = 1, .rate = rate_by_percentage}, "--modes=mps",
           "--ranks=1,4", "--mps-thread-percentage=25,50,100");
    assert_contains(prose, "mps 25% 4 1000 GB/s 1.0% 1.00x");
    assert_contains(prose, "2.0 times the rate of 1 rank in mode mps 100%.");
}

static double rates_by_gpus[9];

static double rate_by_gpus(const struct measurement *m)
{
    return rates_by_gpus[m->usage.devices];
}

static double wide_scatter(const struct measurement *m)
{
    return m->lanes > 1 ? 0.3 : 0.005;
}

static void scale(double two, double four, double eight, bool noisy)
{
    memcpy(rates_by_gpus, (double[9]){[1] = 1, [2] = two, [4] = four, [8] = eight},
           sizeof rates_by_gpus);
    render(
        (struct machine){
            .ranks = 8, .gpus = 8, .rate = rate_by_gpus, .scatter = noisy ? wide_scatter : NULL},
        "--modes=multi", NULL, NULL);
}

TEST(scaling_says_how_well_and_where_it_stops)
{
    scale(2, 4, 7.8, false);
    assert_contains(prose, "scales well: 8 GPUs give 7.8 times the rate of 1 GPU (98% efficiency)");
    scale(2, 2.4, 2.4, false);
    assert_contains(prose,
                    "scales well up to 2 GPUs. Then it stops: 4 GPUs give 2.4 times the rate "
                    "of 1 GPU (60% efficiency). 8 GPUs have 30% efficiency.");
    scale(1.1, 1.2, 1.2, false);
    assert_contains(prose, "scales poorly: 2 GPUs give 1.1 times");
    scale(2, 2, 8, false);
    assert_contains(prose, "It dips to 50% on 4 GPUs.");
}

TEST(scaling_is_not_judged_through_noise)
{
    scale(1.7, 3.4, 6.8, true);
    assert_contains(prose, "too noisy to tell how it scales to 8 GPUs (anywhere from 59% to 111%");
    assert_lacks("scales well");
    scale(3.42, 6.84, 13.68, false);
    assert_contains(prose, "More hardware cannot explain 171% efficiency");
    assert_lacks("scales well");
    scale(1, 1, 1, true); /* so poor that noise cannot hide it */
    assert_contains(prose, "scales poorly");
}

TEST(slow_gpus_are_named_even_where_they_are_the_most)
{
    render((struct machine){.ranks = 4, .gpus = 4, .slowness = {0, 0.01, 0.5}}, "--modes=multi",
           NULL, NULL);
    assert_contains(prose, "SLOW: GPU 0000:02:00.0 (rank 2 on node0) is 50% slower");
    assert_contains(prose, "set by the slow parts named below");
    assert_lacks("(rank 1 ");
    render((struct machine){.ranks = 4, .gpus = 4, .slowness = {0.6, 0.6, 0, 0.6}}, "--modes=multi",
           NULL, NULL);
    assert_contains(prose, "(rank 0 on node0) is 60% slower");
    assert_contains(prose, "(rank 3 on node0) is 60% slower");
    assert_lacks("(rank 2 ");
}

TEST(healthy_differences_and_noise_name_no_gpu)
{
    render((struct machine){.ranks = 4, .gpus = 4, .slowness = {0.035}}, "--modes=multi", NULL,
           NULL);
    assert_contains(prose, "No GPU is more than 4% slower");
    render((struct machine){.ranks = 4, .gpus = 4, .slowness = {0.145}, .power_capped = true},
           "--modes=multi", NULL, NULL);
    assert_contains(prose, "No GPU is more than 15% slower");
    assert_contains(prose, "Clocks were held down (power_cap)");
    render((struct machine){.ranks = 4, .gpus = 4, .scatter = wide_scatter, .slowness = {0.3}},
           "--modes=multi", NULL, NULL);
    assert_contains(prose, "seemed 30% slower");
    assert_lacks("SLOW");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_clear_gain_is_called),
        cmocka_unit_test(a_clear_loss_is_called),
        cmocka_unit_test(a_small_change_on_a_quiet_machine_is_no_difference),
        cmocka_unit_test(noise_is_never_called_no_difference),
        cmocka_unit_test(short_windows_get_no_verdict),
        cmocka_unit_test(every_mps_setting_has_one_baseline_and_the_best_is_named),
        cmocka_unit_test(scaling_says_how_well_and_where_it_stops),
        cmocka_unit_test(scaling_is_not_judged_through_noise),
        cmocka_unit_test(slow_gpus_are_named_even_where_they_are_the_most),
        cmocka_unit_test(healthy_differences_and_noise_name_no_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
