/* A disk that takes seconds to sync delays acknowledgements, and nothing that proves life. */
#include "tests/unit/coordinator/fixture.h"

enum {
    SYNC_MS = 5 * SECOND_MS,
};

TEST(an_acknowledgement_waits_for_its_own_batch_and_no_later_one)
{
    begin();
    world.sync_ms = SYNC_MS;
    struct ticket first = ask(creation("first", "CPU=1"));
    pass(SECOND_MS);
    struct ticket second = ask(creation("second", "CPU=1"));
    pass(SYNC_MS - SECOND_MS - 1);
    ck_assert_ptr_null(result_of(first));
    pass(1);
    expect_ok(result_of(first));
    pass(SYNC_MS - 1);
    ck_assert_ptr_null(result_of(second));
    pass(1);
    expect_ok(result_of(second));
}

TEST_REPEATED(among_several_heads_a_refusal_waits_for_a_write_that_shows_who_leads, 2)
{
    begin();
    world.options.overlap_us = _i * SECOND_US;
    restart_head();
    create("taken", "CPU=1");
    pass(2 * SECOND_MS);
    world.sync_ms = SYNC_MS;
    struct ticket refused = ask(creation("taken", "CPU=1"));
    pass(SYNC_MS - 1);
    ck_assert_int_eq(result_of(refused) == NULL, _i);
    pass(1);
    expect_refusal(result_of(refused), REFUSED, "taken");
}

TEST(a_busy_slow_disk_fences_no_job_and_suspects_no_node)
{
    begin();
    add_nodes(2, "CPU=1");
    submit("train", "CPU=1", .ranks = 2, .max_restarts = 1, .fence_after_ms = 3 * SECOND_MS);
    world.watching = true;
    world.sync_ms = SYNC_MS;
    for (int i = 0; i < 60; i++) {
        ask(creation(text("waiter%d", i), "CPU=1"));
        pass(SECOND_MS);
    }
    world.sync_ms = 0;
    pass(SYNC_MS);
    ck_assert_int_eq(running("train"), 2);
    ck_assert_int_eq(started("train"), 2);
    ck_assert_uint_ge(world.events.count, 60);
    EACH (event, world.events)
        ck_assert((*event)->kind != EVENT_NODE);
}

TEST(a_change_behind_a_batch_that_fails_is_not_acknowledged_either)
{
    begin();
    world.sync_ms = SYNC_MS;
    world.disk.full = true;
    struct ticket first = ask(creation("first", "CPU=1"));
    pass(SECOND_MS);
    struct ticket second = ask(creation("second", "CPU=1"));
    pass(SYNC_MS);
    ck_assert(!result_of(first) || result_of(first)->refusal.code == ERROR_UNDECIDED);
    ck_assert(!result_of(second) || result_of(second)->refusal.code == ERROR_UNDECIDED);
    world.disk.full = false;
    world.sync_ms = 0;
    pass(2 * SYNC_MS);
    restart_head();
    expect_state("first", "PENDING");
    expect_state("second", "PENDING");
}

TEST(a_known_node_rejoins_without_waiting_for_a_slow_disk)
{
    begin();
    struct machine *n1 = add_node("n1", "CPU=1");
    world.sync_ms = MINUTE_MS;
    ask(creation("waiter", "CPU=2"));
    machine_reset_connection(n1);
    pass(SYNC_MS);
    ck_assert(agent_status(n1->agent)->in_session);
}

TEST(a_new_node_whose_welcome_waits_for_the_disk_is_not_declared_dead)
{
    begin_with((struct coordinator_options){.node_timeout_ms = 2 * SECOND_MS});
    world.sync_ms = 2 * SYNC_MS;
    world.watching = true;
    add_node("n1", "CPU=1");
    world.sync_ms = 0;
    pass(4 * SYNC_MS);
    expect_node("n1", "ALIVE");
    EACH (event, world.events)
        ck_assert_str_ne((*event)->state, "DEAD");
}

TEST(an_answer_does_not_wait_for_the_filing_that_its_turn_begins)
{
    begin_with((struct coordinator_options){.remembered = 10});
    for (int i = 0; i < 4; i++) {
        create(text("old%d", i), "CPU=1");
        remove_group(text("old%d", i));
    }
    world.sync_ms = SYNC_MS;
    world.now.steady_us += SECOND_US;
    world.now.wall_ms += SECOND_MS;
    ck_assert_int_eq(status()->groups.items[GROUP_REMOVED].count, 4);
    ck_assert_ptr_nonnull(world.batch);
    ck_assert_ptr_nonnull(world.batch->filed);
}

/* So many jobs, each as soon as the last is stored. Then an earlier one ends, which is a change. */
static void end_a_job_after_submitting(int count)
{
    begin();
    add_nodes(1, "CPU=8");
    submit("earlier", "CPU=1");
    pass(SECOND_MS);
    world.sync_ms = 10;
    for (int i = 0; i < count; i++) {
        struct ticket ticket = ask(submission(text("job%d", i), "CPU=1"));
        while (!result_of(ticket))
            pass(1);
    }
    process_exit(rank("earlier", 0), 0, "");
    pass(1);
}

TEST_REPEATED(the_next_call_after_a_loop_of_submissions_waits_for_one_sync, 2)
{
    end_a_job_after_submitting(4);
    struct ticket next = ask(_i ? creation("next", "CPU=1") : submission("next", "CPU=1"));
    pass(10);
    expect_ok(result_of(next));
}

TEST(the_store_rests_for_2_ms_at_most)
{
    end_a_job_after_submitting(4);
    ck_assert_ptr_null(world.batch);
    pass(1);
    ck_assert_ptr_nonnull(world.batch);
}

TEST(the_store_does_not_rest_after_one_submission)
{
    end_a_job_after_submitting(1);
    ck_assert_ptr_nonnull(world.batch);
}
