/* Setting the head's clock makes no deadline or limit pass sooner or later. */
#include "tests/unit/coordinator/fixture.h"

enum {
    HOUR_MS = 60 * MINUTE_MS,
};

/* Forward and back, each with a restart of the coordinator afterwards and without. */
TEST_REPEATED(deadlines_and_limits_keep_their_length_when_the_clock_jumps, 4)
{
    begin();
    add_nodes(2, "CPU=1");
    submit("drained", "CPU=1");
    submit("limited", "CPU=1", .time_limit_ms = MINUTE_MS);
    submit("waiting", "CPU=9", .timeout_ms = MINUTE_MS);
    drain_node("n1", (struct drain_node){.deadline_ms = {true, MINUTE_MS}});

    world.now.wall_ms += _i % 2 ? -HOUR_MS : HOUR_MS;
    pass(SECOND_MS);
    if (_i >= 2)
        restart_head();
    pass(MINUTE_MS - 2 * SECOND_MS);
    expect_job("drained", "RUNNING");
    expect_job("limited", "RUNNING");
    expect_job("waiting", "PENDING");

    pass(SECOND_MS + SLACK_MS);
    ck_assert_uint_eq(job("drained")->attempt, 1);
    expect_job("limited", "FAILED 124");
    expect_job("waiting", "FAILED 124");
}
