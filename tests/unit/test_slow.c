/* The one rule for "slow", and which end of a pair is to blame. */
#include <stdlib.h>

#include "check.h"
#include "pure/judge/slow/pairs.h"
#include "shared/base/slow.h"

enum { PARTS_MAX = 64 };

/* Each part is its own node's. Gives a letter for each: Slow against the usual rate, only against
 * the Best, or '.'. */
static const char *rate(const double *values, int count)
{
    static char letters[PARTS_MAX + 1];
    struct rated_part parts[PARTS_MAX];
    for (int i = 0; i < count; i++)
        parts[i] = (struct rated_part){.value = values[i], .owner = i};
    slow_compare(parts, count, SLOW_MARGIN);
    for (int i = 0; i < count; i++) {
        letters[i] = falls_short(values[i], parts[i].best) ? 'B' : '.';
        if (falls_short(values[i], parts[i].usual))
            letters[i] = 'S';
    }
    letters[count] = '\0';
    return letters;
}

#define RATE(...) rate((double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__})))

TEST(a_part_is_slow_beyond_the_margin_however_few_the_others)
{
    assert_string_equal(RATE(100), ".");
    assert_string_equal(RATE(100, 91), "..");
    assert_string_equal(RATE(100, 89), ".S");
    assert_string_equal(RATE(100, 101, 99, 100, 88, 100, 101, 99), "....S...");
}

TEST(a_part_far_above_the_rest_is_evidence_against_them)
{
    assert_string_equal(RATE(33, 33, 100, 33), "BB.B");
}

TEST(scatter_widens_the_margin_but_a_slow_group_does_not)
{
    assert_string_equal(RATE(92, 95, 97, 99, 100, 101, 103, 105, 108, 85), "..........");
    assert_string_equal(RATE(100, 100, 100, 100, 100, 100, 85, 85, 85, 50), "......SSSS");
}

/* `pairs` reads "01+ 12-": two ends, and whether the pair was good. Gives a letter for each end. */
static const char *blame(const char *pairs, int ends)
{
    static char letters[PARTS_MAX + 1];
    struct pair list[PARTS_MAX];
    int count = 0;
    for (const char *word = pairs; *word; word += word[3] ? 4 : 3)
        list[count++] =
            (struct pair){.ends = {word[0] - '0', word[1] == '?' ? UNKNOWN_END : word[1] - '0'},
                          .bad = word[2] == '-'};
    enum standing *standings = pairs_blame(list, count, ends);
    for (int i = 0; i < ends; i++)
        letters[i] = ".?G"[standings[i]];
    letters[ends] = '\0';
    free(standings);
    return letters;
}

TEST(an_end_is_guilty_only_with_sound_partners)
{
    assert_string_equal(blame("01-", 2), "??");
    assert_string_equal(blame("01- 12+", 3), "?..");
    assert_string_equal(blame("01- 02- 12+", 3), "G..");
    assert_string_equal(blame("01- 02- 12-", 3), "???");
    assert_string_equal(blame("0?- 0?- 12+", 3), "?..");
}

TEST(one_good_pair_does_not_clear_an_end_and_one_bad_pair_does_not_blame_it)
{
    assert_string_equal(blame("01+ 02- 03- 12+ 13+ 23+", 4), "G...");
    assert_string_equal(blame("01- 02+ 03+ 12+ 13+ 23+", 4), "....");
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(a_part_is_slow_beyond_the_margin_however_few_the_others),
        cmocka_unit_test(a_part_far_above_the_rest_is_evidence_against_them),
        cmocka_unit_test(scatter_widens_the_margin_but_a_slow_group_does_not),
        cmocka_unit_test(an_end_is_guilty_only_with_sound_partners),
        cmocka_unit_test(one_good_pair_does_not_clear_an_end_and_one_bad_pair_does_not_blame_it),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
