/* Preemption, and damaged groups that yield to each other. */
#include "tests/unit/coordinator/fixture.h"

static void begin_on(const char *resources)
{
    begin();
    add_node("n1", resources);
}

TEST(the_fewest_groups_are_evicted)
{
    begin_on("CPU=8");
    create("large", "CPU=4", .preemptible = true);
    for (int i = 0; i < 4; i++)
        create(text("small%d", i), "CPU=1", .preemptible = true);
    create("urgent", "CPU=4", .priority = 1);
    expect_state("urgent", "CREATED");
    expect_group("large", "RESCHEDULING -");
    assert_contains(group("large")->reason, "preempted by group urgent (priority 1)");
    ck_assert_int_eq(status()->groups.items[GROUP_CREATED].count, 5);
}

TEST(the_node_with_the_fewest_victims_is_chosen)
{
    begin();
    add_nodes(2, "CPU=4");
    create("a", "CPU=2", .preemptible = true);
    create("b", "CPU=2", .preemptible = true);
    for (int i = 0; i < 3; i++)
        create(text("small%d", i), "CPU=1", .preemptible = true);
    create("urgent", "CPU=4", .priority = 1);
    expect_group("urgent", "CREATED n1");
    for (int i = 0; i < 3; i++)
        expect_group(text("small%d", i), "CREATED n2");
}

TEST(the_lowest_priority_goes_first)
{
    begin_on("CPU=4");
    create("low", "CPU=1", .priority = -2, .preemptible = true);
    create("lower", "CPU=1", .priority = -3, .preemptible = true);
    create("middling", "CPU=2", .priority = -1, .preemptible = true);
    create("urgent", "CPU=2");
    expect_state("urgent", "CREATED");
    expect_state("middling", "CREATED");
    expect_state("low", "RESCHEDULING");
    expect_state("lower", "RESCHEDULING");
}

TEST(nobody_is_evicted_until_that_would_help)
{
    begin_on("CPU=4");
    create("fixed", "CPU=2");
    submit("spot", "CPU=2", .preemptible = true);
    create("urgent", "CPU=3", .priority = 1);
    pass(MINUTE_MS);
    ck_assert(!rank("spot", 0)->signalled_us);

    remove_group("fixed");
    expect_state("urgent", "CREATED");
    expect_job("spot", "PENDING");
}

TEST(an_equal_priority_evicts_nobody)
{
    begin_on("CPU=1");
    create("spot", "CPU=1", .priority = 3, .preemptible = true);
    create("peer", "CPU=1", .priority = 3);
    expect_state("spot", "CREATED");
    expect_state("peer", "PENDING");
}

TEST(nobody_is_evicted_for_room_that_is_being_released_anyway)
{
    begin_on("CPU=2");
    machine("n1")->stubborn = true;
    create("spot", "CPU=1", .preemptible = true);
    submit("leaving", "CPU=1");
    remove_group("leaving");
    create("urgent", "CPU=1", .priority = 1);
    pass(GRACE_MS);
    expect_state("urgent", "CREATED");
    ck_assert_uint_eq(group("spot")->stats.scheduling_attempt, 1);
    expect_state("spot", "CREATED");
}

/* The second time, the coordinator restarts in the grace time. */
TEST_REPEATED(victims_get_their_grace_while_the_room_is_held_for_the_urgent_group, 2)
{
    begin_on("CPU=4");
    machine("n1")->stubborn = true;
    submit("spot", "CPU=2", .preemptible = true);
    create("urgent", "CPU=4", .priority = 1);
    ck_assert(rank("spot", 0)->signalled_us);
    assert_contains(group("urgent")->reason, "is being vacated");
    if (_i)
        restart_head();
    create("opportunist", "CPU=1");
    pass(GRACE_MS - 1);
    expect_state("opportunist", "PENDING");
    expect_group("spot", "RESCHEDULING -");
    expect_state("urgent", "PENDING");

    pass(1);
    expect_state("urgent", "CREATED");
    expect_books_agree();
}

TEST(a_victim_returns_to_its_old_place_and_its_job_runs_again)
{
    begin_on("CPU=1");
    create("first", "CPU=1");
    submit("spot", "CPU=1", .preemptible = true);
    create("later", "CPU=1");
    remove_group("first");
    create("urgent", "CPU=1", .priority = 1);
    ck_assert_int_eq(explain("spot")->queue_position.value, 1);

    remove_group("urgent");
    expect_job("spot", "RUNNING");
    ck_assert_str_eq(variable(rank("spot", 0), "GANGWAY_ATTEMPT"), "1");
    ck_assert_uint_eq(job("spot")->restarts, 0);
    assert_contains(job("spot")->attempts.items[0].outcome, "preempted");
}

TEST(a_victim_does_not_overtake_a_group_that_was_ahead_of_it)
{
    begin_on("CPU=2");
    create("first", "CPU=1");
    create("earlier", "CPU=2");
    create("spot", "CPU=1", .preemptible = true);
    create("urgent", "CPU=1", .priority = 1);
    ck_assert_int_eq(explain("earlier")->queue_position.value, 1);
    ck_assert_int_eq(explain("spot")->queue_position.value, 2);
}

TEST(a_victim_runs_again_only_when_every_old_rank_is_reported_gone)
{
    begin();
    add_node("n1", "CPU=1,x=1");
    add_node("n2", "CPU=1")->stubborn = true;
    submit("spot", "CPU=1", .ranks = 2, .preemptible = true);
    add_node("n3", "CPU=2");
    create("urgent", "CPU=1,x=1", .priority = 1);
    expect_state("urgent", "CREATED");
    expect_group("spot", "CREATED n3 n3");
    pass(GRACE_MS - 1);
    ck_assert_int_eq(started("spot"), 2);
    pass(1);
    ck_assert_int_eq(started("spot"), 4);
}

TEST(two_urgent_groups_evict_side_by_side_and_no_more_than_they_need)
{
    begin_on("CPU=3");
    machine("n1")->stubborn = true;
    for (int i = 0; i < 3; i++)
        submit(text("spot%d", i), "CPU=1", .preemptible = true);
    create("urgent1", "CPU=1", .priority = 1);
    create("urgent2", "CPU=1", .priority = 1);
    pass(GRACE_MS);
    expect_state("urgent1", "CREATED");
    expect_state("urgent2", "CREATED");
    ck_assert(!rank("spot0", 0)->signalled_us);
}

TEST(a_victim_gets_its_room_back_if_the_urgent_group_is_removed)
{
    begin_on("CPU=1");
    machine("n1")->stubborn = true;
    submit("spot", "CPU=1", .preemptible = true);
    create("urgent", "CPU=1", .priority = 1);
    remove_group("urgent");
    pass(GRACE_MS);
    expect_job("spot", "RUNNING");
    ck_assert_int_eq(started("spot"), 2);
}

/* Four nodes, of which each group loses one; so each holds what the other needs. */
static void damage_two_groups(enum on_loss on_loss, bool later_is_busy)
{
    begin();
    add_nodes(4, "CPU=1");
    create("earlier", "2:CPU=1", .on_loss = on_loss);
    create("later", "2:CPU=1", .on_loss = on_loss);
    if (later_is_busy)
        submit("work", NULL, .group = "later", .indices = "0");
    machine_crash(machine("n4"));
    machine_crash(machine("n2"));
    settle();
}

TEST(the_later_of_two_damaged_groups_yields)
{
    damage_two_groups(ON_LOSS_YIELD, false);
    expect_group("earlier", "CREATED n1 n3");
    expect_group("later", "RESCHEDULING - -");
    assert_contains(group("later")->reason, "yielded its bundles to group earlier");

    create("new", "2:CPU=1");
    remove_group("earlier");
    expect_state("later", "CREATED");
}

TEST(groups_that_keep_say_what_they_lack_and_who_has_it)
{
    damage_two_groups(ON_LOSS_KEEP, false);
    expect_group("earlier", "RESCHEDULING n1 -");
    expect_group("later", "RESCHEDULING n3 -");
    assert_contains(group("earlier")->reason, "bundle 1 needs");
    assert_contains(group("earlier")->reason, "held by group later (CPU=1)");
    assert_contains(group("later")->reason, "held by group earlier (CPU=1)");
}

TEST(a_group_yields_only_once_it_runs_nothing)
{
    damage_two_groups(ON_LOSS_YIELD, true);
    expect_group("later", "RESCHEDULING n3 -");
    process_exit(rank("work", 0), 0, NULL);
    settle();
    expect_group("earlier", "CREATED n1 n3");
}

TEST(nothing_is_yielded_that_would_not_make_the_earlier_group_whole)
{
    begin();
    add_nodes(5, "CPU=1");
    create("earlier", "3:CPU=1", .on_loss = ON_LOSS_YIELD);
    create("later", "2:CPU=1", .on_loss = ON_LOSS_YIELD);
    machine_crash(machine("n2"));
    machine_crash(machine("n3"));
    machine_crash(machine("n5"));
    settle();
    expect_group("earlier", "RESCHEDULING n1 - -");
    expect_group("later", "RESCHEDULING n4 -");
}

/* With a quick disk and a slow one. */
TEST_REPEATED(a_job_that_has_preempted_waits_past_its_timeout_for_that_room, 2)
{
    begin();
    add_node("n1", "CPU=1")->stubborn = true;
    submit("low", "CPU=1", .preemptible = true);
    submit("urgent", "CPU=1", .priority = 5, .timeout_ms = 1);
    pass(SECOND_MS);
    expect_job("urgent", "PENDING");
    world.sync_ms = _i * SECOND_MS;
    pass(MINUTE_MS);
    expect_job("urgent", "RUNNING");
}
