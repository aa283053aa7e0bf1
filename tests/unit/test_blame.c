#include "layouts.h"
#include "rank/cluster/blame.h"

#define DONE                                                                                       \
    {                                                                                              \
        LANE_DONE                                                                                  \
    }
#define STUCK                                                                                      \
    {                                                                                              \
        LANE_WORKING, .silent_seconds = 60                                                         \
    }

static void check(const struct lane_status lanes[4], enum result_status outcome, const char *blamed,
                  const char *words)
{
    struct layout layout = make_layout(2, 2, 2, false);
    const struct measurement m = {
        .extent.bytes = MIB, .layout = &layout, .lanes = 4, .transport = TRANSPORT_NCCL};
    struct fault fault = blame(&m, PHASE_CONNECT, lanes, 4);
    char list[32];
    int positions[4];
    for (int i = 0; i < fault.count; i++)
        positions[i] = fault.blamed[i].position;
    text_ranges(list, sizeof list, positions, fault.count);
    assert_int_equal(fault.outcome, outcome);
    assert_string_equal(list, blamed);
    assert_contains(fault.text, words);
    assert_contains(fault.text, "(NCCL connect)");
    free(fault.blamed);
    free(layout.lanes);
}
#define CHECK(outcome, blamed, words, ...)                                                         \
    check((struct lane_status[4]){__VA_ARGS__}, outcome, blamed, words)

TEST(peers_of_a_dead_lane_are_not_blamed)
{
    CHECK(RESULT_CRASHED, "3", "rank 3 on node1, GPU 0000:01:00.0 (GPU-1-1): the worker was killed",
          STUCK, {LANE_FAILED, STATUS_PEER}, STUCK, {LANE_LOST, .ending.text = "was killed"});
}

TEST(the_next_step_is_that_of_the_cause)
{
    const struct failure failures[] = {failure_of_code(LIBRARY_NCCL, 2),
                                       failure_of_code(LIBRARY_CUDA, 214)};
    for (int i = 0; i < COUNT_OF(failures); i++)
        CHECK(RESULT_CRASHED, "1", causes[failures[i].cause].next_step, DONE,
              {LANE_FAILED, STATUS_FAULT, .failure = failures[i]}, DONE, DONE);
    CHECK(RESULT_WRONG, "1", causes[CAUSE_WRONG_RESULT].next_step, DONE, {LANE_DONE, STATUS_WRONG},
          DONE, DONE);
    /* One bad GPU gives every rank a wrong sum, so that is no reason to drain both nodes. */
    CHECK(RESULT_WRONG, "1-2", "--tests pairs on node0, node1", DONE, {LANE_DONE, STATUS_WRONG},
          {LANE_DONE, STATUS_WRONG}, DONE);
}

TEST(in_one_process_the_thread_that_faulted_is_blamed)
{
    CHECK(RESULT_CRASHED, "1", "signal 11", {LANE_LOST}, {LANE_CRASHED, .signal = 11}, DONE, DONE);
}

TEST(only_the_lanes_of_one_process_share_its_ending)
{
    const struct lane_status lanes[] = {
        {LANE_DONE, .ending = {"was killed", {.cause = CAUSE_SIGNALLED}}},
        {LANE_LOST},
        {LANE_LOST},
        DONE};
    struct layout layout = make_layout(2, 2, 2, false);
    for (int single = 0; single < 2; single++) {
        const struct measurement m = {
            .layout = &layout, .lanes = 4, .mode = single ? MODE_SINGLE : MODE_MULTI};
        struct fault fault = blame(&m, PHASE_MEASURE, lanes, 4);
        assert_int_equal(fault.count, 2);
        assert_int_equal(fault.blamed[0].failure.cause, single ? CAUSE_SIGNALLED : CAUSE_CRASH);
        assert_int_equal(fault.blamed[1].failure.cause, CAUSE_CRASH);
        free(fault.blamed);
    }
    free(layout.lanes);
}

TEST(a_hang_blames_those_that_have_not_arrived)
{
    CHECK(RESULT_TIMEOUT, "2", "The other 2 ranks had arrived", DONE, {LANE_ASKING}, STUCK,
          {LANE_WORKING, .silent_seconds = 1});
}

TEST(a_hang_of_one_of_two_ranks_without_nccl_reads_well)
{
    struct layout layout = make_layout(2, 2, 2, false);
    const struct measurement m = {
        .extent.bytes = MIB, .layout = &layout, .lanes = 2, .transport = TRANSPORT_MPI};
    struct fault fault = blame(&m, PHASE_CONNECT, (struct lane_status[2]){DONE, STUCK}, 2);
    assert_contains(fault.text, "(connect)");
    assert_contains(fault.text, "The other rank had arrived");
    free(fault.blamed);
    free(layout.lanes);
}

TEST(a_stopped_process_explains_a_stuck_collective)
{
    CHECK(RESULT_TIMEOUT, "1", "is stopped", STUCK, {LANE_WORKING, .stopped = true}, STUCK, STUCK);
    CHECK(RESULT_TIMEOUT, "0-3", "any one of them may be the cause", STUCK, STUCK, STUCK, STUCK);
}

TEST(an_error_that_a_peer_may_have_caused_makes_suspects_of_its_group)
{
    const struct lane_status lanes[] = {STUCK, STUCK, DONE, {LANE_FAILED, STATUS_PEER}};
    check(lanes, RESULT_CRASHED, "0-3", "accept --tests pairs on node0, node1");

    struct layout layout = make_layout(2, 2, 2, false);
    struct grouping *rails = grouping_make(&layout, 4, GROUPS_RAIL, 0);
    const struct measurement m = {
        .layout = &layout, .lanes = 4, .transport = TRANSPORT_NCCL, .grouping = rails};
    struct fault fault = blame(&m, PHASE_MEASURE, lanes, 4);
    assert_int_equal(fault.count, 2);
    assert_int_equal(fault.blamed[0].position, 1);
    assert_int_equal(fault.blamed[0].failure.cause, CAUSE_NONE);
    assert_int_equal(fault.blamed[1].position, 3);
    assert_int_equal(fault.blamed[1].failure.cause, CAUSE_CRASH);
    free(fault.blamed);
    grouping_free(rails);
    free(layout.lanes);
}

TEST(the_cause_comes_from_the_lane_whatever_its_message_says)
{
    const struct lane_status lanes[] = {
        DONE,
        {LANE_FAILED, STATUS_FAULT, .failure = failure_of_code(LIBRARY_CUDA, 209),
         .text = "not (NCCL error 2)"},
        {LANE_FAILED, STATUS_FAULT, .failure = failure_of_code(LIBRARY_CUDA, 214)},
        DONE};
    struct layout layout = make_layout(2, 2, 2, false);
    const struct measurement m = {.layout = &layout, .lanes = 4};
    struct fault fault = blame(&m, PHASE_PREPARE, lanes, 4);
    assert_int_equal(fault.failure.cause, CAUSE_NO_KERNEL_IMAGE);
    assert_int_equal(fault.failure.library, LIBRARY_CUDA);
    assert_int_equal(fault.failure.code, 209);
    assert_int_equal(fault.blamed[1].failure.cause, CAUSE_ECC);
    assert_contains(fault.text, causes[CAUSE_NO_KERNEL_IMAGE].next_step);
    free(fault.blamed);
    free(layout.lanes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(peers_of_a_dead_lane_are_not_blamed),
        cmocka_unit_test(the_next_step_is_that_of_the_cause),
        cmocka_unit_test(in_one_process_the_thread_that_faulted_is_blamed),
        cmocka_unit_test(only_the_lanes_of_one_process_share_its_ending),
        cmocka_unit_test(the_cause_comes_from_the_lane_whatever_its_message_says),
        cmocka_unit_test(a_hang_blames_those_that_have_not_arrived),
        cmocka_unit_test(a_hang_of_one_of_two_ranks_without_nccl_reads_well),
        cmocka_unit_test(a_stopped_process_explains_a_stuck_collective),
        cmocka_unit_test(an_error_that_a_peer_may_have_caused_makes_suspects_of_its_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
