/* Real plans for made-up jobs, with rates from a model of what is broken. */
#include "layouts.h"
#include "pure/judge/slow/culprits.h"
#include "rank/record/json.h"
#include "shared/base/units.h"

/* The share of the full rate that two lanes reach with each other. */
typedef double model(const struct lane *a, const struct lane *b);

static unsigned seed;

static void add_sample(const struct measurement *m, struct result *result, model *share)
{
    struct figures *figures = allocate((size_t)m->lanes, sizeof *figures);
    for (int i = 0; i < m->lanes; i++) {
        double rate = 1;
        for (int j = 0; j < m->lanes; j++)
            if (j != i && measurement_member(m, j).group == measurement_member(m, i).group)
                rate = fmin(rate, share(&m->layout->lanes[i], &m->layout->lanes[j]));
        figures[i] = (struct figures){.window.device_seconds = 1,
                                      .work = 48e9 * rate * (1 - 0.06 * rand_r(&seed) / RAND_MAX)};
    }
    result_add_figures(result, m, figures, 0, false);
    result_add_sample(
        result,
        1e-9 * (m->grouping ? result_add_groups(result, m, figures, true) : figures[0].work), 1);
    result->status = RESULT_OK;
    free(figures);
}

static cJSON *make_report(int nodes, int each, struct collective_options asked, model *share)
{
    struct layout layout = make_layout(nodes, each, each, false), none = {0};
    const struct options options = {.collective = asked};
    struct plan plan;
    struct record record;
    for (int i = 0; i < layout.count; i++) {
        TEXT_SET(layout.lanes[i].place.nic, "mlx5_%d", layout.lanes[i].local_index);
        layout.lanes[i].place.nic_gigabits = 400;
    }
    assert_ok(plan_make(&options, &layout, &none, &plan));
    record_open(&record, &plan);
    for (int i = 0; i < ROUNDS * plan.count; i++)
        if (!plan.items[i / ROUNDS].skip[0])
            add_sample(&plan.items[i / ROUNDS], &record.results[i / ROUNDS], share);
    cJSON *report = cJSON_CreateObject();
    cJSON_AddItemToObject(report, "ranks", report_ranks(&layout));
    report_add_results(report, &record);
    record_free(&record);
    plan_free(&plan);
    free(layout.lanes);
    return report;
}

/* As "gpu 5; node 8 9". */
static void expect(int nodes, int each, struct collective_options asked, model *share,
                   const char *expected)
{
    cJSON *report = make_report(nodes, each, asked, share), *culprits = culprits_find(report);
    const cJSON *culprit = NULL, *rank = NULL;
    char found[512] = "";
    cJSON_ArrayForEach (culprit, culprits) {
        TEXT_ADD(found, "%s%s", found[0] ? "; " : "", json_text(culprit, "kind"));
        cJSON_ArrayForEach (rank, json_member(culprit, "ranks"))
            TEXT_ADD(found, " %d", rank->valueint);
    }
    assert_string_equal(found, expected);
    cJSON_Delete(culprits);
    cJSON_Delete(report);
}

#define MODEL(name, slow)                                                                          \
    static double name(const struct lane *a, const struct lane *b)                                 \
    {                                                                                              \
        return a != b && (slow) ? 0.6 : 1;                                                         \
    }
MODEL(healthy, false)
MODEL(slow_rank_5, a->rank == 5)
MODEL(slow_ranks_1_and_2, a->rank == 1 || a->rank == 2)
MODEL(slow_node_2, a->rank / 2 == 2)
MODEL(slow_nic_5, a->rank == 5 && !lanes_share_node(a, b))
MODEL(slow_link_2_6, a->rank == 2 && b->rank == 6)
MODEL(slow_route_1_3, a->rank / 2 == 1 && b->rank / 2 == 3)
MODEL(slow_rail_1, a->local_index == 1 && b->local_index == 1)
MODEL(bridged, a->rank / 2 != b->rank / 2)
MODEL(cube, (a->rank ^ b->rank) > 4)
MODEL(slow_network, !lanes_share_node(a, b))

static const struct collective_options pairs = {.pairs = true},
                                       gpu_pairs = {.groups = {1, {GROUPS_GPU_PAIRS}}},
                                       sampled = {.pairs = true, .pair_rounds = 3};

TEST(the_culprit_is_a_gpu_a_node_a_link_or_a_rail)
{
    expect(1, 8, pairs, slow_rank_5, "gpu 5");
    expect(1, 7, pairs, slow_rank_5, "gpu 5");
    expect(1, 4, pairs, slow_ranks_1_and_2, "gpu 1; gpu 2");
    expect(1, 8, pairs, slow_link_2_6, "link 2 6");
    expect(4, 2, pairs, slow_node_2, "node 4 5");
    expect(3, 2, pairs, slow_node_2, "node 4 5");
    expect(4, 2, gpu_pairs, slow_node_2, "node 4 5");
    expect(4, 2, pairs, slow_rank_5, "gpu 5");
    expect(4, 2, pairs, slow_nic_5, "gpu 5");
    expect(4, 2, gpu_pairs, slow_nic_5, "gpu 5");
    expect(8, 1, pairs, slow_rank_5, "node 5");
    expect(4, 2, pairs, slow_route_1_3, "link 2 3 6 7");
    expect(4, 2, pairs, slow_rail_1, "rail 1 3 5 7");
    expect(40, 2, sampled, slow_node_2, "node 4 5");
}

TEST(healthy_jobs_and_uneven_wiring_name_nobody)
{
    for (int nodes = 1; nodes <= 9; nodes++)
        for (int each = 1 + (nodes == 1); each <= 8; each++)
            expect(nodes, each, pairs, healthy, "");
    expect(1, 8, pairs, bridged, "");
    expect(1, 3, pairs, bridged, "");
    expect(1, 8, pairs, cube, "");
    expect(4, 4, pairs, slow_network, "");
    expect(2, 8, gpu_pairs, slow_network, "");
}

TEST(rails_are_held_against_their_ports)
{
    for (int slow = 0; slow < 2; slow++) {
        cJSON *report = make_report(4, 2, pairs, slow ? slow_network : healthy),
              *found = fabric_check(report);
        assert_int_equal(cJSON_GetArraySize(found), 2 * slow);
        if (slow) {
            const char *what = json_text(found->child, "what");
            assert_true(text_starts(what, "rail 0"));
            assert_contains(what, "of the 50 GB/s");
            assert_contains(json_text(found->child, "text"), what);
        }
        cJSON_Delete(found);
        cJSON_Delete(report);
    }
}

TEST(every_two_meet_once_and_nobody_twice_in_a_round)
{
    for (int count = 2; count <= 13; count++) {
        struct layout layout = make_layout(count, 1, 1, false);
        int met[13][13] = {{0}};
        const int rounds = grouping_rounds(&layout, count, GROUPS_NODE_PAIRS);
        assert_int_equal(rounds, count % 2 ? count : count - 1);
        for (int round = 0; round < rounds; round++) {
            struct grouping *g = grouping_make(&layout, count, GROUPS_NODE_PAIRS, round);
            assert_int_equal(g->count, count / 2);
            for (int i = 0; i < count * count; i++)
                met[i / count][i % count] +=
                    g->members[i / count].group >= 0 &&
                    g->members[i / count].group == g->members[i % count].group;
            grouping_free(g);
        }
        for (int i = 0; i < count * count; i++)
            assert_int_equal(met[i / count][i % count], i / count == i % count ? count - 1 : 1);
        free(layout.lanes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_culprit_is_a_gpu_a_node_a_link_or_a_rail),
        cmocka_unit_test(healthy_jobs_and_uneven_wiring_name_nobody),
        cmocka_unit_test(rails_are_held_against_their_ports),
        cmocka_unit_test(every_two_meet_once_and_nobody_twice_in_a_round),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
