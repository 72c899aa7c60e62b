/* Bad GPUs, health checks, and what they do to nodes and jobs. */
#include "tests/unit/coordinator/fixture.h"

#define GIB (INT64_C(1) << 30)

enum {
    INTERVAL_MS = MINUTE_MS,
    PATIENCE_MS = 30 * SECOND_MS,
};

static const struct drain_node WHOLE_NODE = {0};

/* Named n1, n2 and so on. Their GPUs are watched. */
static void begin_with_nodes(int count, const char *resources, int64_t check_interval_ms)
{
    begin();
    for (int i = 1; i <= count; i++) {
        struct machine *added = machine_new(text("n%d", i), resources, "");
        added->health.watches_gpus = true;
        added->health.check_interval_ms = check_interval_ms;
        for (int gpu = 0; gpu < MOST_WORLD_GPUS; gpu++)
            added->health.gpus[gpu].shown.total_bytes = 80 * GIB;
        machine_boot(added);
        settle();
    }
}

/* "gpu-error:1 operator:" */
static const char *drains(const char *name)
{
    struct sentence out = {0};
    const struct node_view *view = node(name);
    EACH (drain, view->drains)
        sentence_add(&out, "%s%s:%s", out.length ? " " : "",
                     drain_source_names.items[drain->source], drain->device);
    return text("%s", out.text);
}

#define expect_drains(name, expected) ck_assert_str_eq(drains(name), expected)

/* "n1:0": where the newest process of rank 0 is. */
static const char *place(const char *name)
{
    const struct process *process = rank(name, 0);
    return text("%s:%s", process->machine->spec.name, variable(process, "GANGWAY_DEVICES_GPU"));
}

static void fail_gpu(const char *name, uint32_t gpu)
{
    machine_fail_gpu(machine(name), gpu, "Xid 79");
    pass(LINGER_MS);
}

static void show(const char *name, uint32_t gpu, int64_t unlisted_bytes, struct gpu_process process)
{
    struct gpu_sample *shown = &machine(name)->health.gpus[gpu].shown;
    shown->unlisted_bytes = unlisted_bytes;
    shown->processes[0] = process;
    shown->process_count = process.pid != 0;
    machine_sample_gpu(machine(name), gpu);
    settle();
}

static const struct gpu_process NOBODY = {0};

static void set_check(const char *name, const char *failure)
{
    machine(name)->health.check_failure = failure;
}

TEST(a_gpus_error_drains_just_that_gpu_and_its_job_runs_again_for_free)
{
    begin_with_nodes(1, "GPU=3", 0);
    submit("hit", "GPU=1");
    submit("beside", "GPU=1");
    fail_gpu("n1", 0);
    expect_node("n1", "ALIVE");
    expect_drains("n1", "gpu-error:0");
    ck_assert_str_eq(first_warning(), "GPU 0 of node n1 is drained: Xid 79");
    expect_job("hit", "RUNNING");
    ck_assert_str_eq(place("hit"), "n1:2");
    ck_assert_uint_eq(job("hit")->restarts, 0);
    ck_assert_str_eq(job("hit")->attempts.items[0].outcome, "GPU 0 of node n1 failed: Xid 79");
    ck_assert_int_eq(started("beside"), 1);
    expect_books_agree();
}

TEST(a_rank_that_dies_before_its_gpus_error_is_heard_of_uses_no_restart)
{
    begin_with_nodes(2, "GPU=1", 0);
    submit("train", "GPU=1");
    machine("n1")->health.gpus[0].silent = true;
    process_exit(rank("train", 0), 1, "CUDA error");
    pass(SECOND_MS);
    expect_job("train", "RUNNING");
    ck_assert_int_eq(running("train"), 0);
    fail_gpu("n1", 0);
    expect_job("train", "RUNNING");
    ck_assert_str_eq(place("train"), "n2:0");
    ck_assert_uint_eq(job("train")->restarts, 0);
}

TEST(a_failure_on_sound_hardware_is_the_jobs_own)
{
    begin_with_nodes(2, "GPU=1", INTERVAL_MS);
    submit("train", "GPU=1");
    process_exit(rank("train", 0), 3, NULL);
    settle();
    expect_job("train", "FAILED 3");
    ck_assert_int_eq(machine("n1")->health.checks, 2);
    expect_drains("n1", "");
}

TEST(a_job_on_a_sound_gpu_of_the_same_bundle_may_finish)
{
    begin_with_nodes(2, "GPU=2", 0);
    create("shared", "GPU=2");
    submit("hit", "GPU=1", .group = "shared");
    submit("beside", "GPU=1", .group = "shared");
    fail_gpu("n1", 0);
    pass(MINUTE_MS);
    ck_assert_int_eq(running("hit"), 0);
    ck_assert_int_eq(running("beside"), 1);
    process_exit(rank("beside", 0), 0, NULL);
    pass(SECOND_MS);
    ck_assert_str_eq(place("hit"), "n2:0");
}

TEST(a_gpus_error_is_acted_on_whenever_the_head_crashes)
{
    for (int steps = 0, more = true; more; steps++) {
        begin_with_nodes(2, "GPU=1", 0);
        submit("train", "GPU=1");
        machine_fail_gpu(machine("n1"), 0, "Xid 79");
        more = take_steps(steps);
        restart_head();
        pass(5 * SECOND_MS);
        expect_drains("n1", "gpu-error:0");
        ck_assert_str_eq(place("train"), "n2:0");
        ck_assert_uint_eq(job("train")->restarts, 0);
    }
}

TEST(a_faulty_gpu_is_let_go_of_until_it_is_resumed_and_its_error_does_not_come_back)
{
    begin_with_nodes(1, "GPU=1", 0);
    fail_gpu("n1", 0);
    submit("train", "GPU=1");
    machine_reset_connection(machine("n1"));
    pass(MINUTE_MS);
    ck_assert(!machine("n1")->health.gpus[0].watched);
    ck_assert_int_eq(started("train"), 0);
    resume_node("n1", WHOLE_NODE);
    restart_head();
    pass(MINUTE_MS);
    ck_assert(machine("n1")->health.gpus[0].watched);
    expect_drains("n1", "");
    ck_assert_int_eq(running("train"), 1);
}

TEST(the_gpus_of_a_drained_node_are_let_go_of_when_their_ranks_have_ended)
{
    begin_with_nodes(1, "GPU=2", 0);
    const struct world_gpu *gpus = machine("n1")->health.gpus;
    submit("train", "GPU=1");
    drain_node("n1", WHOLE_NODE);
    ck_assert(gpus[0].watched && !gpus[1].watched);
    process_exit(rank("train", 0), 0, NULL);
    settle();
    ck_assert(!gpus[0].watched);
    resume_node("n1", WHOLE_NODE);
    ck_assert(gpus[0].watched && gpus[1].watched);
}

TEST(a_call_that_hangs_drains_its_gpu_at_once_and_stops_its_job_only_if_that_lasts)
{
    begin_with_nodes(1, "GPU=2", 0);
    submit("train", "GPU=1");
    machine_stall_gpu(machine("n1"), 0);
    settle();
    expect_drains("n1", "gpu-stall:0");
    pass(PATIENCE_MS - 1);
    show("n1", 0, 0, NOBODY);
    expect_drains("n1", "");

    machine_stall_gpu(machine("n1"), 0);
    pass(PATIENCE_MS - 1);
    ck_assert_int_eq(started("train"), 1);
    pass(1 + LINGER_MS);
    expect_drains("n1", "gpu-error:0");
    ck_assert_str_eq(node("n1")->drains.items[0].reason, "a call hangs, for 30s");
    ck_assert_str_eq(place("train"), "n1:1");
}

TEST(a_call_may_hang_for_as_long_as_unpinning_the_machines_memory_could_take)
{
    enum {
        OVERTIME_MS = 256 * SECOND_MS
    };
    begin_with_nodes(1, "GPU=2", 0);
    submit("train", "GPU=1");
    machine("n1")->health.memory_taken = INT64_C(1) << 40;
    machine_stall_gpu(machine("n1"), 0);
    pass(PATIENCE_MS);
    machine("n1")->health.memory_taken = 0;
    pass(OVERTIME_MS - 1);
    show("n1", 0, 0, NOBODY);
    expect_drains("n1", "");
    ck_assert_int_eq(started("train"), 1);

    machine("n1")->health.memory_taken = INT64_C(64) << 30;
    machine_stall_gpu(machine("n1"), 0);
    pass(PATIENCE_MS + 16 * SECOND_MS + LINGER_MS);
    expect_drains("n1", "gpu-error:0");
    ck_assert_str_eq(node("n1")->drains.items[0].reason, "a call hangs, for 46s");
}

/* The first job ends and leaves this behind. The second is placed on the same GPU. */
static void leave_behind(int64_t unlisted_bytes, struct gpu_process process)
{
    begin_with_nodes(1, "GPU=1", 0);
    show("n1", 0, GIB / 2, NOBODY);
    submit("first", "GPU=1");
    submit("second", "GPU=1");
    show("n1", 0, GIB / 2 + unlisted_bytes, process);
    process_exit(rank("first", 0), 0, NULL);
    pass(SECOND_MS);
    expect_job("first", "SUCCEEDED 0");
}

TEST(no_rank_starts_until_the_last_users_memory_is_given_back)
{
    static const struct gpu_process holders[] = {{0}, {7, LIFE_GONE}, {7, LIFE_UNKNOWN}};
    for (size_t i = 0; i < COUNT_OF(holders); i++) {
        leave_behind(holders[i].pid ? 0 : 40 * GIB, holders[i]);
        pass(20 * SECOND_MS);
        ck_assert_int_eq(started("second"), 0);
        show("n1", 0, GIB / 2, NOBODY);
        ck_assert_int_eq(started("second"), 1);
    }
}

TEST(memory_that_is_never_given_back_is_the_gpus_fault)
{
    static const struct gpu_process holders[] = {{0}, {7, LIFE_GONE}};
    for (size_t i = 0; i < COUNT_OF(holders); i++) {
        leave_behind(holders[i].pid ? 0 : 40 * GIB, holders[i]);
        pass(PATIENCE_MS);
        expect_drains("n1", "gpu-error:0");
        assert_contains(node("n1")->drains.items[0].reason, "memory was not given back");
        expect_job("second", "PENDING");
        ck_assert_int_eq(started("second"), 0);
    }
}

TEST(the_time_of_a_stall_does_not_count_against_memory_that_is_being_given_back)
{
    leave_behind(40 * GIB, NOBODY);
    machine("n1")->health.memory_taken = INT64_C(1) << 40;
    machine_stall_gpu(machine("n1"), 0);
    pass(2 * PATIENCE_MS);
    show("n1", 0, 20 * GIB, NOBODY);
    pass(PATIENCE_MS - 2 * SECOND_MS);
    expect_drains("n1", "");
    pass(2 * SECOND_MS);
    expect_drains("n1", "gpu-error:0");
}

TEST(an_outsider_who_came_during_a_rank_is_not_taken_for_its_memory)
{
    leave_behind(0, (struct gpu_process){7, LIFE_RUNNING});
    ck_assert_int_eq(started("second"), 1);
    ck_assert_uint_eq(node("n1")->outsiders.items[0].pids.items[0], 7);

    leave_behind(0, (struct gpu_process){7, LIFE_UNKNOWN});
    pass(PATIENCE_MS);
    ck_assert_int_eq(started("second"), 1);
    ck_assert_uint_eq(node("n1")->outsiders.count, 1);
    expect_drains("n1", "");
}

/* The agent's first look at the GPU finds this, and a job is placed there. */
static void show_first(int64_t unlisted_bytes, struct gpu_process process)
{
    begin_with_nodes(1, "GPU=1", 0);
    drain_node("n1", WHOLE_NODE);
    show("n1", 0, unlisted_bytes, process);
    resume_node("n1", WHOLE_NODE);
    submit("next", "GPU=1");
}

TEST(a_rank_waits_for_memory_that_was_held_at_the_first_look)
{
    static const struct gpu_process holders[] = {{0}, {7, LIFE_GONE}, {7, LIFE_UNKNOWN}};
    for (size_t i = 0; i < COUNT_OF(holders); i++) {
        show_first(holders[i].pid ? 0 : 40 * GIB, holders[i]);
        pass(20 * SECOND_MS);
        ck_assert_int_eq(started("next"), 0);
        show("n1", 0, GIB, NOBODY);
        ck_assert_int_eq(started("next"), 1);
        ck_assert_uint_eq(node("n1")->outsiders.count, 0);
    }
}

TEST(what_stays_after_the_first_look_is_an_outsiders_and_no_fault)
{
    show_first(40 * GIB, NOBODY);
    ck_assert_uint_eq(node("n1")->outsiders.count, 1);
    pass(PATIENCE_MS + LINGER_MS);
    ck_assert_int_eq(started("next"), 1);
    expect_drains("n1", "");

    show_first(GIB, (struct gpu_process){7, LIFE_RUNNING});
    ck_assert_int_eq(started("next"), 1);
}

TEST(a_gpu_first_seen_in_use_keeps_the_next_rank_waiting_for_its_memory)
{
    begin_with_nodes(2, "GPU=1", 0);
    fail_gpu("n1", 0);
    fail_gpu("n2", 0);
    submit("first", "GPU=1");
    ck_assert_str_eq(place("first"), "n2:0");
    show("n2", 0, 40 * GIB, NOBODY);
    resume_node("n2", WHOLE_NODE);
    submit("second", "GPU=1");
    process_exit(rank("first", 0), 0, NULL);
    pass(20 * SECOND_MS);
    ck_assert_int_eq(started("second"), 0);
    show("n2", 0, GIB, NOBODY);
    ck_assert_int_eq(started("second"), 1);
}

TEST(an_outsider_is_shown_while_it_is_there_and_keeps_no_rank_waiting)
{
    begin_with_nodes(1, "GPU=1", 0);
    show("n1", 0, 0, (struct gpu_process){7, LIFE_UNKNOWN});
    submit("first", "GPU=1");
    submit("second", "GPU=1");
    process_exit(rank("first", 0), 0, NULL);
    pass(LINGER_MS);
    ck_assert_int_eq(started("second"), 1);
    ck_assert_str_eq(node("n1")->outsiders.items[0].gpu, "0");
    show("n1", 0, 0, (struct gpu_process){8, LIFE_UNKNOWN});
    ck_assert_uint_eq(node("n1")->outsiders.count, 0);
}

TEST(an_outsiders_gpu_is_placed_last_in_the_whole_cluster)
{
    begin_with_nodes(2, "GPU=2", 0);
    show("n1", 0, 0, (struct gpu_process){7, LIFE_RUNNING});
    submit("three", "GPU=1", .ranks = 3);
    submit("last", "GPU=1");
    ck_assert_str_eq(place("last"), "n1:0");
}

TEST(an_outsider_that_nvml_does_not_list_shows_by_its_memory)
{
    begin_with_nodes(1, "GPU=1", 0);
    show("n1", 0, GIB, NOBODY);
    ck_assert_uint_eq(node("n1")->outsiders.count, 0);
    show("n1", 0, 20 * GIB, NOBODY);
    ck_assert_uint_eq(node("n1")->outsiders.count, 1);
}

TEST(a_failing_check_drains_the_node_until_it_passes_and_stops_no_rank)
{
    begin_with_nodes(1, "CPU=1", INTERVAL_MS);
    submit("train", "CPU=1");
    set_check("n1", "ib0 is down");
    pass(INTERVAL_MS);
    expect_node("n1", "DRAINING");
    ck_assert_str_eq(node("n1")->reason, "ib0 is down");
    expect_drains("n1", "health-check:");
    set_check("n1", NULL);
    pass(INTERVAL_MS);
    expect_node("n1", "ALIVE");
    ck_assert_int_eq(started("train"), 1);
    ck_assert_int_eq(running("train"), 1);
}

TEST(a_checks_recovery_ends_neither_an_operators_drain_nor_a_gpus)
{
    begin_with_nodes(1, "GPU=2", INTERVAL_MS);
    fail_gpu("n1", 1);
    set_check("n1", "ib0 is down");
    pass(INTERVAL_MS);
    drain_node("n1", (struct drain_node){.reason = "new cables"});
    expect_drains("n1", "gpu-error:1 health-check: operator:");
    set_check("n1", NULL);
    pass(INTERVAL_MS);
    expect_drains("n1", "gpu-error:1 operator:");
    ck_assert_str_eq(node("n1")->reason, "new cables");
}

TEST(a_resumed_node_is_drained_again_by_its_next_failing_check)
{
    begin_with_nodes(1, "CPU=1", INTERVAL_MS);
    set_check("n1", "ib0 is down");
    pass(INTERVAL_MS);
    resume_node("n1", WHOLE_NODE);
    pass(INTERVAL_MS / 2);
    expect_node("n1", "ALIVE");
    pass(INTERVAL_MS / 2);
    expect_node("n1", "DRAINING");
}

TEST(a_checks_drain_outlasts_the_agent_unless_the_next_has_no_check)
{
    begin_with_nodes(1, "CPU=1", INTERVAL_MS);
    struct machine *n1 = machine("n1");
    set_check("n1", "ib0 is down");
    pass(INTERVAL_MS);
    for (int has_check = true; has_check >= 0; has_check--) {
        machine_crash(n1);
        n1->health.check_lingers = true;
        n1->health.check_interval_ms = has_check ? INTERVAL_MS : 0;
        machine_boot(n1);
        settle();
        expect_node("n1", has_check ? "DRAINING" : "ALIVE");
    }
}

TEST(a_failure_is_free_if_any_of_the_jobs_nodes_then_fails_its_check)
{
    begin_with_nodes(3, "CPU=1", INTERVAL_MS);
    submit("train", "CPU=1", .ranks = 2);
    struct machine *second = rank("train", 1)->machine;
    second->health.check_failure = "ib0 is down";
    rank("train", 0)->machine->health.check_lingers = true;
    process_exit(rank("train", 0), 1, "NCCL error");
    settle();
    ck_assert_int_eq(running("train"), 0);
    rank("train", 0)->machine->health.check_lingers = false;
    pass(LINGER_MS);
    ck_assert_int_eq(running("train"), 2);
    ck_assert(rank("train", 0)->machine != second && rank("train", 1)->machine != second);
    ck_assert_uint_eq(job("train")->restarts, 0);
    assert_contains(job("train")->attempts.items[0].outcome, "health check: ib0 is down");
}

TEST(a_check_that_began_before_the_failure_says_nothing_of_it)
{
    begin_with_nodes(1, "CPU=1", INTERVAL_MS);
    struct machine_health *health = &machine("n1")->health;
    submit("train", "CPU=1");
    health->check_lingers = true;
    pass(INTERVAL_MS);
    process_exit(rank("train", 0), 1, NULL);
    settle();
    ck_assert_int_eq(health->checks, 2);
    health->check_lingers = false;
    settle();
    ck_assert_int_eq(health->checks, 3);
    expect_job("train", "FAILED 1");
}

TEST(a_job_that_makes_the_check_fail_does_not_go_round_for_ever)
{
    begin_with_nodes(1, "CPU=1", INTERVAL_MS);
    submit("filler", "CPU=1");
    for (int attempt = 1; attempt <= 4; attempt++) {
        ck_assert_int_eq(started("filler"), attempt);
        set_check("n1", "/tmp is full");
        process_exit(rank("filler", 0), 1, NULL);
        settle();
        set_check("n1", NULL);
        pass(INTERVAL_MS + SECOND_MS);
    }
    expect_job("filler", "FAILED 1");
}

static int64_t draining(void)
{
    return status()->nodes.items[NODE_DRAINING].count;
}

TEST(automatic_drains_stop_at_a_fifth_of_the_nodes_and_go_on_when_there_is_room)
{
    begin_with_nodes(11, "CPU=1", INTERVAL_MS);
    drain_node("n11", WHOLE_NODE);
    for (int i = 1; i <= 11; i++)
        set_check(text("n%d", i), "no such file");
    pass(INTERVAL_MS);
    ck_assert_int_eq(draining(), 2 + 1);
    assert_contains(first_warning(), "limit of 2 nodes, so 8 more");
    set_check("n9", NULL);
    pass(INTERVAL_MS);
    submit("train", "CPU=1");
    expect_group("train", "CREATED n9");

    for (int i = 1; i <= 9; i++)
        set_check(text("n%d", i), NULL);
    pass(INTERVAL_MS + SECOND_MS);
    expect_node("n10", "DRAINING");
    ck_assert_str_eq(first_warning(), "");
}

TEST(a_gpu_past_the_limit_stays_in_service_and_resume_clears_it)
{
    begin_with_nodes(2, "GPU=2", 0);
    fail_gpu("n1", 0);
    fail_gpu("n2", 0);
    fail_gpu("n2", 1);
    expect_drains("n1", "gpu-error:0");
    expect_drains("n2", "gpu-error:0");
    assert_contains(first_warning(), "such as n2: GPU 1: Xid 79");
    submit("both", "GPU=1", .ranks = 2);
    ck_assert_int_eq(running("both"), 2);

    resume_node("n2", (struct drain_node){.resource = "GPU", .device = "1"});
    resume_node("n1", WHOLE_NODE);
    pass(SECOND_MS);
    expect_drains("n2", "gpu-error:0");
    ck_assert(machine("n2")->health.gpus[1].watched);
}
