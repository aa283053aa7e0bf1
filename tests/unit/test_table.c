/* The table writer. */
#include <math.h>

#include "check.h"
#include "pure/render/table.h"

static char screen[4096];

static void add(struct table *table, const char *first, const char *second, const char *third)
{
    table_add_row(table);
    table_add_cell(table, "%s", first);
    table_add_cell(table, "%s", second);
    table_add_cell(table, "%s", third);
}

static const char *printed(struct table *table)
{
    screen[0] = '\0';
    FILE *out = fmemopen(screen, sizeof screen, "w");
    table_print(table, NULL, out);
    fclose(out);
    return screen;
}

#define TEN "0123456789"
#define SIXTY TEN TEN TEN TEN TEN TEN

TEST(columns_are_as_wide_as_their_contents)
{
    struct table table = {{{"mode", TABLE_TEXT}, {"rate"}, {"spread"}}};
    add(&table, "mps 100%", "133.8 GFLOP/s", "128.0%");
    add(&table, "nœud", "2 GB/s", "");
    assert_string_equal(printed(&table), " mode               rate  spread\n"
                                         " mps 100%  133.8 GFLOP/s  128.0%\n"
                                         " nœud             2 GB/s\n");
    assert_string_equal(printed(&table), "");
}

TEST(an_empty_column_is_left_out_and_cells_stay_on_their_line)
{
    struct table table = {{{"a", TABLE_TEXT}, {"unused"}, {"c"}}};
    add(&table, "x\ny\x1b", "", "1");
    assert_string_equal(printed(&table), " a     c\n x y?  1\n");
}

TEST(a_label_that_does_not_fit_goes_above_its_row)
{
    struct table table = {{{"what", TABLE_LABEL}, {"b", TABLE_TEXT}, {"c"}}};
    add(&table, "short", SIXTY, "1");
    add(&table, TEN TEN, SIXTY, "2");
    assert_contains(printed(&table),
                    "\n short  " SIXTY "  1\n " TEN TEN "\n        " SIXTY "  2\n");
}

TEST(text_is_cut_only_as_far_as_the_screen_demands)
{
    struct table table = {{{"a", TABLE_CUT}, {"b", TABLE_TEXT}, {"c"}}};
    add(&table, "éééééééééé" TEN TEN, SIXTY, "1");
    assert_contains(printed(&table), "\n éééééééééé01234~ " SIXTY " 1\n");
}

TEST(a_large_figure_has_no_exponent)
{
    struct table table = {{{"a"}, {"b"}, {"c"}}};
    table_add_row(&table);
    table_add_figure(&table, 1234.4);
    table_add_figure(&table, 0.12345);
    table_add_figure(&table, NAN);
    assert_contains(printed(&table), "\n 1234  0.123  -\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_are_as_wide_as_their_contents),
        cmocka_unit_test(an_empty_column_is_left_out_and_cells_stay_on_their_line),
        cmocka_unit_test(a_label_that_does_not_fit_goes_above_its_row),
        cmocka_unit_test(text_is_cut_only_as_far_as_the_screen_demands),
        cmocka_unit_test(a_large_figure_has_no_exponent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
