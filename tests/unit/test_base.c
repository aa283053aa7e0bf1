#include "check.h"
#include "shared/base/json.h"
#include "shared/base/units.h"

TEST(sizes_are_binary_or_decimal_as_spelt)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {{"4096", 4096},  {"64K", 65536},       {"64k", 65536},       {"64KiB", 65536},
                 {"64KB", 64000}, {"1.5G", 1610612736}, {"2 GB", 2000000000}, {"1e6", 1000000},
                 {"8B", 8},       {"1T", 1ULL << 40},   {"0.1MB", 100000}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        uint64_t bytes = 0;
        assert_ok(parse_bytes(cases[i].text, &bytes));
        assert_int_equal(bytes, cases[i].bytes);
    }
}

TEST(bad_sizes_and_times_are_refused)
{
    static const char *const bad[] = {"",    "G",    "-1",    "-0",   "nan",  "inf", "0x10",
                                      "1,5", "12XB", "1e999", "1e30", "1..2", " 1",  "1 2"};
    for (int i = 0; i < COUNT_OF(bad); i++) {
        uint64_t bytes = 0;
        double seconds = 0;
        assert_int_equal(parse_bytes(bad[i], &bytes), STATUS_USAGE);
        assert_contains(failure_text(), bad[i]);
        assert_int_equal(parse_seconds(bad[i], &seconds), STATUS_USAGE);
    }
}

TEST(times_take_units)
{
    double seconds = 0;
    assert_ok(parse_seconds("200ms", &seconds));
    assert_float_equal(seconds, 0.2, 1e-6);
    assert_ok(parse_seconds("2h", &seconds));
    assert_float_equal(seconds, 7200, 0);
    assert_int_equal(parse_seconds("0", &seconds), STATUS_USAGE);
}

TEST(shares_add_up)
{
    for (int parts = 1; parts < 20; parts++) {
        uint64_t sum = 0;
        for (int i = 0; i < parts; i++)
            sum += share_of(1023, parts, i);
        assert_int_equal(sum, 1023);
        assert_in_range(share_of(1023, parts, 0) - share_of(1023, parts, parts - 1), 0, 1);
    }
}

TEST(untrusted_text_is_made_safe)
{
    char text[] = "n\xc3\xb6"
                  "de \xff \xed\xa0\x80 \xc0\xaf \x1b[2J \xe2\x82";
    text_make_utf8(text);
    assert_string_equal(text, "n\xc3\xb6"
                              "de ? ??? ?? \x1b[2J ??");
    text_make_printable(text);
    assert_string_equal(text, "n\xc3\xb6"
                              "de ? ??? ?? ?[2J ??");

    // NOLINTBEGIN(misc-misleading-bidirectional)
    char lines[] =
        "a\n\xe2\x80\xae|\xe2\x81\xa6|\xe2\x80\xa8|\xd8\x9c|\xc2\x85|\xe2\x80\x94\xd7\x90";
    // NOLINTEND(misc-misleading-bidirectional)
    text_make_one_line(lines);
    assert_string_equal(lines, "a ???|???|???|??|??|\xe2\x80\x94\xd7\x90");
}

TEST(numbers_fold_into_ranges)
{
    char text[64];
    text_ranges(text, sizeof text, (int[]){0, 1, 2, 3, 7, 9, 10}, 7);
    assert_string_equal(text, "0-3,7,9-10");
}

TEST(a_syntax_error_has_line_and_column)
{
    static const char text[] = "{\r\n \"\xc3\xb6\": 1,\r\n \"b\": ?}";
    cJSON *root = NULL;
    assert_int_equal(json_parse("f.json", text, &root), STATUS_USAGE);
    assert_contains(failure_text(), "f.json:3:7:");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_binary_or_decimal_as_spelt),
        cmocka_unit_test(bad_sizes_and_times_are_refused),
        cmocka_unit_test(times_take_units),
        cmocka_unit_test(shares_add_up),
        cmocka_unit_test(untrusted_text_is_made_safe),
        cmocka_unit_test(numbers_fold_into_ranges),
        cmocka_unit_test(a_syntax_error_has_line_and_column),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
