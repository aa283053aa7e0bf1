/* quick_report_load must give what report_load gives, tree or message, for any file. */
#include "check.h"

#include <glob.h>

#include "pure/report/quick_report.h"
#include "tests/fuzz/mutate.h"
#include "tests/fuzz/targets.h"

/* True if the file was good, and was read in the quick way. */
static bool both_agree(const char *path)
{
    cJSON *slow = NULL;
    struct quick_report quick;
    char message[FAILURE_TEXT_MAX];
    const enum status status = report_load(path, &slow);
    TEXT_SET(message, "%s", failure_text());
    assert_int_equal(quick_report_load(path, &quick), status);
    if (status != STATUS_OK) {
        assert_string_equal(failure_text(), message);
        return false;
    }
    char *expected = cJSON_PrintUnformatted(slow), *found = cJSON_PrintUnformatted(quick.root);
    const bool was_quick = quick.text;
    assert_string_equal(found, expected);
    free(expected);
    free(found);
    cJSON_Delete(slow);
    quick_report_free(&quick);
    return was_quick;
}

static const char *report_with(const char *value)
{
    char text[1024];
    TEXT_SET(
        text,
        "{\"schema_version\": 1, \"status\": \"ok\", \"backend\": \"cpu\", \"run\": {\"when\": "
        "\"2026-01-01T00:00:00Z\"}, \"ranks\": [], \"results\": [], \"errors\": [\"old\"], "
        "\"x\": %s}\r\n",
        value);
    return as_file(text, strlen(text));
}

TEST(odd_values_are_read_alike)
{
    static const char *const quick[] = {"[0, -0, 0.1, 007, 1e-7, 4.17728E+07, -3000000000]",
                                        "[123456789012345678901234567890, 0.30000000000000004]",
                                        "[true, false, null, [], {}, {\"\": 1}]",
                                        "\"a\\\"b\\\\c\\/\\n\\t \xc3\xa9 \xff \x7f\"",
                                        "{\"reason\": \"one\\ntwo\\b\"}"};
    static const char *const others[] = {
        "1.",          "-",           ".5",       "1e",     "1e999",       "0x10",
        "1.5.2",       "64M",         "nul",      "[1,]",   "[1 2]",       "1} x",
        "\"\\q\"",     "\"\\u00e9\"", "\"a\tb\"", "\"open", "\"\\u0000\"", "{\"\xc3\xa9\": 1}",
        "1, \"x\": 2", "\"\\"};
    for (int i = 0; i < COUNT_OF(quick); i++)
        assert_true(both_agree(report_with(quick[i])));
    for (int i = 0; i < COUNT_OF(others); i++)
        assert_false(both_agree(report_with(others[i])));
}

TEST(mutated_reports_are_read_alike)
{
    char *good = read_seed("report"), text[16384];
    int quick = 0;
    for (int i = 0; i < 2000; i++) {
        TEXT_SET(text, "%s", good);
        mutate(text, sizeof text);
        quick += both_agree(as_file(text, strlen(text)));
    }
    assert_true(quick > 50);
    free(good);
}

TEST(the_first_release_s_reports_are_read_alike_and_quickly)
{
    char pattern[PATH_MAX], source[] = __FILE__;
    glob_t found;
    TEXT_SET(pattern, "%s/../data/release-4b29bf0/{accept,nodes,run}/*.json", dirname(source));
    assert_int_equal(glob(pattern, GLOB_BRACE, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        assert_true(both_agree(found.gl_pathv[i]));
    globfree(&found);
}

int main(void)
{
    const struct CMUnitTest all[] = {
        cmocka_unit_test(odd_values_are_read_alike),
        cmocka_unit_test(mutated_reports_are_read_alike),
        cmocka_unit_test(the_first_release_s_reports_are_read_alike_and_quickly),
    };
    return cmocka_run_group_tests(all, NULL, NULL);
}
