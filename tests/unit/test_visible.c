#include "check.h"
#include "shared/machine/visible.h"

static struct survey survey;

static int make_survey(void **state __attribute__((unused)))
{
    static const char *const uuids[] = {"GPU-aa11", "GPU-aa22", "GPU-bb33",
                                        "GPU-cc44", "MIG-dd55", "MIG-ee66"};
    survey = (struct survey){.whole_count = 4, .count = 6};
    for (int i = 0; i < survey.count; i++) {
        survey.gpus[i] = (struct installed_gpu){.parent = i < 4 ? -1 : 3, .gpu_instance = i - 3};
        TEXT_SET(survey.gpus[i].gpu.uuid, "%s", uuids[i]);
    }
    return 0;
}

static void check(const char *value, const char *gpus, const char *problem, const char *suggestion)
{
    struct visible_list list;
    char found[64] = "";
    visible_parse(value, &survey, &list);
    for (int i = 0; i < list.count; i++)
        TEXT_ADD(found, "%d", list.gpus[i]);
    assert_string_equal(found, gpus);
    if (*problem)
        assert_contains(list.problem, problem);
    else
        assert_string_equal(list.problem, "");
    assert_string_equal(list.suggestion, suggestion);
    assert_int_equal(list.hides_all, !*gpus && !*problem);
}

TEST(sound_lists)
{
    check(NULL, "0123", "", "");
    check("2,1", "21", "", "");
    check("0, 1, 2", "012", "", "");
    check("0,1,", "01", "", "");
    check("2, +3, -0", "230", "", "");
    check("0,2,-1,1", "02", "", "");
    check("0,1,2,3,-1,0", "0123", "", "");
    check("GPU-bb33,GPU-aa1", "20", "", "");
    check("MIG-ee", "5", "", "");
    check("MIG-GPU-cc44/1/0,MIG-ee66", "45", "", "");
}

TEST(hiding_on_purpose_is_no_problem)
{
    check("", "", "", "");
    check("-1", "", "", "");
    check("NoDevFiles", "", "", "");
}

TEST(silent_losses_are_explained)
{
    check("0,9,1", "0", "drops '9' and all after it (1): 4 GPUs", "0,1");
    check("0-2", "0", "no ranges", "0,1,2");
    check("0 1", "0", "only commas", "0,1");
    check("1gpu2,2ampere", "12", "is read as 2", "");
    check("\"0,1\"", "", "quote marks", "0,1");
    check("0,1,2,1", "", "repeats", "0,1,2");
    check("0,,1", "0", "empty", "0,1");
    check("all", "", "neither", "0,1,2,3");
    check("GPU-aa", "", "more than one", "");
    check("GPU-aa1,GPU-aa11", "", "repeats", "GPU-aa11");
    check("GPU-bb,1", "2", "mixed", "GPU-bb33,GPU-aa22");
    check("0,GPU-bb", "0", "mixed", "GPU-aa11,GPU-bb33");
    check("MIG-GPU-cc44/7/0", "", "no GPU here", "");
}

TEST(a_cgroup_renumbers)
{
    survey.gpus[0].error = survey.gpus[1].error = NVML_OPERATING_SYSTEM;
    check("0", "2", "", "");
    check("2,3", "", "2 GPUs can be opened here", "");
    make_survey(NULL);
}

TEST(the_option_takes_ranges_and_refuses_the_rest)
{
    static const char *const bad[] = {"0 1", "3-1", "0,,1", "-1", "0-999", "all", "0,GPU-a", "1-"};
    char value[VISIBLE_TEXT_MAX];
    assert_ok(visible_expand("3, 0-2", value, sizeof value));
    assert_string_equal(value, "3,0,1,2");
    for (int i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(visible_expand(bad[i], value, sizeof value), STATUS_USAGE);
}

TEST(any_suggestion_is_a_sound_list)
{
    static const char *const parts[] = {"0", "1", "3",    "9",        "-",
                                        ",", ",", " ",    "\"",       "GPU-aa",
                                        "1", "/", "MIG-", "GPU-cc44", "99999999999999999999"};
    unsigned short seed[3] = {4, 5, 6};
    int suggestions = 0;
    for (int trial = 0; trial < 20000; trial++) {
        char value[256] = "";
        struct visible_list list, again;
        for (long count = nrand48(seed) % 8; count >= 0; count--)
            TEXT_ADD(value, "%s", parts[nrand48(seed) % COUNT_OF(parts)]);
        visible_parse(value, &survey, &list);
        if (!list.suggestion[0])
            continue;
        visible_parse(list.suggestion, &survey, &again);
        assert_string_equal(again.problem, "");
        assert_int_equal(again.count, visible_entries(list.suggestion));
        suggestions++;
    }
    assert_true(suggestions > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_lists),
        cmocka_unit_test(hiding_on_purpose_is_no_problem),
        cmocka_unit_test(silent_losses_are_explained),
        cmocka_unit_test(a_cgroup_renumbers),
        cmocka_unit_test(the_option_takes_ranges_and_refuses_the_rest),
        cmocka_unit_test(any_suggestion_is_a_sound_list),
    };
    return cmocka_run_group_tests(tests, make_survey, NULL);
}
