/* When a node is SUSPECT, when it is DEAD, and when the coordinator doubts itself instead. */
#include "tests/unit/coordinator/fixture.h"

/* A job with a rank on n1 and one on n2. */
static void begin_with_job(int nodes)
{
    begin();
    add_nodes(nodes, "CPU=1");
    submit("train", "CPU=1", .ranks = 2);
    expect_group("train", "CREATED n1 n2");
}

static void expect_job_undisturbed(void)
{
    expect_job("train", "RUNNING");
    expect_group("train", "CREATED n1 n2");
    ck_assert_int_eq(started("train"), 2);
    ck_assert_int_eq(running("train"), 2);
}

static void set_cables(int first, int last, enum cable cable)
{
    for (int i = first; i <= last; i++)
        machine(text("n%d", i))->cable = cable;
}

TEST(two_seconds_of_silence_make_a_node_suspect_and_stop_nothing)
{
    begin_with_job(3);
    machine("n1")->frozen = true;
    pass(2 * SECOND_MS - SLACK_MS);
    expect_node("n1", "ALIVE");
    pass(2 * SLACK_MS);
    expect_node("n1", "SUSPECT");
    assert_contains(node("n1")->reason, "silent");
    expect_job_undisturbed();

    machine("n1")->frozen = false;
    settle();
    expect_node("n1", "ALIVE");
}

TEST(a_large_cluster_beats_more_slowly_but_not_too_slowly_for_a_fence)
{
    begin();
    add_nodes(600, "CPU=1");
    pass(2 * SECOND_MS);
    machine("n600")->frozen = true;
    submit("train", "CPU=1", .max_restarts = 1, .fence_after_ms = 2 * SECOND_MS);
    pass(3 * SECOND_MS);
    expect_node("n600", "ALIVE");
    pass(3 * SECOND_MS);
    expect_node("n600", "SUSPECT");
    ck_assert_int_eq(started("train"), 1);
    ck_assert_int_eq(running("train"), 1);
}

TEST(a_closed_connection_makes_a_node_suspect_at_once_and_it_gets_no_new_group)
{
    begin();
    add_nodes(2, "CPU=1");
    machine("n1")->frozen = true;
    machine_reset_connection(machine("n1"));
    expect_node("n1", "SUSPECT");
    create("train", "CPU=1");
    expect_group("train", "CREATED n2");
}

TEST(silence_for_the_node_timeout_is_death)
{
    begin();
    add_nodes(3, "CPU=1");
    create("train", "2:CPU=1");
    machine_power_off(machine("n1"));
    pass(NODE_TIMEOUT_MS - SLACK_MS);
    expect_group("train", "CREATED n1 n2");
    pass(2 * SLACK_MS);
    expect_node("n1", "DEAD");
    expect_group("train", "CREATED n3 n2");
}

TEST(a_short_timeout_does_not_end_while_a_deposed_leader_may_keep_the_node)
{
    begin_with((struct coordinator_options){
        .node_timeout_ms = 2 * SECOND_MS, .overlap_us = SECOND_US, .holding_on_us = 3 * SECOND_US});
    add_nodes(3, "CPU=1");
    restart_head();
    pass(SECOND_MS / 2);
    machine_power_off(machine("n1"));
    pass(4 * SECOND_MS);
    expect_node("n1", "SUSPECT");
    pass(SECOND_MS);
    expect_node("n1", "DEAD");
}

TEST(a_goodbye_is_death_at_once)
{
    begin_with_job(3);
    create("other", "CPU=1");
    agent_leave(machine("n1")->agent, "it was stopped", false);
    pass(SECOND_MS);
    ck_assert_ptr_null(machine("n1")->agent);
    expect_node("n1", "DEAD");
    ck_assert_str_eq(node("n1")->reason, "it was stopped");
    expect_job("train", "FAILED 125");

    machine_crash(machine("n3"));
    settle();
    expect_group("other", "CREATED n2");
}

TEST(a_successor_is_its_predecessors_death_at_once)
{
    begin();
    struct machine *n1 = add_node("n1", "CPU=1");
    create("train", "CPU=1");
    struct id before = node("n1")->id;
    machine_power_off(n1);
    machine_boot(n1);
    settle();
    expect_node(id_text(before).text, "DEAD");
    expect_node("n1", "ALIVE");
    ck_assert_int_eq(status()->nodes.items[NODE_DEAD].count, 0);
    ck_assert(id_equal(group("train")->bundles.items[0].node_id, node("n1")->id));
    expect_books_agree();
}

TEST(node_remove_is_death_at_once_and_its_agent_stops_everything)
{
    begin_with_job(2);
    remove_node("n1");
    expect_node("n1", "DEAD");
    expect_job("train", "FAILED 125");
    ck_assert_int_eq(running("train"), 0);
    ck_assert_ptr_null(machine("n1")->agent);
}

TEST(a_node_that_was_declared_dead_stops_what_it_ran_and_joins_under_a_new_id)
{
    begin_with_job(3);
    struct id before = node("n1")->id;
    machine("n1")->cable = CABLE_DROPS;
    pass(NODE_TIMEOUT_MS + SLACK_MS);
    expect_job("train", "FAILED 125");
    ck_assert_int_eq(running("train"), 1);

    machine("n1")->cable = CABLE_WORKS;
    pass(2 * SECOND_MS);
    ck_assert_int_eq(running("train"), 0);
    expect_node("n1", "ALIVE");
    ck_assert(!id_equal(node("n1")->id, before));
    expect_books_agree();
}

TEST(a_second_machine_that_claims_a_live_name_is_refused)
{
    begin_with_job(2);
    struct machine *twin = add_node("n1", "CPU=8");
    ck_assert_ptr_null(twin->agent);
    assert_contains(twin->failure.message, "the node name 'n1' is taken");

    machine("n1")->frozen = true;
    pass(5 * SECOND_MS);
    machine_boot(twin);
    settle();
    ck_assert_ptr_null(twin->agent);
    expect_job_undisturbed();
}

TEST(a_coordinator_that_is_paused_for_twenty_timeouts_stops_nothing)
{
    begin_with_job(3);
    submit("attached", "CPU=1", .owner = client_new());
    world.paused = true;
    pass(20 * NODE_TIMEOUT_MS);
    world.paused = false;
    pass(OWNER_TIMEOUT_MS + MINUTE_MS);
    expect_job_undisturbed();
    expect_job("attached", "RUNNING");
}

TEST(a_coordinator_that_is_cut_off_for_twenty_timeouts_stops_nothing)
{
    begin();
    add_nodes(2, "CPU=1");
    add_head_node("head", "x=1");
    struct client *owner = client_new();
    submit("train", "CPU=1", .ranks = 2, .owner = owner);
    set_cables(1, 2, CABLE_DROPS);
    owner->silent = true;
    pass(20 * NODE_TIMEOUT_MS);
    expect_node("n1", "SUSPECT");
    assert_contains(first_warning(), "no other node is heard");

    set_cables(1, 2, CABLE_WORKS);
    pass(10 * SECOND_MS);
    owner->silent = false;
    pass(OWNER_TIMEOUT_MS);
    expect_job_undisturbed();
    ck_assert_str_eq(first_warning(), "");
}

TEST(a_pulled_cable_or_a_reset_connection_stops_nothing)
{
    begin_with_job(3);
    machine("n1")->cable = CABLE_DROPS;
    pass(8 * SECOND_MS);
    machine("n1")->cable = CABLE_WORKS;
    machine_reset_connection(machine("n2"));
    pass(2 * NODE_TIMEOUT_MS);
    expect_job_undisturbed();
    expect_books_agree();
}

TEST_REPEATED(timers_start_afresh_after_a_pause_or_a_restart, 2)
{
    begin_with_job(3);
    machine_power_off(machine("n3"));
    pass(NODE_TIMEOUT_MS - 5 * SECOND_MS);
    world.paused = true;
    pass(MINUTE_MS);
    world.paused = false;
    if (_i)
        restart_head();
    pass(NODE_TIMEOUT_MS - SLACK_MS);
    expect_node("n3", "SUSPECT");
    pass(2 * SLACK_MS);
    expect_node("n3", "DEAD");
}

TEST(no_verdict_falls_while_known_nodes_are_still_coming_back)
{
    begin();
    add_nodes(7, "CPU=1");
    set_cables(5, 7, CABLE_DROPS);
    restart_head();
    for (int i = 5; i <= 7; i++) {
        pass(NODE_TIMEOUT_MS - 5 * SECOND_MS);
        expect_node("n7", "SUSPECT");
        set_cables(i, i, CABLE_WORKS);
    }
    settle();
    ck_assert_int_eq(status()->nodes.items[NODE_ALIVE].count, 7);
    ck_assert_int_eq(status()->nodes.items[NODE_DEAD].count, 0);
}

TEST(with_most_nodes_silent_the_timeout_is_ten_times_as_long)
{
    begin_with_job(3);
    set_cables(1, 2, CABLE_DROPS);
    pass(10 * NODE_TIMEOUT_MS - SLACK_MS);
    expect_job_undisturbed();
    assert_contains(first_warning(), "the node timeout is 5m");
    pass(2 * SLACK_MS);
    expect_node("n1", "DEAD");
    expect_node("n2", "DEAD");
}

/* One node of one, one of two, and two of four. */
TEST_REPEATED(one_silent_node_or_just_half_of_them_raise_no_doubt, 3)
{
    begin();
    add_head_node("head", "CPU=1");
    add_nodes(1 << _i, "CPU=1");
    set_cables(1, _i == 2 ? 2 : 1, CABLE_DROPS);
    pass(NODE_TIMEOUT_MS - SLACK_MS);
    ck_assert_str_eq(first_warning(), "");
    pass(2 * SLACK_MS);
    expect_node("n1", "DEAD");
}

TEST(the_first_node_back_from_a_partition_does_not_condemn_the_others)
{
    begin_with_job(3);
    set_cables(1, 3, CABLE_DROPS);
    pass(20 * NODE_TIMEOUT_MS);
    set_cables(3, 3, CABLE_WORKS);
    pass(2 * NODE_TIMEOUT_MS);
    set_cables(2, 2, CABLE_WORKS);
    pass(NODE_TIMEOUT_MS - 5 * SECOND_MS);
    set_cables(1, 1, CABLE_WORKS);
    pass(NODE_TIMEOUT_MS);
    expect_job_undisturbed();
}

TEST(a_node_of_another_version_stays_suspect_and_its_ranks_run_on)
{
    begin_with_job(3);
    fixture.outdated = machine("n1");
    restart_head();
    pass(20 * NODE_TIMEOUT_MS);
    expect_node("n1", "SUSPECT");
    assert_contains(node("n1")->reason, "upgrade Gangway on that node");
    expect_job_undisturbed();

    machine_reset_connection(machine("n1"));
    machine_power_off(machine("n1"));
    pass(NODE_TIMEOUT_MS + SLACK_MS);
    expect_node("n1", "DEAD");
}

TEST(a_new_node_of_another_version_is_told_which_side_to_upgrade)
{
    begin();
    fixture.outdated = machine_new("n1", "CPU=1", "");
    machine_boot(fixture.outdated);
    settle();
    ck_assert_int_eq(fixture.outdated->failure.code, ERROR_VERSION);
    assert_contains(fixture.outdated->failure.message, "upgrade Gangway on this machine");
    expect_refusal(call((struct operation){OPERATION_NODE_SHOW, .node_show = {"n1"}}), NOT_FOUND,
                   "no node 'n1'");
}

TEST(a_node_gets_no_work_until_it_has_said_what_it_holds)
{
    begin();
    add_node("n1", "CPU=1");
    create("old", "CPU=1");
    machine("n1")->frozen = true;
    machine_reset_connection(machine("n1"));
    remove_group("old");
    create("new", "CPU=1");

    machine("n1")->frozen = false;
    settle();
    expect_group("new", "CREATED n1");
    ck_assert_uint_eq(group("new")->stats.scheduling_attempt, 1);
    expect_books_agree();
}

TEST(a_shutdown_needs_force_while_ranks_run_and_ends_when_the_agents_have_left)
{
    begin_with_job(2);
    machine("n2")->stubborn = true;
    expect_refusal(call((struct operation){OPERATION_SHUT_DOWN, .shut_down = {false}}), REFUSED,
                   "train (2 ranks)");
    change((struct operation){OPERATION_SHUT_DOWN, .shut_down = {true}});
    pass(GRACE_MS - 1);
    ck_assert(!coordinator_finished(world.core));
    pass(1);
    ck_assert_int_eq(running("train"), 0);
    ck_assert_str_eq(job("train")->reason, "the cluster was stopped");
    pass(SECOND_MS);
    ck_assert(coordinator_finished(world.core));
}
