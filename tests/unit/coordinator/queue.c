/* Who is served first, and when a waiting group is looked at again. */
#include "tests/unit/coordinator/fixture.h"

static int64_t count_groups(enum group_state state)
{
    return status()->groups.items[state].count;
}

TEST(one_freed_slot_creates_exactly_one_of_a_thousand_at_once)
{
    begin();
    add_node("n1", "CPU=2");
    for (int i = 0; i < 1002; i++)
        create(text("g%d", i), "CPU=1");
    pass(SECOND_MS);
    uint64_t transactions = world.disk.transactions;
    pass(MINUTE_MS);
    ck_assert_uint_eq(world.disk.transactions, transactions);
    ck_assert_uint_eq(fixture.prepares.count, 2);

    remove_group("g0");
    expect_state("g2", "CREATED");
    ck_assert_uint_eq(fixture.prepares.count, 3);
    ck_assert_int_eq(count_groups(GROUP_PENDING), 999);
}

TEST(a_hundred_competing_clients_all_get_their_turn)
{
    enum {
        CLIENTS = 100
    };
    begin();
    add_node("n1", "CPU=12,GPU=1,x=1");
    fixture.stepping = true;
    for (int i = 0; i < CLIENTS; i++)
        create(text("g%d", i), "CPU=1,GPU=1,x=0.01", .strategy = STRATEGY_STRICT_PACK,
               .owner = client_new());
    fixture.stepping = false;
    settle();

    for (int i = 0; i < CLIENTS; i++) {
        const char *name = text("g%d", i);
        expect_state(name, "CREATED");
        for (int command = 0; command < 2; command++) {
            submit("command", NULL, .group = name);
            process_exit(rank("command", 0), 0, NULL);
            settle();
            expect_job("command", "SUCCEEDED 0");
        }
        if (i + 1 < CLIENTS)
            expect_scheduling(text("g%d", CLIENTS - 1), "NO_RESOURCES");
        remove_group(name);
    }
    pass(LINGER_MS);
    expect_free("n1", "CPU=12,GPU=1,x=1");
}

TEST_REPEATED(groups_are_served_in_the_order_they_came, 2)
{
    static const char *const SHAPES[] = {"CPU=4", "2:CPU=2", "CPU=3"};
    begin();
    add_node("n1", "CPU=4");
    for (int i = 0; i < 9; i++)
        create(text("g%d", i), SHAPES[_i ? i % 3 : 0]);
    for (int i = 0; i < 9; i++) {
        if (i == 4)
            restart_head();
        expect_state(text("g%d", i), "CREATED");
        remove_group(text("g%d", i));
    }
}

TEST(priority_goes_before_recovery_and_recovery_before_arrival)
{
    begin();
    add_nodes(2, "CPU=1");
    create("holder", "CPU=1");
    create("low", "CPU=1,x=1", .priority = -1);
    create("new", "CPU=1,x=1");
    create("damaged", "CPU=1");
    create("urgent", "CPU=1,x=1", .priority = 5);
    machine_crash(machine("n2"));
    expect_state("damaged", "RESCHEDULING");
    add_node("n3", "CPU=1,x=1");

    static const char *const ORDER[] = {"urgent", "damaged", "new", "low"};
    for (size_t i = 0; i < COUNT_OF(ORDER); i++) {
        expect_group(ORDER[i], "CREATED n3");
        for (size_t later = i + 1; later < COUNT_OF(ORDER); later++)
            ck_assert_int_eq(explain(ORDER[later])->queue_position.value, later - i);
        remove_group(ORDER[i]);
    }
}

TEST(an_infeasible_group_blocks_nobody)
{
    begin();
    add_node("n1", "CPU=4");
    create("huge", "CPU=8", .priority = 9);
    create("first", "CPU=2");
    create("second", "CPU=2");
    expect_scheduling("huge", "INFEASIBLE");
    expect_state("first", "CREATED");
    expect_state("second", "CREATED");
}

TEST(infeasible_is_judged_by_the_total_capacity_of_the_live_nodes)
{
    begin();
    add_nodes(2, "CPU=2");
    create("holder", "CPU=2");
    create("wide", "2:CPU=2");
    expect_scheduling("wide", "NO_RESOURCES");

    machine("n2")->frozen = true;
    pass(5 * SECOND_MS);
    expect_scheduling("wide", "NO_RESOURCES");
    pass(NODE_TIMEOUT_MS);
    expect_scheduling("wide", "INFEASIBLE");
    add_node("n3", "CPU=2");
    expect_scheduling("wide", "NO_RESOURCES");
}

TEST(a_wait_times_out_and_the_group_is_created_when_a_node_joins)
{
    begin();
    add_node("n1", "CPU=1");
    create("big", "CPU=2");
    struct ticket brief = wait_for("big", (struct wait_group){.timeout_ms = {true, SECOND_MS}});
    struct ticket patient = wait_for("big", (struct wait_group){0});
    pass(SECOND_MS - 1);
    ck_assert_ptr_null(result_of(brief));
    pass(1);
    expect_refusal(result_of(brief), TIMEOUT, "the largest has 1");
    expect_state("big", "PENDING");

    add_node("n2", "CPU=2");
    expect_ok(result_of(patient));
    expect_group("big", "CREATED n2");
}

TEST(a_creation_with_a_timeout_removes_the_group_and_other_waits_hear_of_it)
{
    begin();
    create("big", "CPU=2");
    struct ticket other = wait_for("big", (struct wait_group){0});
    struct ticket own = wait_for(
        "big", (struct wait_group){.timeout_ms = {true, SECOND_MS}, .remove_on_timeout = true});
    pass(SECOND_MS);
    expect_refusal(result_of(own), TIMEOUT, "no live nodes");
    expect_refusal(result_of(other), GONE, "was removed");
    expect_state("big", "REMOVED");
}

TEST_REPEATED(a_creation_without_time_takes_free_room_unless_its_node_stalls, 2)
{
    begin();
    struct machine *node = add_node("n1", "CPU=2");
    node->frozen = true;
    fixture.stepping = true;
    create("train", "2:CPU=1");
    struct ticket own =
        wait_for("train", (struct wait_group){.timeout_ms = {true, 0}, .remove_on_timeout = true});
    pass(2 * SECOND_MS);
    node->frozen = _i;
    pass(3 * SECOND_MS + SLACK_MS);
    ck_assert_int_eq(result_of(own)->refusal.code, _i ? ERROR_TIMEOUT : ERROR_NONE);
    expect_state("train", _i ? "REMOVED" : "CREATED");
}

TEST(a_repeated_wait_with_a_timeout_spares_a_group_that_was_created_meanwhile)
{
    begin();
    add_nodes(2, "CPU=1");
    create("train", "2:CPU=1");
    machine_crash(machine("n2"));
    struct ticket repeat = wait_for(
        "train", (struct wait_group){.timeout_ms = {true, SECOND_MS}, .remove_on_timeout = true});
    pass(SECOND_MS);
    expect_refusal(result_of(repeat), TIMEOUT, "node n2 died");
    expect_group("train", "RESCHEDULING n1 -");
}

TEST(a_waiting_group_is_placed_as_soon_as_a_suspect_node_is_heard)
{
    begin();
    add_node("n1", "CPU=1")->frozen = true;
    pass(5 * SECOND_MS);
    create("train", "CPU=1");
    expect_group("train", "PENDING -");
    machine("n1")->frozen = false;
    settle();
    expect_group("train", "CREATED n1");
}
