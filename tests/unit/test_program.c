/* A user's program: its command, its printed figure, the pairs of --against, and the advice. */
#include <math.h>

#include "check.h"
#include "pure/judge/program/recommend.h"
#include "pure/judge/regression/pairs.h"
#include "rank/program/overlap.h"
#include "shared/base/words.h"
#include "shared/program/metric.h"

TEST(placeholders_are_replaced_and_words_are_quoted)
{
    struct words words = {0};
    words_add_all(&words, (char *[]){"a/b", "{rank}-{ranks}-{rank}", "", "it's $x", "1\n2", NULL});
    words_replace(&words, PLACEHOLDER_RANK, 12);
    char *line = words_quoted(&words);
    assert_string_equal(line, "a/b '12-{ranks}-12' '' 'it'\\''s $x' '1'$'\\x0a''2'");
    free(line);
    words_free(&words);
}

/* NaN if it is refused. */
static double figure_in(const char *pattern, const char *line)
{
    struct metric *metric = NULL;
    struct metric_match match = {0};
    double value = 0;
    assert_ok(metric_open(pattern, &metric));
    metric_search(metric, line, strlen(line), 0, &match);
    metric_close(metric);
    return metric_value(&match, &value) == STATUS_OK ? value : NAN;
}

TEST(a_figure_is_read_whole_or_refused)
{
    static const struct {
        const char *pattern, *line;
        double value;
        const char *refusal;
    } cases[] = {
        {"(\\d+) img", "1 img, 2 img, 30 img", 30},
        {"rate=(\\S+)", "rate=1.5e+06", 1.5e6},
        {"([0-9.,]+) img", "1,234,567.5 img", 1234567.5},
        {"^\\d+,([0-9.]+),", "7,12.5,3", 12.5},
        {"took ([0-9.]+)", "took 2.5, then", 2.5},
        {"run-(\\d+)|(\\d+)x", "run-4 9x", 4},
        {"([0-9.]+) img", "1,234.5 img", .refusal = "only a part"},
        {"(\\d+) img", "12.5 img", .refusal = "only a part"},
        {"([0-9.]+) img", "1e+06 img", .refusal = "only a part"},
        {"([0-9.]+) img", "rate: -5 img", .refusal = "only a part"},
        {"rate ([0-9.]+)", "rate 1.2e6", .refusal = "only a part"},
        {"rate ([0-9.]+)", "rate 12,5", .refusal = "only a part"},
        {"([0-9.]+) img", "1_234.5 img", .refusal = "only a part"},
        {"([0-9.]+)", "-5.0", .refusal = "only a part"},
        {"rate ([0-9.]+)", "rate 1.5k", .refusal = "only a part"},
        {"took ([0-9.]+)", "took 1:23.5", .refusal = "only a part"},
        {"rate (\\S+)", "rate 12,5", .refusal = "not a number"},
        {"rate (\\S+)", "rate 0,125", .refusal = "not a number"},
        {"rate (\\S+)", "rate nan", .refusal = "not a number"},
        {"rate (\\S+)", "rate 0x10", .refusal = "not a number"},
        {"rate (\\S+)", "rate 0", .refusal = "must be from"},
        {"rate (\\S+)", "rate 1e999", .refusal = "must be from"},
        {"rate (\\S+)", "loss 3", .refusal = "no line"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const double value = figure_in(cases[i].pattern, cases[i].line);
        if (cases[i].refusal ? !isnan(value) : value != cases[i].value)
            fail_msg("%s in '%s' gave %g", cases[i].pattern, cases[i].line, value);
        if (cases[i].refusal)
            assert_contains(failure_text(), cases[i].refusal);
    }
}

static void assert_rate(struct timed_rate a, struct timed_rate b, double longest, double expected)
{
    assert_float_equal(overlapped_rate((struct timed_rate[]){a, b}, 2, longest), expected, 1e-3);
}

TEST(printed_rates_add_up_only_where_copies_overlap)
{
    const struct timed_rate first = {.end = 1, .rate = 100};
    assert_rate(first, first, INFINITY, 200);
    /* The second works for as long at half the rate; does as much at half the rate; waits for the
     * first; starts long after it. */
    assert_rate(first, (struct timed_rate){.end = 1, .rate = 50}, INFINITY, 150);
    assert_rate(first, (struct timed_rate){.end = 2, .rate = 50}, INFINITY, 100);
    assert_rate(first, (struct timed_rate){.end = 2, .rate = 100}, INFINITY, 100);
    assert_rate(first, (struct timed_rate){.end = 9, .rate = 100}, INFINITY, 100);
    /* After a long start-up, each is on the GPU for 0.2 s, and they miss each other. */
    assert_rate((struct timed_rate){.end = 5, .rate = 100},
                (struct timed_rate){.end = 5.3, .rate = 100}, 0.2, 100);
}

enum { TRIALS = 400, PAIRS = 130 };

/* How often the interval ever lies wholly below `bound`, if it is looked at after every pair. The
 * noise is heavy-tailed, with quartiles at 3%. */
static int count_ever_below(double ratio, double bound)
{
    unsigned short seed[3] = {1, 2, 3};
    int count = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double rates[PAIRS], against[PAIRS];
        bool below = false;
        for (int i = 0; i < PAIRS && !below; i++) {
            against[i] = 1 + erand48(seed);
            rates[i] = against[i] * ratio * exp(fmin(5, 0.03 * tan(M_PI * (erand48(seed) - 0.5))));
            below = pairs_change(rates, against, i + 1, 1).high < bound;
        }
        count += below;
    }
    return count;
}

TEST(looking_after_every_pair_does_not_raise_false_alarms)
{
    assert_in_range(count_ever_below(1, 0), 1, TRIALS / 40);
    assert_in_range(count_ever_below(1 / 1.1, -0.05), TRIALS * 19 / 20, TRIALS);
}

TEST(an_answer_takes_seven_pairs_and_more_beside_other_comparisons)
{
    const double rates[] = {1, 1, 1, 1, 1, 1, 1}, against[] = {2, 2, 2, 2, 2, 2, 2};
    const struct compare_options options = {.threshold_percent = 5};
    assert_false(pairs_are_clear(pairs_change(rates, against, 6, 1), &options));
    assert_true(pairs_are_clear(pairs_change(rates, against, 7, 1), &options));
    assert_false(pairs_are_clear(pairs_change(rates, against, 7, 4), &options));
}

struct setting {
    const char *mode;
    int ranks, percentage;
    double value, noise;
};

/* The list ends with one that has no mode. */
static void assert_advice(const struct setting *settings, const char *text, const char *command)
{
    char json[4096] = "{\"status\": \"ok\", \"backend\": \"cuda\", \"run\": {\"program\": {"
                      "\"node_gpus\": 2, \"command\": [\"p\", \"{ranks}\"]}}, \"results\": [";
    for (const struct setting *s = settings; s->mode; s++)
        TEXT_ADD(json,
                 "%s{\"id\": \"%d\", \"status\": \"ok\", \"mode\": \"%s\", \"ranks\": %d, "
                 "\"gpus\": 1, \"streams\": 1, \"mps\": {\"thread_percentage\": %d}, \"value\": "
                 "%g, \"samples\": [%g, %g, %g], \"rounds\": 3, \"window_seconds\": 1, "
                 "\"program\": {\"copies\": %d, \"seconds\": {\"median\": %g}}}",
                 s > settings ? "," : "", (int)(s - settings), s->mode, s->ranks, s->percentage,
                 s->value, s->value - s->noise, s->value, s->value + s->noise,
                 strcmp(s->mode, "single") == 0 ? 1 : s->ranks, s->ranks / s->value);
    TEXT_ADD(json, "]}");
    cJSON *report = cJSON_Parse(json), *advice = recommend(report);
    struct words words = words_from_json(json_member(advice, "command"));
    char *line = words_quoted(&words);
    assert_contains(json_text(advice, "text"), text);
    assert_string_equal(line, command);
    free(line);
    words_free(&words);
    cJSON_Delete(advice);
    cJSON_Delete(report);
}

#define SETTINGS(...) ((const struct setting[]){{"multi", 1, 0, 10}, __VA_ARGS__, {0}})

TEST(the_advice_is_the_simplest_setting_that_clearly_pays)
{
    assert_advice(SETTINGS({"multi", 4, 0, 10}, {"mps", 4, 0, 23}, {"mps", 8, 0, 24}),
                  "4 copies on each GPU under MPS give 2.3 times the throughput of one; each "
                  "takes 1.7 times as long.",
                  "gpubench exec --np 8 --mps -- p 1");
    assert_advice(SETTINGS({"mps", 4, 0, 20}, {"mps", 4, 50, 30}), "with 50% of the threads",
                  "gpubench exec --np 8 --mps --mps-thread-percentage 50 -- p 1");
    assert_advice(SETTINGS({"mps", 4, 0, 30, 1}, {"mps", 4, 50, 33, 3}),
                  "seemed 10% faster, but the machine was too noisy",
                  "gpubench exec --np 8 --mps -- p 1");
    assert_advice(SETTINGS({"mps", 4, 0, 30}, {"mps", 8, 0, 29, 2}, {"mps", 8, 25, 34, 2}),
                  "8 copies", "gpubench exec --np 16 --mps --mps-thread-percentage 25 -- p 1");
    assert_advice(SETTINGS({"mps", 4, 0, 20}, {"single", 4, 0, 30}),
                  "1 copy on each GPU that does the work of 4 gives 3.0 times",
                  "gpubench exec --np 2 -- p 4");
    assert_advice(SETTINGS({"multi", 2, 0, 10.3}, {"mps", 2, 0, 9}),
                  "Stay with 1 copy on each GPU: nothing", "gpubench exec --np 2 -- p 1");
    assert_advice(SETTINGS({"mps", 2, 0, 13, 4}), "Stay with 1 copy on each GPU for now",
                  "gpubench exec --np 2 -- p 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(placeholders_are_replaced_and_words_are_quoted),
        cmocka_unit_test(a_figure_is_read_whole_or_refused),
        cmocka_unit_test(printed_rates_add_up_only_where_copies_overlap),
        cmocka_unit_test(looking_after_every_pair_does_not_raise_false_alarms),
        cmocka_unit_test(an_answer_takes_seven_pairs_and_more_beside_other_comparisons),
        cmocka_unit_test(the_advice_is_the_simplest_setting_that_clearly_pays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
