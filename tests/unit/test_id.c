/* Making result ids and taking them apart. */
#include "check.h"
#include "pure/report/id.h"

#define WORK "matmul/vendor/f32/shape=8x8x8"
#define SETTING "/multi/ranks=2/gpus=2/nodes=1/streams=1"

TEST(parts_are_joined_with_slashes_and_cut_at_the_limit)
{
    char id[ID_MAX] = "";
    id_add(id, "vecadd");
    id_add(id, "size=%d", 64);
    assert_string_equal(id, "vecadd/size=64");
    id_add(id, "%*s", 2 * ID_MAX, "x");
    assert_int_equal(strlen(id), ID_MAX - 1);
}

TEST(a_setting_is_found_only_by_its_whole_name)
{
    char value[16];
    assert_true(id_value(WORK SETTING, "shape", value, sizeof value));
    assert_string_equal(value, "8x8x8");
    assert_true(id_value(WORK SETTING, "streams", value, sizeof value));
    assert_string_equal(value, "1");
    assert_false(id_value(WORK SETTING, "rank", value, sizeof value));
    assert_false(id_value(WORK SETTING, "multi", value, sizeof value));
    assert_false(id_value(WORK "/mps-threads=50", "threads", value, sizeof value));
    assert_string_equal(value, "");
}

TEST(a_setting_is_removed_from_the_middle_or_the_end)
{
    char id[] = WORK SETTING;
    id_remove(id, "gpus");
    id_remove(id, "streams");
    id_remove(id, "cores");
    assert_string_equal(id, WORK "/multi/ranks=2/nodes=1");
}

TEST(lengths_end_at_a_slash_or_at_the_end)
{
    assert_int_equal(id_work_length(WORK SETTING), strlen(WORK));
    assert_int_equal(id_length_before(WORK SETTING, "ranks"), strlen(WORK "/multi"));
    assert_int_equal(id_length_before(WORK, "groups"), strlen(WORK));
    assert_int_equal(id_work_length("a/b"), 3);
    assert_int_equal(id_work_length(""), 0);
}

static const char *extras_of(const char *id)
{
    static char text[ID_MAX];
    text[0] = '\0';
    for (struct id_part part = {0}; id_next_extra(id, &part);) {
        const struct id_part shown = id_part_value(part, "transport");
        TEXT_ADD(text, "[%.*s]", shown.length, shown.text);
    }
    return text;
}

TEST(extras_are_what_follows_the_streams)
{
    assert_string_equal(extras_of(WORK SETTING), "");
    assert_string_equal(extras_of(WORK SETTING "/transport=mpi/alone/round=2"),
                        "[mpi][alone][round=2]");
    assert_string_equal(extras_of(WORK SETTING "//"), "[][]");
    assert_string_equal(extras_of("any/text"), "");
    assert_string_equal(extras_of(""), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_are_joined_with_slashes_and_cut_at_the_limit),
        cmocka_unit_test(a_setting_is_found_only_by_its_whole_name),
        cmocka_unit_test(a_setting_is_removed_from_the_middle_or_the_end),
        cmocka_unit_test(lengths_end_at_a_slash_or_at_the_end),
        cmocka_unit_test(extras_are_what_follows_the_streams),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
