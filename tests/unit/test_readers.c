/* The readers of what people edit: their messages and limits, and seeded mutations of good input.
 */
#include "check.h"

#include "tests/fuzz/mutate.h"
#include "tests/fuzz/targets.h"

TEST(mutated_input_is_read_or_refused_and_breaks_no_promise)
{
    for (const struct target *target = targets; target < targets + COUNT_OF(targets); target++) {
        char *good = read_seed(target->name), text[16384];
        accepted = 0;
        for (int i = 0; i < 600; i++) {
            TEXT_SET(text, "%s", good);
            for (size_t changes = 1 + below(2); changes > 0; changes--)
                mutate(text, sizeof text);
            target->take(text, strlen(text));
        }
        if (accepted < 3)
            fail_msg("%s accepted only %ld inputs", target->name, accepted);
        free(good);
    }
}

TEST(a_slip_is_named_at_its_place)
{
    static const char *const cases[][2] = {
        {"{\"a\": 1,\n}", "f:1:8: JSON allows no comma after"},
        {"[1, 2,]", "f:1:6: JSON allows no comma after"},
        {"{\"a\": 1\n \"b\": 2}", "f:2:2: not valid JSON: expected a comma or }"},
        {"{\n// why\n}", "f:2:1: JSON has no comments"},
        {"{'a': 1}", "f:1:2: JSON takes double quotes"},
        {"{\xe2\x80\x9c", "f:1:2: JSON takes straight quotes"},
        {"{a: 1}", "f:1:2: not valid JSON: expected a key"},
        {"{\"a\" 1}", "f:1:6: not valid JSON: expected a colon"},
        {"{\"a\": 64M}", "f:1:7: not a number; one with a unit needs quotes"},
        {"{\"a\": True}", "f:1:7: not valid JSON: expected a number"},
        {"{\"a\": \"x,\n\"b\": 1}", "f:1:10: the line ends inside a string"},
        {"[\"C:\\data\"]", "f:1:5: not an escape"},
        {"{\"np\\u0000x\": 1}", "f:1:5: this escape is not a character"},
        {"[\"\\ud800\"]", "f:1:3: this escape is not a character"},
        {"[1e999]", "f:1:2: the number is too long or too large"},
        {"[{\"a\": {\"a\": 1},\n \"b\": 2, \"a\": 3}]", "f:2:10: \"a\" is given twice"},
        {"{\"a\": 1,\n \"\\u0061\": 3}", "f:2:2: \"\\u0061\" is given twice"},
        {"{\n<<<<<<< HEAD\n", "f:2:1: a merge conflict"},
        {"{\"a\": [1", "f:1:9: the JSON ends too early"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        cJSON *root = NULL;
        assert_int_equal(json_parse("f", cases[i][0], &root), STATUS_USAGE);
        assert_contains(failure_text(), cases[i][1]);
    }
}

TEST(nesting_is_refused_one_level_beyond_its_limit)
{
    char text[2 * JSON_DEPTH_MAX + 3] = "";
    memset(text, '[', JSON_DEPTH_MAX + 1);
    memset(text + JSON_DEPTH_MAX + 1, ']', JSON_DEPTH_MAX + 1);
    assert_int_equal(json_check_syntax("f", text), STATUS_USAGE);
    assert_contains(failure_text(), "f:1:65: beyond the limit of 64 levels");
    text[2 * JSON_DEPTH_MAX + 1] = '\0';
    assert_ok(json_check_syntax("f", text + 1));
}

TEST(every_cut_of_a_report_is_refused)
{
    char *text = read_seed("report");
    for (size_t length = strlen(text_trim(text)); length > 0; length--) {
        cJSON *root = NULL;
        text[length - 1] = '\0';
        assert_int_equal(json_parse("f", text, &root), STATUS_USAGE);
    }
    free(text);
}

int main(void)
{
    const struct CMUnitTest all[] = {
        cmocka_unit_test(mutated_input_is_read_or_refused_and_breaks_no_promise),
        cmocka_unit_test(a_slip_is_named_at_its_place),
        cmocka_unit_test(nesting_is_refused_one_level_beyond_its_limit),
        cmocka_unit_test(every_cut_of_a_report_is_refused),
    };
    return cmocka_run_group_tests(all, NULL, NULL);
}
