/* Taking a node, or one of its devices, out of use. */
#include "tests/unit/coordinator/fixture.h"

static const struct drain_node WHOLE_NODE = {0};

static const char *first_gpu(const char *name)
{
    return group(name)->bundles.items[0].devices.items[0].ids.items[0];
}

TEST(a_rank_finishes_on_a_drained_node_while_everything_else_leaves)
{
    begin();
    add_nodes(2, "CPU=4");
    create("busy", "CPU=1");
    create("idle", "CPU=1");
    submit("work", NULL, .group = "busy");
    drain_node("n1", (struct drain_node){.reason = "new disks"});
    expect_node("n1", "DRAINING");
    ck_assert_str_eq(node("n1")->reason, "new disks");
    create("new", "CPU=1");
    expect_group("new", "CREATED n2");
    expect_group("idle", "CREATED n2");

    pass(10 * MINUTE_MS);
    expect_group("busy", "CREATED n1");
    process_exit(rank("work", 0), 0, NULL);
    pass(LINGER_MS);
    expect_job("work", "SUCCEEDED 0");
    expect_group("busy", "CREATED n2");
    expect_free("n1", "CPU=4");
    expect_books_agree();
}

static int committed_on(const char *name)
{
    struct bundle_report_list bundles = bundles_on(machine(name));
    return bundles.count && bundles.items[0].status == BUNDLE_COMMITTED;
}

TEST(a_moving_bundle_is_reserved_there_before_it_is_released_here)
{
    begin();
    add_nodes(2, "CPU=1");
    create("idle", "CPU=1");
    fixture.stepping = true;
    drain_node("n1", WHOLE_NODE);
    do {
        ck_assert(committed_on("n1") || committed_on("n2"));
        expect_state("idle", "CREATED");
    } while (world_step());
    expect_group("idle", "CREATED n2");
}

TEST(a_move_survives_a_restart_at_any_step)
{
    for (int steps = 0, more = true; more; steps++) {
        begin();
        add_nodes(2, "CPU=1");
        create("idle", "CPU=1");
        fixture.stepping = true;
        drain_node("n1", WHOLE_NODE);
        more = take_steps(steps);
        restart_head();
        pass(LINGER_MS);
        expect_group("idle", "CREATED n2");
        expect_free("n1", "CPU=1");
        expect_books_agree();
    }
}

/* The node that it leaves, or the one that it goes to. */
TEST_REPEATED(a_move_survives_a_death_at_any_step, 2)
{
    for (int steps = 0, more = true; more; steps++) {
        begin();
        add_nodes(3, "CPU=1");
        create("idle", "CPU=1");
        fixture.stepping = true;
        drain_node("n1", WHOLE_NODE);
        more = take_steps(steps);
        machine_crash(world.machines.items[_i]);
        pass(SECOND_MS);
        expect_group("idle", _i ? "CREATED n3" : "CREATED n2");
        expect_books_agree();
    }
}

TEST(a_death_during_a_move_leaves_no_group_in_two_racks)
{
    for (int steps = 0, more = true; more; steps++) {
        begin();
        add_labelled_node("n1", "CPU=2", "rack=a");
        create("idle", "2:CPU=1", .same = "rack");
        add_labelled_node("n2", "CPU=1", "rack=b");
        add_labelled_node("n3", "CPU=1", "rack=b");
        fixture.stepping = true;
        drain_node("n1", WHOLE_NODE);
        more = take_steps(steps);
        machine_crash(machine("n3"));
        pass(SECOND_MS);
        const char *places = group_text("idle");
        ck_assert_msg(!strstr(places, "n1") || !strstr(places, "n2"), "%s", places);
        add_labelled_node("n4", "CPU=1", "rack=b");
        pass(SECOND_MS);
        expect_state("idle", "CREATED");
        expect_free("n1", "CPU=2");
        expect_books_agree();
    }
}

TEST(idle_bundles_stay_until_there_is_room_and_move_as_it_comes)
{
    begin();
    add_node("n1", "CPU=2");
    create("idle", "2:CPU=1");
    drain_node("n1", WHOLE_NODE);
    expect_group("idle", "CREATED n1 n1");
    assert_contains(group("idle")->reason, "wait to move");
    add_node("n2", "CPU=1");
    expect_group("idle", "CREATED n2 n1");
    add_node("n3", "CPU=1");
    expect_group("idle", "CREATED n2 n3");
}

TEST(a_group_that_cannot_grow_still_moves)
{
    begin();
    add_nodes(2, "CPU=1");
    create("idle", "CPU=1");
    change(resize_call("idle", "GPU=1", NULL));
    drain_node("n1", WHOLE_NODE);
    expect_group("idle", "CREATED n2 -");
}

TEST(a_drained_node_gives_no_lease_until_it_is_resumed)
{
    begin();
    add_node("n1", "CPU=1");
    create("pool", "CPU=1");
    drain_node("n1", WHOLE_NODE);
    submit("work", NULL, .group = "pool");
    expect_job("work", "PENDING");
    assert_contains(job("work")->reason, "on node n1 (drained)");
    resume_node("n1", WHOLE_NODE);
    expect_node("n1", "ALIVE");
    expect_job("work", "RUNNING");
}

TEST(at_the_deadline_ranks_get_their_grace_and_run_again_elsewhere)
{
    begin();
    add_nodes(2, "CPU=1");
    machine("n1")->stubborn = true;
    submit("train", "CPU=1");
    struct process *first = rank("train", 0);
    drain_node("n1", (struct drain_node){.deadline_ms = {true, MINUTE_MS}});
    pass(MINUTE_MS / 2);
    restart_head();
    pass(MINUTE_MS / 2 - 1);
    ck_assert(!first->signalled_us);
    pass(SLACK_MS);
    ck_assert(first->signalled_us);
    expect_free("n1", "CPU=0");

    pass(GRACE_MS);
    ck_assert_int_eq(first->ended_us - first->signalled_us, GRACE_MS * MILLISECOND_US);
    ck_assert_ptr_eq(rank("train", 0)->machine, machine("n2"));
    ck_assert_uint_eq(job("train")->attempt, 1);
    ck_assert_uint_eq(job("train")->restarts, 0);
    expect_free("n1", "CPU=1");
}

TEST(draining_one_device_leaves_the_rest_of_the_node_alone)
{
    struct drain_node bad = {.resource = "GPU", .device = "1", .deadline_ms = {true, SECOND_MS}};
    begin();
    add_node("n1", "GPU=4");
    submit("healthy", "GPU=1");
    submit("unlucky", "GPU=1");
    ck_assert_str_eq(first_gpu("unlucky"), "1");
    drain_node("n1", bad);
    pass(SECOND_MS + SLACK_MS);
    expect_node("n1", "ALIVE");
    ck_assert(!rank("healthy", 0)->signalled_us);
    ck_assert_str_eq(variable(rank("unlucky", 0), "CUDA_VISIBLE_DEVICES"), "2");

    create("third", "GPU=1");
    create("fourth", "GPU=1");
    ck_assert_str_eq(first_gpu("third"), "3");
    expect_state("fourth", "PENDING");
    resume_node("n1", bad);
    ck_assert_str_eq(first_gpu("fourth"), "1");
}

TEST(a_device_that_the_node_lacks_cannot_be_drained)
{
    begin();
    add_node("n1", "GPU=2");
    struct drain_node terms = {node("n1")->id, .resource = "GPU", .device = "7"};
    expect_refusal(call((struct operation){OPERATION_NODE_DRAIN, .node_drain = terms}), NOT_FOUND,
                   "no device GPU=7");
    ck_assert_uint_eq(node("n1")->drains.count, 0);
}

TEST(a_drain_outlasts_a_restart_and_a_rejoin)
{
    begin();
    struct machine *n1 = add_node("n1", "CPU=1");
    drain_node("n1", (struct drain_node){.reason = "bad fan"});
    restart_head();
    machine_crash(n1);
    machine_boot(n1);
    settle();
    expect_node("n1", "DRAINING");
    ck_assert_str_eq(node("n1")->reason, "bad fan");

    resume_node("n1", WHOLE_NODE);
    restart_head();
    expect_node("n1", "ALIVE");
}

/* Repeated at once it succeeds; repeated after a resume it must not undo that. */
TEST_REPEATED(a_drain_whose_result_was_lost_is_safe_to_repeat, 2)
{
    begin();
    add_node("n1", "CPU=1");
    struct client *admin = client_new();
    admin->deaf = true;
    struct ticket draining =
        ask_as(admin, (struct operation){OPERATION_NODE_DRAIN, .node_drain.id = node("n1")->id});
    if (_i)
        resume_node("n1", WHOLE_NODE);
    admin->deaf = false;
    client_close(admin);
    settle();
    ck_assert_int_eq(result_of(draining)->refusal.code, _i ? ERROR_STALE : ERROR_NONE);
    expect_node("n1", _i ? "ALIVE" : "DRAINING");
}

static void boot_with_gpus(struct machine *machine, struct text_list ids, struct text_list uuids)
{
    machine_crash(machine);
    machine->spec.capacity.items[0].amount = ids.count * AMOUNT_ONE;
    machine->spec.devices.items[0].ids = ids;
    machine->spec.gpu_uuids = uuids;
    machine_boot(machine);
    settle();
}

TEST(a_drain_follows_its_gpu_when_the_ids_change)
{
    static const char *indices[] = {"0", "1", "2"};
    static const char *uuids[] = {"GPU-a", "GPU-b", "GPU-c"};
    static const char *without_b[] = {"GPU-a", "GPU-c"};
    begin();
    struct machine *n1 = add_node("n1", "GPU=3");
    boot_with_gpus(n1, (struct text_list){indices, 3}, (struct text_list){uuids, 3});
    drain_node("n1", (struct drain_node){.resource = "GPU", .device = "1"});

    boot_with_gpus(n1, (struct text_list){uuids + 1, 2}, (struct text_list){uuids + 1, 2});
    ck_assert_str_eq(node("n1")->drains.items[0].device, "GPU-b");
    create("first", "GPU=1");
    create("second", "GPU=1");
    ck_assert_str_eq(first_gpu("first"), "GPU-c");
    expect_state("second", "PENDING");

    /* It was taken out, and a healthy one has its old index. */
    boot_with_gpus(n1, (struct text_list){indices, 2}, (struct text_list){without_b, 2});
    expect_state("second", "CREATED");

    restart_head();
    boot_with_gpus(n1, (struct text_list){indices, 3}, (struct text_list){uuids, 3});
    ck_assert_str_eq(node("n1")->drains.items[0].device, "1");
    ck_assert_str_eq(first_gpu("second"), "2");
}

TEST(a_job_that_asks_for_nothing_runs_on_a_drained_node_and_outlasts_its_deadline)
{
    begin();
    add_nodes(2, "CPU=1");
    drain_node("n2", (struct drain_node){.deadline_ms = {true, SECOND_MS}});
    machine("n2")->frozen = true;
    pass(5 * SECOND_MS);
    struct operation visit = submission("visit", "CPU=1");
    struct job_spec *spec = &visit.job_submit.spec;
    spec->resources.count = spec->own_group->bundles.items[0].resources.count = 0;
    spec->own_group->selectors =
        creation("unused", "CPU=1", .selector = NODE_LABEL "=n2").group_create.spec.selectors;
    change(visit);
    assert_contains(job("visit")->reason, "PENDING");

    machine("n2")->frozen = false;
    pass(MINUTE_MS);
    expect_job("visit", "RUNNING");
    ck_assert_str_eq(rank("visit", 0)->machine->spec.name, "n2");
    ck_assert_int_eq(started("visit"), 1);
    create("other", "2:CPU=1");
    expect_state("other", "PENDING");
}

TEST(the_predecessor_of_a_restarted_agent_is_no_trouble)
{
    begin();
    struct machine *n1 = add_node("n1", "CPU=1");
    machine_crash(n1);
    settle();
    ck_assert_uint_eq(status()->troubled_nodes.count, 1);
    machine_boot(n1);
    settle();
    ck_assert_uint_eq(status()->troubled_nodes.count, 0);
}

TEST(a_first_role_that_asks_for_nothing_opens_no_drained_node_to_the_others)
{
    begin();
    add_node("n1", "GPU=1");
    drain_node("n1", WHOLE_NODE);
    struct operation submit = submission("rl", "GPU=1", .ranks = 2);
    struct job_spec *spec = &submit.job_submit.spec;
    struct bundle_run runs[] = {{.count = 1}, {.count = 1, .resources = spec->resources}};
    struct role roles[] = {{.name = "monitor", .ranks = 1, .command = spec->launch.command},
                           {.name = "trainer", .ranks = 1, .command = spec->launch.command}};
    spec->own_group->bundles = (struct bundle_run_list){runs, 2};
    spec->roles = (struct role_list){roles, 2};
    spec->whole_bundles = true;
    spec->resources.count = 0;
    change(submit);
    expect_group("rl", "PENDING - -");

    resume_node("n1", WHOLE_NODE);
    expect_job("rl", "RUNNING");
}
