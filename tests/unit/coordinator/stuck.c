/* A rank that SIGKILL does not end keeps its own room, and no more. */
#include "tests/unit/coordinator/fixture.h"

static void hang_rank(uint32_t number)
{
    struct process *process = rank("train", number);
    process->in_kernel = true;
    agent_rank_stuck(process->machine->agent, process->key, 4711, "python");
    process->machine->due_us = world.now.steady_us;
}

/* Four ranks on two nodes, in a bundle each or in one bundle a node. */
static void begin_training(uint32_t ranks_per_bundle, uint32_t max_restarts)
{
    begin();
    add_nodes(2, "CPU=2,GPU=2");
    struct operation submit =
        submission("train", "CPU=1,GPU=1", .ranks = 4, .max_restarts = max_restarts);
    if (ranks_per_bundle == 2)
        submit.job_submit.spec.own_group->bundles =
            creation("unused", "2:CPU=2,GPU=2").group_create.spec.bundles;
    change(submit);
    hang_rank(3);
    settle();
}

TEST_REPEATED(only_the_room_of_a_stuck_rank_stays_held_and_status_names_it, 2)
{
    begin_training(1 + (uint32_t)_i, 0);
    cancel_job("train");
    for (int restarts = 0; restarts < 2; restarts++) {
        pass(SECOND_MS);
        expect_free("n1", "CPU=2,GPU=2");
        expect_free("n2", "CPU=1,GPU=1");
        assert_contains(first_warning(), "process 4711 (python) of rank 3 on node n2");
        assert_contains(job("train")->reason, "process 4711");
        restart_head();
    }
    submit("next", "GPU=1", .ranks = 3);
    expect_job("next", "RUNNING");

    rank("train", 3)->in_kernel = false;
    pass(SECOND_MS);
    expect_job("train", "CANCELLED 125");
    expect_free("n2", "CPU=2,GPU=1");
    ck_assert_str_eq(first_warning(), "");
    expect_books_agree();
}

TEST(a_failed_job_with_a_stuck_rank_frees_the_rest_and_keeps_its_exit_code)
{
    begin_training(1, 0);
    process_exit(rank("train", 0), 3, NULL);
    pass(SECOND_MS);
    expect_free("n1", "CPU=2,GPU=2");
    rank("train", 3)->in_kernel = false;
    pass(SECOND_MS);
    expect_job("train", "FAILED 3");
}

TEST(a_job_restarts_only_when_its_stuck_rank_is_gone)
{
    begin_training(1, 1);
    process_exit(rank("train", 0), 3, NULL);
    pass(MINUTE_MS);
    ck_assert_int_eq(started("train"), 4);
    rank("train", 3)->in_kernel = false;
    pass(5 * SECOND_MS);
    ck_assert_int_eq(running("train"), 4);
}

TEST(no_earmark_waits_for_the_room_of_a_stuck_rank)
{
    begin_training(1, 0);
    cancel_job("train");
    restart_head();
    create("big", "2:GPU=2");
    create("small", "GPU=1");
    expect_state("small", "CREATED");
}
