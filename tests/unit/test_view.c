/* The typed view, of released reports and of trees that are no report. */
#include <math.h>

#include "pure/report/view.h"
#include "reports.h"

TEST(a_nodes_own_report_keeps_the_jobs_rank_numbers)
{
    cJSON *report =
        parse_quoted("{'ranks': [{'rank': 5, 'host': 'c', 'device': {'pci': '26'}},"
                     "{'rank': 4, 'host': 'c'}, {'rank': 6, 'host': 'd'}, {'rank': 1e9}]}");
    struct view view = view_make(report);
    assert_int_equal(view.rank_count, 4);
    assert_int_equal(view.rank_end, 7);
    assert_string_equal(view_rank_numbered(&view, 5)->pci, "26");
    assert_int_equal(view_rank_numbered(&view, 5)->node, 4);
    assert_int_equal(view_rank_numbered(&view, 6)->node, 6);
    assert_null(view_rank_numbered(&view, 0));
    assert_null(view_rank_numbered(&view, 7));
    assert_null(view_rank_numbered(&view, -1));
    view_free(&view);
    cJSON_Delete(report);
}

TEST(released_groups_and_comparisons_are_read)
{
    cJSON *pairs = load_released("run/slow-link.json"), *modes = load_released("run/modes.json");
    struct view view = view_make(pairs);
    const struct row *grouped = view.rows;
    while (grouped < view.rows + view.row_count - 1 && grouped->group_count == 0)
        grouped++;
    assert_true(grouped->collective);
    assert_int_equal(grouped->grouping_kind, GROUPS_GPU_PAIRS);
    assert_int_equal(grouped->groups[0].rank_count, 2);
    assert_string_equal(grouped->groups[0].hosts[0], view.ranks[0].host);
    view_free(&view);

    view = view_make(modes);
    int compared = 0;
    for (const struct row *row = view.rows; row < view.rows + view.row_count; row++) {
        if (!row->by_mode.base)
            continue;
        compared++;
        assert_string_equal(row->by_mode.base->mode, "multi");
        assert_float_equal(row->by_mode.ratio, (row->value / row->by_mode.base->value), 1e-3);
    }
    assert_true(compared > 0);
    assert_int_equal(compared, cJSON_GetArraySize(json_member(modes, "modes")));
    view_free(&view);
    cJSON_Delete(pairs);
    cJSON_Delete(modes);
}

TEST(a_transport_alone_does_not_make_a_collective)
{
    cJSON *report = parse_quoted("{'results': [{'transport': 'nccl', 'unit': 'GB/s'},"
                                 "{'transport': 'mpi', 'in_place': false},"
                                 "{'transport': 'nccl', 'unit': 'GFLOP/s'},"
                                 "{'transport': null, 'unit': 'GB/s'}]}");
    struct view view = view_make(report);
    assert_true(view.rows[0].collective && view.rows[1].collective);
    assert_false(view.rows[2].collective || view.rows[3].collective);
    view_free(&view);
    cJSON_Delete(report);
}

TEST(members_of_the_wrong_type_are_empty)
{
    cJSON *report = parse_quoted(
        "{'ranks': 'x', 'errors': [1, 'two'], 'error_details': [{'host': 'a'}], 'scaling': [3],"
        "'results': [7, {'workload': 'w', 'label': 1, 'ranks': 'x', 'value': [], 'samples': 2,"
        "'blamed': [null], 'groups': [{'hosts': [1], 'ranks': true}]}]}");
    struct view view = view_make(report);
    const struct row *row = &view.rows[1];
    assert_int_equal(view.rank_count + row->ranks + row->sample_count, 0);
    assert_string_equal(row->label, "w");
    assert_true(isnan(row->value) && isnan(row->by_scale.efficiency));
    assert_true(row_failed(row));
    assert_string_equal(row->blamed[0].what, "");
    assert_string_equal(row->groups[0].hosts[0], "");
    assert_string_equal(view.errors[0].host, "a");
    assert_string_equal(view.errors[1].host, "");
    view_free(&view);
    cJSON_Delete(report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_nodes_own_report_keeps_the_jobs_rank_numbers),
        cmocka_unit_test(released_groups_and_comparisons_are_read),
        cmocka_unit_test(a_transport_alone_does_not_make_a_collective),
        cmocka_unit_test(members_of_the_wrong_type_are_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
