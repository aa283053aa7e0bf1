/* Medians, and how often noise is taken for a difference. */
#include <math.h>

#include "check.h"
#include "shared/base/statistics.h"

static unsigned short seed[3] = {1, 2, 3};

static double normal(void)
{
    return sqrt(-2 * log(1 - erand48(seed))) * cos(2 * M_PI * erand48(seed));
}

/* How many of 2000 pairs of three rounds are called different. */
static int count_differences(double ratio, double deviation)
{
    int count = 0;
    for (int trial = 0; trial < 2000; trial++) {
        double a[3], b[3];
        for (int i = 0; i < 3; i++) {
            a[i] = exp(deviation * normal());
            b[i] = ratio * exp(deviation * normal());
        }
        double seen = median(b, 3) / median(a, 3);
        count += fmax(seen, 1 / seen) - 1 >
                 noise_between((struct series){.samples = a, .count = 3, .rounds = 3},
                               (struct series){.samples = b, .count = 3, .rounds = 3});
    }
    return count;
}

TEST(summaries)
{
    assert_float_equal(median((double[]){9, 1, 2}, 3), 2, 0);
    assert_float_equal(median((double[]){9, 1, 2, 4}, 4), 3, 0);
    assert_float_equal(spread((double[]){90, 100, 120}, 3), 0.3, 1e-6);
    assert_true(isnan(median(NULL, 0)));
}

TEST(noise_alone_is_seldom_a_difference)
{
    assert_int_equal(count_differences(1, 0.005), 0);
    assert_in_range(count_differences(1, 0.10), 0, 30);
}

TEST(a_real_difference_is_found)
{
    assert_in_range(count_differences(1.2, 0.01), 1980, 2000);
    assert_in_range(count_differences(0.5, 0.05), 1950, 2000);
}

TEST(samples_of_one_round_count_once)
{
    const double drifting[] = {1, 1, 1, 1, 1.1, 1.1, 1.1, 1.1, 1.2, 1.2, 1.2, 1.2};
    const struct series many = {.samples = drifting, .count = 12, .rounds = 3},
                        few = {.samples = (double[]){1, 1.1, 1.2}, .count = 3, .rounds = 3};
    assert_float_equal(noise_between(many, many), noise_between(few, few), 1e-6);
    assert_true(
        isinf(noise_between(many, (struct series){.samples = drifting, .count = 4, .rounds = 1})));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(summaries),
        cmocka_unit_test(noise_alone_is_seldom_a_difference),
        cmocka_unit_test(a_real_difference_is_found),
        cmocka_unit_test(samples_of_one_round_count_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
