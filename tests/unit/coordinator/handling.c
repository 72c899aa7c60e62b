/* Updating a job, running it again, and a job's name in place of its group's. */
#include "tests/unit/coordinator/fixture.h"

static struct operation new_priority(const char *name, int64_t priority)
{
    return (struct operation){OPERATION_JOB_UPDATE,
                              .job_update = {job_id(name), .priority = {true, priority}}};
}

static struct operation new_limit(const char *name, int64_t limit_ms)
{
    return (struct operation){OPERATION_JOB_UPDATE,
                              .job_update = {job_id(name), .time_limit_ms = {true, limit_ms}}};
}

static struct operation rerun_of(const char *name)
{
    return (struct operation){OPERATION_JOB_RERUN, .job_rerun = {.id = world_new_id(),
                                                                 .original = job_id(name),
                                                                 .own_group = world_new_id(),
                                                                 .detached = true}};
}

TEST(a_job_keeps_its_place_among_those_of_its_new_priority)
{
    begin();
    add_nodes(1, "CPU=1");
    submit("holder", "CPU=1");
    submit("first", "CPU=1");
    submit("second", "CPU=1");
    submit("urgent", "CPU=1", .priority = 5);
    change(new_priority("second", 5));
    restart_head();
    ck_assert_int_eq(job("second")->priority, 5);
    cancel_job("holder");
    pass(GRACE_MS + SLACK_MS);
    expect_job("second", "RUNNING");
    expect_job("urgent", "PENDING");
    expect_job("first", "PENDING");
}

TEST_REPEATED(a_change_of_either_priority_can_preempt, 2)
{
    begin();
    add_nodes(1, "CPU=1");
    submit("holder", "CPU=1", .preemptible = true);
    submit("waiter", "CPU=1");
    change(_i ? new_priority("waiter", 1) : new_priority("holder", -1));
    pass(GRACE_MS + SLACK_MS);
    expect_job("waiter", "RUNNING");
    assert_contains(job("holder")->reason, "preempted by job waiter");
}

TEST(a_new_time_limit_counts_from_the_start_of_the_attempt)
{
    begin();
    add_nodes(1, "CPU=1");
    submit("train", "CPU=1", .time_limit_ms = MINUTE_MS);
    pass(MINUTE_MS / 2);
    change(new_limit("train", 2 * MINUTE_MS));
    pass(MINUTE_MS + MINUTE_MS / 2 - SECOND_MS);
    expect_job("train", "RUNNING");
    pass(SECOND_MS + SLACK_MS);
    expect_job("train", "FAILED 124");
    expect_refusal(call(new_limit("train", MINUTE_MS)), REFUSED, "has ended");
}

TEST(the_signal_the_deadline_and_the_next_attempt_follow_a_new_time_limit)
{
    begin();
    add_nodes(1, "CPU=1");
    submit("train", "CPU=1", .time_limit_ms = MINUTE_MS, .warning_ms = 10 * SECOND_MS,
           .requeue = true);
    int64_t began_s = world.now.wall_ms / SECOND_MS;
    ck_assert_int_eq(job("train")->deadline.value, began_s + 60);
    change(new_limit("train", 2 * MINUTE_MS));
    ck_assert_int_eq(job("train")->deadline.value, began_s + 120);
    pass(109 * SECOND_MS);
    ck_assert_int_eq(rank("train", 0)->signals, 0);
    pass(2 * SECOND_MS);
    ck_assert_int_eq(rank("train", 0)->signals, 1);
    pass(9 * SECOND_MS + SLACK_MS);
    ck_assert_uint_eq(rank("train", 0)->attempt, 1);
    ck_assert_str_eq(variable(rank("train", 0), "GANGWAY_DEADLINE"),
                     text("%lld", (long long)began_s + 240));

    /* The ranks have their ten seconds, though the limit has passed. */
    pass(30 * SECOND_MS);
    change(new_limit("train", 20 * SECOND_MS));
    ck_assert_int_eq(rank("train", 0)->signals, 1);
    ck_assert_int_eq(job("train")->deadline.value, world.now.wall_ms / SECOND_MS + 10);
    cancel_job("train");
    ck_assert(!job("train")->deadline.set);
}

TEST(a_late_repeat_does_not_undo_a_later_update)
{
    begin();
    submit("train", "CPU=1");
    struct ticket first = ask_and_lose_the_result(new_priority("train", 1));
    change(new_priority("train", 2));
    expect_refusal(repeat(first), STALE, "too old");
    ck_assert_int_eq(job("train")->priority, 2);
}

TEST(a_repeated_rerun_makes_one_job)
{
    begin();
    submit("train", "CPU=1", .priority = 3);
    cancel_job("train");
    struct operation rerun = rerun_of("train");
    expect_ok(repeat(ask_and_lose_the_result(rerun)));
    struct job_view_list live = fetch((struct operation){.kind = OPERATION_JOB_LIST})->jobs.items;
    ck_assert_uint_eq(live.count, 1);
    ck_assert(id_equal(live.items[0].id, rerun.job_rerun.id));
    ck_assert_int_eq(live.items[0].priority, 3);
    expect_refusal(call(rerun_of("train")), REFUSED, "is taken");
}
