/* The signal before a time limit, and jobs that wait again when they reach it. */
#include "tests/unit/coordinator/fixture.h"

#include <signal.h>

TEST(each_rank_is_told_its_deadline_and_gets_the_signal_once)
{
    begin();
    add_nodes(2, "CPU=1");
    submit("train", "CPU=1", .ranks = 2, .time_limit_ms = MINUTE_MS, .warning_ms = 10 * SECOND_MS);
    ck_assert_str_eq(variable(rank("train", 1), "GANGWAY_DEADLINE"),
                     text("%lld", (long long)(world.now.wall_ms + MINUTE_MS) / SECOND_MS));
    pass(50 * SECOND_MS - 1);
    ck_assert_int_eq(rank("train", 0)->signals, 0);
    machine("n2")->cable = CABLE_DROPS;
    pass(1);
    ck_assert_int_eq(rank("train", 0)->signal, SIGUSR1);
    ck_assert_int_eq(rank("train", 1)->signals, 0);
    machine("n2")->cable = CABLE_WORKS;
    machine_reset_connection(machine("n1"));
    machine_reset_connection(machine("n2"));
    pass(10 * SECOND_MS - 1);
    ck_assert(rank("train", 0)->signals == 1 && rank("train", 1)->signals == 1);
    expect_job("train", "RUNNING");
    pass(1);
    expect_job("train", "FAILED 124");
}

TEST(a_signal_that_an_outage_delays_still_leaves_its_time)
{
    begin();
    add_node("n1", "CPU=1");
    submit("train", "CPU=1", .time_limit_ms = MINUTE_MS, .warning_ms = 10 * SECOND_MS);
    head_kill();
    pass(2 * MINUTE_MS);
    start_head();
    pass(10 * SECOND_MS - 1);
    ck_assert_int_eq(rank("train", 0)->signals, 1);
    expect_job("train", "RUNNING");
    pass(1);
    expect_job("train", "FAILED 124");
}

TEST_REPEATED(a_requeued_job_goes_behind_those_that_wait_and_uses_no_restart, 2)
{
    begin();
    add_node("n1", "CPU=1");
    const char *pool = _i ? "pool" : NULL;
    if (pool)
        create(pool, "CPU=1");
    submit("train", "CPU=1", .group = pool, .time_limit_ms = MINUTE_MS, .requeue = true);
    submit("first", "CPU=1", .group = pool);
    submit("second", "CPU=1", .group = pool);
    pass(MINUTE_MS);
    expect_job("first", "RUNNING");
    assert_contains(job("train")->reason, "it reached its time limit of 1m");
    submit("later", "CPU=1", .group = pool);
    restart_head();
    cancel_job("first");
    expect_job("second", "RUNNING");
    cancel_job("second");
    expect_job("train", "RUNNING");
    ck_assert(job("train")->attempt == 1 && job("train")->restarts == 0);

    cancel_job("later");
    pass(MINUTE_MS + LINGER_MS);
    ck_assert_uint_eq(rank("train", 0)->attempt, 2);
    process_exit(rank("train", 0), 0, "");
    settle();
    expect_job("train", "SUCCEEDED 0");
}

TEST_REPEATED(how_a_rank_exits_after_the_signal_decides_whether_the_job_is_requeued, 3)
{
    const char *expected[] = {"SUCCEEDED 0", "RUNNING", "FAILED 2"};
    begin();
    add_node("n1", "CPU=2");
    submit("train", "CPU=1", .time_limit_ms = MINUTE_MS, .warning_ms = 10 * SECOND_MS,
           .requeue = true, .no_restart_on = "2");
    pass(55 * SECOND_MS);
    process_exit(rank("train", 0), (uint32_t)_i, "");
    settle();
    expect_job("train", expected[_i]);
    ck_assert_ptr_null(node("n1")->blame);
}

TEST(a_failure_before_the_signal_is_not_requeued)
{
    begin();
    add_node("n1", "CPU=1");
    submit("train", "CPU=1", .time_limit_ms = MINUTE_MS, .warning_ms = SECOND_MS, .requeue = true);
    process_exit(rank("train", 0), 124, "");
    settle();
    expect_job("train", "FAILED 124");
}
