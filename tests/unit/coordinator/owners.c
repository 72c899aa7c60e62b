/* Groups and jobs go with the client that made them, unless they are detached. */
#include "tests/unit/coordinator/fixture.h"

enum {
    RECONNECT_MS = 10 * SECOND_MS,
};

static struct client *begin_with_owner(void)
{
    begin();
    add_nodes(3, "CPU=4");
    struct client *owner = client_new();
    create("owned", "CPU=1", .owner = owner);
    submit("attached", "CPU=1", .owner = owner);
    ask_as(owner, creation("detached", "CPU=1"));
    settle();
    return owner;
}

static void kill_client(struct client *client)
{
    client->silent = true;
    client_close(client);
}

static void expect_all_kept(void)
{
    expect_state("owned", "CREATED");
    expect_job("attached", "RUNNING");
}

static void expect_only_the_detached_kept(const char *why)
{
    expect_state("owned", "REMOVED");
    assert_contains(group("owned")->reason, why);
    expect_job("attached", "CANCELLED 125");
    expect_state("attached", "REMOVED");
    expect_state("detached", "CREATED");
    expect_free("n1", "CPU=3");
}

TEST(what_a_client_owns_goes_at_its_goodbye)
{
    ask_as(begin_with_owner(), (struct operation){.kind = OPERATION_GOODBYE});
    settle();
    expect_only_the_detached_kept("its owner left");
}

TEST(what_a_client_owns_goes_ten_seconds_after_its_connection_closed)
{
    kill_client(begin_with_owner());
    pass(RECONNECT_MS - 1);
    expect_all_kept();
    pass(SLACK_MS);
    expect_only_the_detached_kept("closed its connection");
}

TEST(a_client_that_dials_again_in_time_keeps_what_it_owns)
{
    struct client *owner = begin_with_owner();
    kill_client(owner);
    pass(RECONNECT_MS - SECOND_MS);
    owner->silent = false;
    pass(2 * OWNER_TIMEOUT_MS);
    expect_all_kept();
}

TEST(what_a_silent_client_owns_goes_after_the_owner_timeout)
{
    begin_with_owner()->silent = true;
    pass(OWNER_TIMEOUT_MS - SLACK_MS);
    expect_all_kept();
    pass(2 * SLACK_MS);
    expect_only_the_detached_kept("was silent for 5m");
}

TEST(an_owner_that_dies_while_the_coordinator_is_down_has_the_full_timeout)
{
    struct client *owner = begin_with_owner();
    head_kill();
    kill_client(owner);
    pass(2 * OWNER_TIMEOUT_MS);
    start_head();
    pass(OWNER_TIMEOUT_MS - SLACK_MS);
    expect_all_kept();
    pass(2 * SLACK_MS);
    expect_only_the_detached_kept("was silent");
}

TEST(after_a_pause_even_an_owner_that_had_closed_has_the_full_timeout)
{
    kill_client(begin_with_owner());
    world.paused = true;
    pass(MINUTE_MS);
    world.paused = false;
    pass(OWNER_TIMEOUT_MS - SLACK_MS);
    expect_all_kept();
    pass(2 * SLACK_MS);
    expect_only_the_detached_kept("was silent");
}

TEST(after_a_short_pause_an_owner_that_had_closed_has_only_its_time_to_come_back)
{
    kill_client(begin_with_owner());
    pass(RECONNECT_MS / 2);
    world.paused = true;
    pass(2 * SECOND_MS);
    world.paused = false;
    pass(RECONNECT_MS - SLACK_MS);
    expect_all_kept();
    pass(2 * SLACK_MS);
    expect_only_the_detached_kept("closed its connection");
}

TEST_REPEATED(a_shutdown_waits_some_seconds_for_the_owner_of_a_job_that_it_ends, 2)
{
    struct client *owner = begin_with_owner();
    change((struct operation){OPERATION_SHUT_DOWN, .shut_down = {true}});
    pass(2 * SECOND_MS);
    ck_assert(!coordinator_finished(world.core));
    if (_i)
        kill_client(owner);
    pass(_i ? SECOND_MS : 4 * SECOND_MS);
    ck_assert(coordinator_finished(world.core));
}

/* With most nodes silent, and with all of them. */
TEST_REPEATED(verdicts_on_owners_wait_when_those_on_nodes_do, 2)
{
    kill_client(begin_with_owner());
    machine("n1")->frozen = _i;
    machine("n2")->frozen = machine("n3")->frozen = true;
    pass(_i ? 2 * OWNER_TIMEOUT_MS : 5 * NODE_TIMEOUT_MS);
    expect_all_kept();
}

TEST(a_job_that_is_detached_later_outlives_its_client_and_a_restart)
{
    struct client *owner = begin_with_owner();
    change((struct operation){OPERATION_JOB_DETACH, .job_detach = {job_id("attached")}});
    restart_head();
    kill_client(owner);
    pass(2 * OWNER_TIMEOUT_MS);
    expect_state("owned", "REMOVED");
    expect_job("attached", "RUNNING");
    ck_assert(job("attached")->detached && group("attached")->detached);
}

static struct client *begin_with_follower(void)
{
    begin();
    add_nodes(3, "CPU=4");
    struct client *owner = client_new();
    struct operation followed = submission("followed", "CPU=1", .owner = owner);
    followed.job_submit.outlives_silence = true;
    ask_as(owner, followed);
    create("owned", "CPU=1", .owner = owner);
    return owner;
}

/* With a restart of the coordinator in between, and without. */
TEST_REPEATED(a_followed_job_is_detached_while_its_client_is_silent_and_then_taken_up_again, 2)
{
    struct client *owner = begin_with_follower();
    owner->silent = true;
    pass(2 * OWNER_TIMEOUT_MS);
    if (_i)
        restart_head();
    expect_state("owned", "REMOVED");
    expect_job("followed", "RUNNING");
    ck_assert(job("followed")->detached);

    owner->silent = false;
    pass(2 * SECOND_MS);
    ck_assert(!job("followed")->detached);
    kill_client(owner);
    pass(RECONNECT_MS + SLACK_MS);
    expect_job("followed", "CANCELLED 125");
}

TEST(a_pause_of_the_coordinator_does_not_save_the_job_of_a_follower_that_was_killed)
{
    kill_client(begin_with_follower());
    world.paused = true;
    pass(MINUTE_MS);
    world.paused = false;
    pass(OWNER_TIMEOUT_MS + SLACK_MS);
    expect_job("followed", "CANCELLED 125");
}
