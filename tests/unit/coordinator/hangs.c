/* Attempts in which no rank writes output. */
#include "tests/unit/coordinator/fixture.h"

static void begin_with_ranks(int count, uint32_t max_restarts)
{
    begin();
    add_nodes(count + 1, "CPU=1");
    submit("train", "CPU=1", .ranks = (uint32_t)count, .hang_timeout_ms = MINUTE_MS,
           .max_restarts = max_restarts);
}

static void write_and_pass(uint32_t number, int64_t duration_ms)
{
    rank("train", number)->output_us = world.now.steady_us;
    pass(duration_ms);
}

TEST(a_hang_counts_from_the_last_output_of_any_rank_and_names_the_first_to_fall_silent)
{
    begin_with_ranks(3, 0);
    write_and_pass(2, 5 * SECOND_MS);
    write_and_pass(1, 50 * SECOND_MS);
    write_and_pass(2, 50 * SECOND_MS);
    write_and_pass(0, MINUTE_MS - 1);
    expect_job("train", "RUNNING");
    pass(1);
    expect_job("train", "FAILED 124");
    ck_assert_str_eq(job("train")->reason, "it hung: no rank wrote output for 1m; rank 1 on node "
                                           "n2 fell silent first, for 2m40s");
}

TEST(a_hung_job_restarts_off_the_node_of_a_rank_that_never_wrote)
{
    begin_with_ranks(3, 1);
    write_and_pass(0, 0);
    write_and_pass(2, MINUTE_MS);
    expect_group("train", "CREATED n1 n4 n3");
    ck_assert_uint_eq(job("train")->restarts, 1);
    assert_contains(job("train")->attempts.items[0].outcome,
                    "rank 1 on node n2 fell silent first, having written nothing");
    pass(MINUTE_MS - 1);
    expect_job("train", "RUNNING");
    pass(1);
    expect_job("train", "FAILED 124");
}

TEST(no_node_is_blamed_for_a_hang_if_only_one_rank_of_many_writes)
{
    begin_with_ranks(3, 1);
    write_and_pass(0, MINUTE_MS);
    assert_contains(job("train")->attempts.items[0].outcome, "but most ranks never wrote");
    expect_group("train", "CREATED n1 n2 n3");
    ck_assert_ptr_null(node("n1")->blame);
}

TEST(the_end_of_a_rank_is_a_sign_of_life_and_an_ended_rank_is_not_named)
{
    begin_with_ranks(2, 0);
    pass(MINUTE_MS - SECOND_MS);
    process_exit(rank("train", 0), 0, "");
    pass(MINUTE_MS - 1);
    expect_job("train", "RUNNING");
    pass(1);
    assert_contains(job("train")->reason, "rank 1 on node n2 fell silent first");
}

TEST(a_node_that_is_out_of_touch_causes_no_verdict)
{
    begin_with_ranks(2, 0);
    pass(50 * SECOND_MS);
    machine("n2")->cable = CABLE_HOLDS;
    write_and_pass(1, 25 * SECOND_MS);
    machine("n2")->cable = CABLE_WORKS;
    pass(30 * SECOND_MS);
    expect_job("train", "RUNNING");
    pass(7 * SECOND_MS);
    expect_job("train", "FAILED 124");
}

TEST(a_dead_node_whose_ranks_had_ended_holds_no_verdict_up)
{
    begin_with_ranks(2, 0);
    process_exit(rank("train", 0), 0, "");
    pass(50 * SECOND_MS);
    machine_power_off(machine("n1"));
    pass(NODE_TIMEOUT_MS + SLACK_MS + SECOND_MS);
    expect_job("train", "FAILED 124");
}

TEST(an_outage_of_the_coordinator_is_no_hang_and_hides_none)
{
    begin_with_ranks(2, 0);
    head_kill();
    for (int i = 0; i < 4; i++)
        write_and_pass(0, 30 * SECOND_MS);
    start_head();
    pass(MINUTE_MS / 2 - 1);
    expect_job("train", "RUNNING");
    pass(MINUTE_MS / 2 + 1);
    expect_job("train", "FAILED 124");
}
