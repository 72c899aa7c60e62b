/* When and where a job that has failed starts again. */
#include "tests/unit/coordinator/fixture.h"

static void fail_rank(uint32_t number)
{
    process_exit(rank("train", number), 9, "");
    settle();
}

/* "n1:0 n1:1": each rank's node and GPU. */
static const char *places(void)
{
    expect_job("train", "RUNNING");
    const char *all = "";
    for (uint32_t i = 0; i < job("train")->ranks.count; i++)
        all = text("%s%s%s:%s", all, i ? " " : "", variable(rank("train", i), "GANGWAY_NODE"),
                   variable(rank("train", i), "GANGWAY_DEVICES_GPU"));
    return all;
}
#define expect_places(expected) ck_assert_str_eq(places(), expected)

TEST(only_quick_failures_in_a_row_back_off)
{
    begin();
    add_node("n1", "CPU=1");
    submit("train", "CPU=1", .max_restarts = 9);
    for (int series = 0; series < 2; series++) {
        fail_rank(0);
        expect_job("train", "RUNNING");
        for (int restart = 0; restart < 3; restart++) {
            const char *port = variable(rank("train", 0), "MASTER_PORT");
            fail_rank(0);
            pass((SECOND_MS << restart) - 1);
            expect_job("train", "PENDING");
            pass(1);
            ck_assert_str_ne(variable(rank("train", 0), "MASTER_PORT"), port);
        }
        pass(10 * SECOND_MS);
        fail_rank(0);
        expect_job("train", series ? "FAILED 9" : "RUNNING");
    }
    ck_assert_uint_eq(job("train")->attempts.count, 10);
}

TEST(an_exit_code_that_makes_restarts_pointless_ends_the_job_and_blames_no_node)
{
    begin();
    add_nodes(2, "CPU=1");
    submit("train", "CPU=1", .max_restarts = 5, .no_restart_on = "2,10-12");
    fail_rank(0);
    restart_head();
    process_exit(rank("train", 0), 11, "");
    settle();
    expect_job("train", "FAILED 11");
    ck_assert_uint_eq(job("train")->restarts, 1);
    ck_assert_ptr_null(node("n2")->blame);
}

TEST(a_restart_leaves_the_node_that_failed_and_the_other_bundles_stay)
{
    begin();
    add_nodes(3, "GPU=2");
    submit("train", "GPU=1", .ranks = 4, .max_restarts = 1);
    expect_places("n1:0 n1:1 n2:0 n2:1");
    fail_rank(1);
    expect_places("n3:0 n3:1 n2:0 n2:1");
    pass(LINGER_MS);
    expect_free("n1", "GPU=2");
    expect_books_agree();
}

TEST(a_restart_tries_every_node_before_it_goes_back_to_one)
{
    begin();
    add_nodes(3, "GPU=1");
    submit("train", "GPU=1", .max_restarts = 3);
    const char *expected[] = {"n2:0", "n3:0", "n1:0"};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        fail_rank(0);
        pass(2 * SECOND_MS);
        expect_places(expected[i]);
    }
}

TEST(without_room_on_other_nodes_the_failed_rank_leaves_its_device)
{
    begin();
    add_node("n1", "GPU=4");
    add_node("n2", "GPU=1");
    submit("train", "GPU=1", .ranks = 2, .max_restarts = 2);
    fail_rank(0);
    expect_places("n1:2 n1:1");
    fail_rank(1);
    pass(SECOND_MS);
    expect_places("n1:2 n1:3");
    expect_books_agree();
}

TEST(a_share_of_a_device_is_taken_from_another)
{
    begin();
    add_node("n1", "GPU=2");
    submit("train", "GPU=0.25", .max_restarts = 1);
    fail_rank(0);
    expect_places("n1:1");
}

TEST(without_other_room_a_restart_stays_and_keeps_its_room_from_those_that_wait)
{
    begin();
    add_node("n1", "GPU=1");
    submit("train", "GPU=1", .max_restarts = 1);
    submit("next", "GPU=1", .priority = 1);
    fail_rank(0);
    expect_places("n1:0");
    expect_job("next", "PENDING");
}

TEST(a_restart_stays_if_the_other_node_refuses)
{
    begin();
    add_nodes(2, "GPU=1");
    submit("train", "GPU=1", .max_restarts = 1);
    fixture.refuser = machine("n2");
    fail_rank(0);
    pass(100);
    expect_places("n1:0");
}

TEST(a_job_that_fills_a_group_takes_the_bundle_along)
{
    begin();
    add_nodes(3, "GPU=1");
    create("pool", "2:GPU=1");
    submit("train", NULL, .group = "pool", .max_restarts = 1);
    fail_rank(1);
    expect_group("pool", "CREATED n1 n3");
    expect_places("n1:0 n3:0");
}

TEST(a_job_in_part_of_a_group_takes_another_bundle_and_then_another_device)
{
    begin();
    add_nodes(3, "GPU=2");
    create("pool", "2:GPU=2");
    submit("train", "GPU=1", .group = "pool", .max_restarts = 2);
    fail_rank(0);
    expect_places("n2:0");
    fail_rank(0);
    pass(SECOND_MS);
    expect_places("n1:1");
    expect_group("pool", "CREATED n1 n2");
}

TEST(a_rank_that_failed_for_the_loss_of_another_does_not_leave_its_node)
{
    begin();
    add_nodes(4, "GPU=1");
    machine("n2")->stubborn = true;
    submit("train", "GPU=1", .ranks = 2, .max_restarts = 1);
    fail_rank(0);
    machine_crash(machine("n2"));
    settle();
    expect_places("n1:0 n3:0");
}

TEST(a_departure_survives_a_crash_of_the_coordinator_at_any_step)
{
    for (int steps = 0, more = true; more; steps++) {
        begin();
        add_nodes(2, "GPU=1");
        submit("train", "GPU=1", .max_restarts = 1);
        process_exit(rank("train", 0), 9, "");
        more = take_steps(steps);
        restart_head();
        pass(SECOND_MS);
        expect_job("train", "RUNNING");
        ck_assert_int_eq(started("train"), 2);
        expect_books_agree();
    }
}
