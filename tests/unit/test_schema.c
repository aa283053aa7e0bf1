/* The schema checker's rules and messages, for both kinds of file. */
#include "reports.h"

#include "shared/base/schema.h"

static bool is_digit(const cJSON *value)
{
    return schema_is_whole(value, 9);
}

static const struct schema_type digit = {
    .fits = is_digit, .wanted = "a digit", .tip = "without quotes"};
static const char *const colours[] = {"red", "green", NULL};

static const struct schema_key item_keys[] = {{"least", &digit, .required = true}, {0}};
static const struct schema_key keys[] = {
    {"colour", &schema_text, .words = colours},
    {"counts", &digit, .number = SCHEMA_ONE_OR_LIST, .if_empty = "is empty"},
    {"items", &schema_object, .number = SCHEMA_LIST, .inside = item_keys},
    {"limits", &schema_object, .words = colours,
     .each = &(const struct schema_key){.type = &digit}},
    {0},
};

/* An empty message means that it passes. */
static void expect(enum schema_author author, const char *text, const char *message)
{
    cJSON *tree = parse_quoted(text);
    const enum status status = schema_check("f", tree, keys, author);
    assert_string_equal(status == STATUS_USAGE ? failure_text() : "", message);
    cJSON_Delete(tree);
}

TEST(a_programs_file_may_have_unknown_keys_and_nulls)
{
    static const char *const cases[][2] = {
        {"{'later': 1, 'colour': null, 'counts': 3}", ""},
        {"{'colour': 'blue'}", "f: colour must be one of red, green"},
        {"{'counts': [1, 10]}", "f: counts[1] must be a digit"},
        {"{'counts': 1.5}", "f: counts must be a digit"},
        {"{'items': {}}", "f: items must be a list"},
        {"{'items': [{'least': 1}, {}]}", "f: items[1].least is missing"},
        {"{'items': [{'least': null}]}", "f: items[0].least must be a digit"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        expect(SCHEMA_BY_PROGRAM, cases[i][0], cases[i][1]);
}

TEST(a_file_written_by_hand_gets_hints)
{
    static const char *const cases[][2] = {
        {"{'colour': 'red', 'counts': [0, 9], 'limits': {'green': 2}}", ""},
        {"[]", "f must be an object, in { }"},
        {"{'color': 'red'}", "f has the unknown key \"color\"; did you mean \"colour\"?"},
        {"{'colour': 'purple'}", "f: colour cannot be \"purple\"; the choices are red, green"},
        {"{'colour': null}", "f: colour must be a string, in double quotes"},
        {"{'counts': []}", "f: counts is empty"},
        {"{'items': 1}", "f: items must be a list, in [ ]"},
        {"{'items': [{}]}", "f: items[0] lacks \"least\""},
        {"{'limits': 'red'}", "f: limits must be an object, in { }"},
        {"{'limits': {'red': '1'}}", "f: limits.red must be a digit, without quotes"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        expect(SCHEMA_BY_HAND, cases[i][0], cases[i][1]);
}

TEST(a_key_that_is_given_twice_by_hand_is_refused)
{
    cJSON *tree = parse_quoted("{'counts': 1}");
    json_add_count(tree, "counts", 2);
    assert_int_equal(schema_check("f", tree, keys, SCHEMA_BY_HAND), STATUS_USAGE);
    assert_string_equal(failure_text(), "f has \"counts\" twice");
    cJSON_Delete(tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_programs_file_may_have_unknown_keys_and_nulls),
        cmocka_unit_test(a_file_written_by_hand_gets_hints),
        cmocka_unit_test(a_key_that_is_given_twice_by_hand_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
