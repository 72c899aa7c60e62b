/* The two-phase commit: refusals, slow nodes, and deaths in the middle of it. */
#include "tests/unit/coordinator/fixture.h"

TEST(a_group_is_created_only_when_every_bundle_is_committed)
{
    begin();
    add_nodes(3, "CPU=1");
    fixture.stepping = true;
    create("train", "3:CPU=1");
    do {
        int held = 0;
        int committed = 0;
        EACH (each, world.machines) {
            struct bundle_report_list bundles = bundles_on(*each);
            held += (int)bundles.count;
            committed += bundles.count && bundles.items[0].status == BUNDLE_COMMITTED;
        }
        ck_assert(committed == 0 || held == 3);
        ck_assert(committed == 3 || group("train")->state != GROUP_CREATED);
    } while (world_step());
    expect_group("train", "CREATED n1 n2 n3");
    expect_scheduling("train", "FINISHED");
    expect_books_agree();
}

TEST(a_creation_waits_for_one_transaction)
{
    begin();
    add_nodes(2, "CPU=1");
    uint64_t before = world.disk.transactions;
    create("train", "2:CPU=1");
    expect_ok(result_of(wait_for("train", (struct wait_group){0})));
    ck_assert_uint_eq(world.disk.transactions, before + 1);
}

static int orders_with_commands;

static void count_orders(struct machine *machine, enum direction direction, struct buffer *message)
{
    (void)machine;
    struct envelope envelope;
    ck_assert(message_decode(buffer_bytes(message), &world.arena, &envelope, NULL));
    orders_with_commands += direction == TO_AGENT && envelope.body.kind == MESSAGE_ORDERS &&
                            envelope.body.orders.commands.count > 0;
}

TEST_REPEATED(one_bundle_takes_one_round_trip_and_more_take_two, 2)
{
    begin();
    add_node("n1", "CPU=2");
    world.intercept = count_orders;
    create("train", _i ? "2:CPU=1" : "CPU=1");
    expect_state("train", "CREATED");
    ck_assert_int_eq(orders_with_commands, 1 + _i);
    expect_books_agree();
}

TEST(a_release_goes_with_the_next_prepares_or_alone_after_a_moment)
{
    begin();
    add_node("n1", "CPU=4");
    create("first", "2:CPU=1");
    world.intercept = count_orders;
    remove_group("first");
    create("second", "2:CPU=1");
    ck_assert_int_eq(orders_with_commands, 2);
    expect_free("n1", "CPU=2");

    remove_group("second");
    pass(LINGER_MS);
    expect_free("n1", "CPU=4");
}

TEST(a_release_goes_at_once_when_a_group_needs_the_room)
{
    begin();
    add_node("n1", "CPU=1");
    create("first", "CPU=1");
    remove_group("first");
    create("second", "CPU=1");
    expect_state("second", "CREATED");
    create("third", "CPU=1");
    remove_group("second");
    expect_state("third", "CREATED");
}

TEST(a_lone_bundle_that_was_committed_after_its_abort_is_released)
{
    begin();
    add_nodes(2, "CPU=1");
    machine("n1")->frozen = true;
    create("train", "CPU=1");
    pass(2 * SECOND_MS + SLACK_MS);
    expect_group("train", "CREATED n2");

    machine("n1")->frozen = false;
    pass(SECOND_MS);
    ck_assert_uint_eq(bundles_on(machine("n1")).count, 0);
    expect_free("n1", "CPU=1");
    expect_books_agree();
}

TEST(refused_attempts_back_off_from_100_ms_to_a_second)
{
    static const int64_t DELAYS_MS[] = {100, 150, 225, 337, 505, 757, 1000, 1000};
    begin();
    fixture.refuser = add_node("n1", "CPU=1");
    create("unlucky", "CPU=1");
    ck_assert_uint_eq(group("unlucky")->stats.highest_retry_delay_ms, 100);
    for (int i = 0; i < 100; i++) {
        pass(50);
        const struct status_view *seen = status();
        ck_assert_uint_eq(seen->demands.count + seen->other_waiting, 1);
        ck_assert_uint_eq(seen->demands.items[0].count, 1);
    }

    ck_assert_uint_gt(fixture.prepares.count, COUNT_OF(DELAYS_MS));
    for (size_t i = 0; i < COUNT_OF(DELAYS_MS); i++) {
        int64_t gap_us = fixture.prepares.items[i + 1].at_us - fixture.prepares.items[i].at_us;
        ck_assert_int_ge(gap_us, DELAYS_MS[i] * 900);
        ck_assert_int_le(gap_us, DELAYS_MS[i] * 1000);
    }
    expect_scheduling("unlucky", "FAILED_TO_COMMIT_RESOURCES");
    assert_contains(group("unlucky")->reason, "node n1 refused");
    ck_assert_uint_eq(group("unlucky")->stats.highest_retry_delay_ms, 1000);
    ck_assert_uint_eq(group("unlucky")->stats.scheduling_attempt, fixture.prepares.count);

    fixture.refuser = NULL;
    pass(SECOND_MS);
    expect_group("unlucky", "CREATED n1");
    ck_assert_str_eq(group("unlucky")->reason, "");
}

TEST(others_pass_a_group_that_backs_off)
{
    begin();
    fixture.refuser = add_node("n1", "CPU=1");
    create("unlucky", "CPU=1");
    fixture.refuser = NULL;
    create("later", "CPU=1");
    expect_group("later", "CREATED n1");
    expect_group("unlucky", "PENDING -");
}

TEST(a_refused_group_is_tried_elsewhere)
{
    begin();
    add_nodes(2, "CPU=1");
    fixture.refuser = machine("n1");
    create("train", "CPU=1");
    expect_group("train", "PENDING -");
    pass(100);
    expect_group("train", "CREATED n2");
}

TEST(one_refusal_aborts_everywhere_and_the_room_is_kept_until_each_node_confirms)
{
    begin();
    add_nodes(2, "CPU=1");
    fixture.refuser = machine("n2");
    machine("n1")->cable = CABLE_HOLDS;
    create("train", "2:CPU=1");
    expect_free("n1", "CPU=0");
    expect_free("n2", "CPU=1");

    machine("n1")->cable = CABLE_WORKS;
    settle();
    expect_free("n1", "CPU=1");
    expect_books_agree();
}

TEST(an_attempt_is_aborted_when_a_node_turns_suspect_before_the_commit)
{
    begin();
    add_nodes(3, "CPU=1");
    machine("n2")->frozen = true;
    create("train", "2:CPU=1");
    expect_scheduling("train", "SCHEDULING_STARTED");
    assert_contains(group("train")->reason, "node n2");
    pass(2 * SECOND_MS + SLACK_MS);
    expect_group("train", "CREATED n1 n3");

    machine("n2")->frozen = false;
    pass(SECOND_MS);
    expect_free("n2", "CPU=1");
    expect_books_agree();
}

TEST_REPEATED(a_group_is_created_whichever_message_is_lost, 2)
{
    for (int steps = 0, more = true; more; steps++) {
        begin();
        add_nodes(2, "CPU=1");
        fixture.stepping = true;
        create("train", "2:CPU=1");
        more = take_steps(steps);
        world.machines.items[_i]->cable = CABLE_DROPS;
        settle();
        world.machines.items[_i]->cable = CABLE_WORKS;
        pass(3 * SECOND_MS);
        expect_state("train", "CREATED");
        expect_books_agree();
    }
}

TEST(a_group_that_is_removed_at_any_step_leaves_nothing)
{
    for (int steps = 0, more = true; more; steps++) {
        begin();
        add_nodes(2, "CPU=1");
        fixture.stepping = true;
        create("train", "2:CPU=1");
        more = take_steps(steps);
        remove_group("train");
        pass(LINGER_MS);
        expect_group("train", "REMOVED - -");
        expect_free("n1", "CPU=1");
        expect_free("n2", "CPU=1");
        expect_books_agree();
    }
}

static void expect_one_attempt_at_most(void)
{
    uint32_t attempt = 0;
    EACH (each, world.machines) {
        if (!(*each)->agent)
            continue;
        struct bundle_report_list bundles = bundles_on(*each);
        EACH (bundle, bundles) {
            if (bundle->status != BUNDLE_PREPARED)
                continue;
            ck_assert(!attempt || attempt == bundle->key.number);
            attempt = bundle->key.number;
        }
    }
}

static void expect_recovery_around(struct bundle_key survivor)
{
    do
        expect_one_attempt_at_most();
    while (world_step());
    pass(SECOND_MS);

    const struct group_view *view = group("train");
    ck_assert_int_eq(view->state, GROUP_CREATED);
    EACH (bundle, view->bundles) {
        expect_node(bundle->node, "ALIVE");
        ck_assert_uint_eq(bundles_on(machine(bundle->node)).count, 1);
    }
    ck_assert_mem_eq(&bundles_on(machine("n1")).items[0].key, &survivor, sizeof(survivor));
    expect_books_agree();
}

/* The second to die is the other holder, the node that takes over, or the spare one. */
TEST_REPEATED(a_second_death_at_any_step_of_a_recovery, 3)
{
    for (int steps = 0, more = true; more; steps++) {
        begin();
        add_nodes(5, "CPU=1");
        create("train", "3:CPU=1", .strategy = STRATEGY_STRICT_SPREAD);
        expect_group("train", "CREATED n1 n2 n3");
        struct bundle_key survivor = bundles_on(machine("n1")).items[0].key;

        machine_crash(machine("n2"));
        more = take_steps(steps);
        machine_crash(machine(text("n%d", 3 + _i)));
        expect_recovery_around(survivor);
    }
}

TEST(a_second_death_while_the_recovery_is_queued)
{
    begin();
    add_nodes(5, "CPU=1");
    create("train", "3:CPU=1", .strategy = STRATEGY_STRICT_SPREAD);
    create("filler", "2:CPU=1");
    struct bundle_key survivor = bundles_on(machine("n1")).items[0].key;
    machine_crash(machine("n2"));
    machine_crash(machine("n3"));
    expect_group("train", "RESCHEDULING n1 - -");
    ck_assert_uint_eq(explain("train")->queue_length, 1);

    fixture.stepping = true;
    remove_group("filler");
    expect_recovery_around(survivor);
}

TEST(a_death_starts_no_attempt_beside_one_that_is_slow)
{
    begin();
    add_nodes(5, "CPU=1");
    create("train", "3:CPU=1", .strategy = STRATEGY_STRICT_SPREAD);
    machine("n4")->frozen = true;
    machine_crash(machine("n2"));
    machine_crash(machine("n3"));
    pass(SECOND_MS);
    ck_assert_uint_eq(bundles_on(machine("n5")).count, 0);

    machine("n4")->frozen = false;
    settle();
    expect_group("train", "CREATED n1 n4 n5");
}

TEST(a_frozen_node_delays_only_the_groups_on_it)
{
    begin();
    add_node("a", "CPU=1,a=1");
    add_node("b", "CPU=1")->frozen = true;
    create("across", "2:CPU=1");
    remove_group("across");
    create("alone", "CPU=1,a=1");
    expect_group("alone", "CREATED a");

    machine("b")->frozen = false;
    settle();
    expect_free("b", "CPU=1");
    expect_books_agree();
}

TEST(a_release_reaches_a_node_that_was_cut_off)
{
    begin();
    struct machine *n1 = add_node("n1", "CPU=1");
    create("train", "CPU=1");
    n1->cable = CABLE_DROPS;
    remove_group("train");
    pass(NODE_TIMEOUT_MS / 2);
    expect_free("n1", "CPU=0");

    n1->cable = CABLE_WORKS;
    pass(2 * SECOND_MS);
    expect_node("n1", "ALIVE");
    expect_free("n1", "CPU=1");
    expect_books_agree();
}

TEST(room_that_a_late_node_has_not_confirmed_is_not_given_twice)
{
    begin();
    add_nodes(2, "GPU=8");
    machine("n1")->cable = CABLE_HOLDS;
    create("first", "GPU=8");
    create("second", "GPU=8");
    expect_group("second", "CREATED n2");

    pass(SECOND_MS);
    machine("n1")->cable = CABLE_WORKS;
    settle();
    expect_group("first", "CREATED n1");
    ck_assert_uint_eq(fixture.prepares.count, 2);
}

TEST(a_group_stays_in_one_rack_until_all_of_it_is_lost)
{
    begin();
    add_node("bare", "GPU=8");
    add_labelled_node("a1", "GPU=4", "rack=r1");
    add_labelled_node("b1", "GPU=4", "rack=r2");
    add_labelled_node("b2", "GPU=4", "rack=r2");
    create("train", "2:GPU=4", .same = "rack");
    expect_group("train", "CREATED b1 b2");

    machine_crash(machine("b1"));
    settle();
    expect_group("train", "RESCHEDULING - b2");
    add_labelled_node("b3", "GPU=4", "rack=r2");
    expect_group("train", "CREATED b3 b2");

    add_labelled_node("a2", "GPU=4", "rack=r1");
    machine_crash(machine("b2"));
    machine_crash(machine("b3"));
    settle();
    expect_group("train", "CREATED a1 a2");
}
