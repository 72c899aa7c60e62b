/* A job's life: failures, restarts, fences, limits, and what its ranks are told. */
#include "tests/unit/coordinator/fixture.h"

enum {
    FENCE_MS = 2 * MINUTE_MS,
};

static void finish(uint32_t number, uint32_t exit_code)
{
    process_exit(rank("train", number), exit_code, "the last lines");
    settle();
}

TEST(a_job_succeeds_when_its_last_rank_has_and_its_group_goes_with_it)
{
    begin();
    add_nodes(2, "CPU=1");
    submit("train", "CPU=1", .ranks = 2);
    struct ticket waiting =
        ask((struct operation){OPERATION_JOB_WAIT, .job_wait.id = job_id("train")});
    finish(1, 0);
    expect_job("train", "RUNNING");
    ck_assert_ptr_null(result_of(waiting));
    finish(0, 0);
    ck_assert_int_eq(result_of(waiting)->payload->job.state, JOB_SUCCEEDED);
    expect_state("train", "REMOVED");
    expect_free("n1", "CPU=1");
    expect_books_agree();
}

TEST(the_first_failure_stops_the_rest_and_is_the_one_reported)
{
    begin();
    add_nodes(3, "CPU=1");
    machine("n1")->stubborn = machine("n3")->stubborn = true;
    submit("train", "CPU=1", .ranks = 3);
    finish(1, 7);
    ck_assert(rank("train", 0)->signalled_us && rank("train", 2)->signalled_us);
    finish(0, 1);
    expect_job("train", "RUNNING");
    assert_contains(job("train")->reason, "1 rank is still being stopped");

    pass(GRACE_MS);
    expect_job("train", "FAILED 7");
    const struct rank_failure *failure = job("train")->failure;
    ck_assert_uint_eq(failure->rank, 1);
    ck_assert_str_eq(failure->node, "n2");
    ck_assert_str_eq(failure->stderr_tail, "the last lines");
    ck_assert_int_eq(job("train")->ranks.items[2].state, RANK_STOPPED);
}

TEST(a_dead_node_is_blamed_rather_than_the_rank_that_noticed_first)
{
    begin();
    add_nodes(3, "CPU=1");
    submit("train", "CPU=1", .ranks = 2);
    machine_power_off(machine("n2"));
    pass(5 * SECOND_MS);
    finish(0, 1);
    pass(NODE_TIMEOUT_MS);
    expect_job("train", "FAILED 125");
    assert_contains(job("train")->reason, "node n2 died");
}

TEST(a_job_without_restarts_is_not_started_again_after_a_death)
{
    begin();
    add_nodes(3, "CPU=1");
    create("pool", "2:CPU=1");
    submit("train", NULL, .group = "pool");
    machine_crash(machine("n2"));
    pass(MINUTE_MS);
    expect_group("pool", "CREATED n1 n3");
    expect_job("train", "FAILED 125");
    ck_assert_int_eq(started("train"), 2);
}

/* Its rank on n1 runs on behind a cut cable, and the node has just been declared dead. */
static void begin_with_a_rank_cut_off(void)
{
    begin();
    add_nodes(3, "CPU=1");
    submit("train", "CPU=1", .ranks = 2, .max_restarts = 1, .fence_after_ms = FENCE_MS);
    machine("n1")->cable = CABLE_DROPS;
    pass(NODE_TIMEOUT_MS + SLACK_MS);
    expect_group("train", "CREATED n3 n2");
    expect_job("train", "PENDING");
    ck_assert_int_eq(running("train"), 1);
}

TEST(the_next_attempt_waits_until_the_cut_off_rank_has_been_fenced)
{
    begin_with_a_rank_cut_off();
    struct process *old = rank("train", 0);
    assert_contains(job("train")->reason, "may still run on node n1");
    pass(FENCE_MS);
    ck_assert_int_eq(old->outcome.end, END_FENCED);
    expect_job("train", "RUNNING");
    ck_assert_int_ge(rank("train", 0)->started_us, old->ended_us + SECOND_US);
}

TEST(after_a_restart_the_fence_is_waited_for_from_the_coordinators_start)
{
    begin_with_a_rank_cut_off();
    restart_head();
    pass(FENCE_MS);
    expect_job("train", "PENDING");
    pass(FENCE_MS / 4);
    expect_job("train", "RUNNING");
}

TEST(after_a_takeover_the_time_that_the_old_leader_may_have_gone_on_is_waited_for_too)
{
    begin_with_a_rank_cut_off();
    world.options.overlap_us = FENCE_MS * MILLISECOND_US;
    restart_head();
    pass(2 * FENCE_MS);
    expect_job("train", "PENDING");
    pass(FENCE_MS / 4);
    expect_job("train", "RUNNING");
}

TEST_REPEATED(proof_that_the_old_ranks_are_gone_ends_the_wait_for_the_fence, 4)
{
    enum {
        REMOVAL,
        GOODBYE,
        SUCCESSOR,
        RETURN
    };
    begin_with_a_rank_cut_off();
    struct machine *n1 = machine("n1");
    n1->cable = CABLE_WORKS;
    if (_i == GOODBYE)
        machine_crash(n1);
    else if (_i != RETURN)
        machine_power_off(n1);
    if (_i == REMOVAL)
        remove_node("n1");
    else if (_i == SUCCESSOR)
        machine_boot(n1);
    pass(2 * SECOND_MS);
    expect_job("train", "RUNNING");
}

TEST(being_fenced_in_an_outage_uses_no_restart_up)
{
    begin();
    add_nodes(3, "CPU=1");
    submit("train", "CPU=1", .ranks = 2, .max_restarts = 1, .fence_after_ms = FENCE_MS);
    for (uint32_t outage = 1; outage <= 3; outage++) {
        head_kill();
        pass(FENCE_MS - 2 * SECOND_MS);
        ck_assert_int_eq(running("train"), 2);
        pass(2 * SECOND_MS);
        ck_assert_int_eq(running("train"), 0);
        start_head();
        expect_job("train", "RUNNING");
        ck_assert_uint_eq(job("train")->attempt, outage);
        ck_assert_uint_eq(job("train")->restarts, 0);
    }
}

TEST(a_preempted_job_without_a_fence_fails_if_a_node_dies_in_silence)
{
    begin();
    add_nodes(3, "CPU=1");
    submit("train", "CPU=1", .ranks = 2, .preemptible = true);
    machine("n2")->cable = CABLE_DROPS;
    create("urgent", "CPU=1", .priority = 1, .selector = NODE_LABEL "=n1");
    remove_group("urgent");
    pass(60 * MINUTE_MS);
    expect_job("train", "FAILED 125");
    ck_assert_int_eq(started("train"), 2);
}

TEST(a_job_that_does_not_start_in_time_fails_and_says_why)
{
    begin();
    add_node("n1", "CPU=1");
    submit("prompt", "CPU=1", .timeout_ms = MINUTE_MS);
    submit("train", "CPU=1", .timeout_ms = MINUTE_MS);
    pass(MINUTE_MS / 2);
    restart_head();
    pass(MINUTE_MS / 2 - 1);
    expect_job("train", "PENDING");
    pass(1);
    expect_job("train", "FAILED 124");
    assert_contains(job("train")->reason, "did not start within 1m");
    assert_contains(job("train")->reason, "held by job prompt");
    expect_state("train", "REMOVED");
    expect_job("prompt", "RUNNING");
}

TEST(the_time_limit_is_for_each_attempt_and_ends_the_job_whatever_restarts_are_left)
{
    begin();
    add_node("n1", "CPU=1");
    submit("train", "CPU=1", .time_limit_ms = MINUTE_MS, .max_restarts = 5);
    pass(MINUTE_MS - SECOND_MS);
    finish(0, 1);
    pass(MINUTE_MS / 2);
    restart_head();
    pass(MINUTE_MS / 2 - 1);
    expect_job("train", "RUNNING");
    pass(1);
    expect_job("train", "FAILED 124");
    ck_assert_int_eq(started("train"), 2);
}

TEST_REPEATED(a_job_that_finished_within_its_limit_during_an_outage_has_succeeded, 2)
{
    begin();
    add_node("n1", "CPU=1");
    submit("train", "CPU=1", .time_limit_ms = 5 * SECOND_MS);
    world.paused = _i;
    if (!_i)
        head_kill();
    pass(2 * SECOND_MS);
    process_exit(rank("train", 0), 0, NULL);
    pass(5 * SECOND_MS);
    world.paused = false;
    if (!_i)
        start_head();
    pass(SECOND_MS);
    expect_job("train", "SUCCEEDED 0");
}

TEST(a_job_that_outran_its_limit_during_an_outage_is_stopped_after_it)
{
    begin();
    add_node("n1", "CPU=1");
    submit("train", "CPU=1", .time_limit_ms = 5 * SECOND_MS);
    head_kill();
    pass(7 * SECOND_MS);
    start_head();
    pass(SECOND_MS);
    expect_job("train", "FAILED 124");
}

TEST_REPEATED(the_first_rank_to_fail_during_an_outage_is_blamed, 2)
{
    begin();
    add_nodes(2, "CPU=1");
    submit("train", "CPU=1", .ranks = 2);
    head_kill();
    pass(SECOND_MS);
    process_exit(rank("train", (uint32_t)_i), 3, "the cause");
    pass(SECOND_MS);
    process_exit(rank("train", (uint32_t)!_i), 1, "a peer is gone");
    start_head();
    pass(SECOND_MS);
    expect_job("train", "FAILED 3");
    ck_assert_str_eq(job("train")->failure->stderr_tail, "the cause");
}

TEST(a_job_that_is_cancelled_at_any_step_leaves_nothing)
{
    for (int steps = 0, more = true; more; steps++) {
        begin();
        add_nodes(2, "CPU=1");
        fixture.stepping = true;
        submit("train", "CPU=1", .ranks = 2, .max_restarts = 1);
        more = take_steps(steps);
        cancel_job("train");
        pass(5 * SECOND_MS);
        expect_job("train", "CANCELLED 125");
        ck_assert_int_eq(running("train"), 0);
        ck_assert(status()->resources.items[0].reserved == 0);
        expect_books_agree();
    }
}

/* The node of rank 0, or of rank 1. */
TEST_REPEATED(a_job_with_restarts_outlives_a_death_at_any_step_of_its_start, 2)
{
    for (int steps = 0, more = true; more; steps++) {
        begin();
        add_nodes(3, "CPU=1");
        fixture.stepping = true;
        submit("train", "CPU=1", .ranks = 2, .max_restarts = 1);
        more = take_steps(steps);
        machine_crash(world.machines.items[_i]);
        pass(2 * SECOND_MS);
        expect_job("train", "RUNNING");
        ck_assert_int_eq(running("train"), 2);
        expect_books_agree();
    }
}

static void expect_master(const char *name, uint32_t ranks, const char *address)
{
    for (uint32_t number = 0; number < ranks; number++) {
        ck_assert_str_eq(variable(rank(name, number), "MASTER_ADDR"), address);
        ck_assert_str_eq(variable(rank(name, number), "MASTER_PORT"),
                         variable(rank(name, 0), "MASTER_PORT"));
    }
}

TEST(master_addr_is_rank_zeros_node_as_the_others_reach_it)
{
    begin();
    add_head_node("head", "CPU=4,head=4");
    struct machine *far = add_node("far", "CPU=4,far=4");
    create("head_first", "head=1 far=1");
    create("far_first", "far=1 head=1");
    submit("on_head", NULL, .group = "head_first");
    submit("off_head", NULL, .group = "far_first");
    submit("local", "head=1", .ranks = 2);
    expect_master("on_head", 2, HEAD_ADDRESS);
    expect_master("off_head", 2, far->address);
    expect_master("local", 2, "127.0.0.1");
}

TEST(master_addr_stays_rank_zeros_machine_when_another_head_takes_over_at_any_step)
{
    for (int steps = 1;; steps++) {
        begin();
        struct machine *former = add_head_node("former", "CPU=4,head=4");
        add_node("far", "CPU=4,far=4");
        create("pair", "head=1 far=1");
        fixture.stepping = true;
        submit("train", NULL, .group = "pair");
        ck_assert(take_steps(steps));
        if (started("train"))
            break;
        former->spec.head = false; /* so it now dials the head as the others do */
        former->cable = CABLE_DROPS;
        restart_head();
        pass(SECOND_MS);
        former->cable = CABLE_WORKS;
        pass(5 * SECOND_MS);
        expect_master("train", 2, former->address);
    }
}

TEST(ranks_are_numbered_node_by_node_and_see_their_peers_gpus)
{
    begin();
    add_nodes(2, "GPU=2");
    submit("train", "GPU=1", .ranks = 4);
    for (uint32_t number = 0; number < 4; number++) {
        const struct process *process = rank("train", number);
        ck_assert_str_eq(variable(process, "WORLD_SIZE"), "4");
        ck_assert_str_eq(variable(process, "LOCAL_RANK"), text("%u", number % 2));
        ck_assert_str_eq(variable(process, "NODE_RANK"), text("%u", number / 2));
        ck_assert_str_eq(variable(process, "CUDA_VISIBLE_DEVICES"), "0,1");
    }
}

static bool is_secret_on_disk(void)
{
    for (const struct record *record = world.disk.records; record; record = record->hh.next)
        if (memmem(record->data, record->size, SECRET_VARIABLE, strlen(SECRET_VARIABLE)))
            return true;
    return false;
}

TEST(a_jobs_environment_is_stored_only_until_the_job_ends)
{
    begin();
    add_node("n1", "CPU=1");
    submit("train", "CPU=1");
    ck_assert(is_secret_on_disk());
    finish(0, 0);
    ck_assert(!is_secret_on_disk());
}

TEST(only_an_ended_job_can_be_forgotten_and_it_stays_so_after_a_restart)
{
    begin();
    add_nodes(1, "CPU=4");
    submit("train", "CPU=1");
    struct operation forget = {OPERATION_JOB_FORGET, .job_forget = {job_id("train")}};
    expect_refusal(call(forget), REFUSED, "is still RUNNING");
    cancel_job("train");
    change(forget);
    restart_head();
    expect_refusal(call(forget), NOT_FOUND, "there is no job");
}

TEST(a_rank_whose_supervisor_was_killed_gives_that_cause)
{
    begin();
    add_nodes(1, "CPU=4");
    submit("train", "CPU=1");
    process_exit(rank("train", 0), 137, "its supervisor was killed by signal 9");
    rank("train", 0)->outcome.end = END_LOST;
    settle();
    expect_job("train", "FAILED 125");
    assert_contains(job("train")->reason, "lost rank 0: its supervisor was killed by signal 9");
}

TEST(a_short_pause_of_the_coordinator_does_not_change_which_rank_failed_first)
{
    begin();
    add_nodes(2, "CPU=1");
    submit("train", "CPU=1", .ranks = 2);
    world.paused = true;
    pass(100);
    process_exit(rank("train", 1), 3, NULL);
    pass(100);
    process_exit(rank("train", 0), 1, NULL);
    pass(200);
    world.paused = false;
    settle();
    expect_job("train", "FAILED 3");
}
