/* Dated earmarks, what may run before them, and estimates of when groups start. */
#include "client/parse/values.h"
#include "protocol/arrays.h"
#include "tests/unit/coordinator/fixture.h"

enum {
    EARMARK_MS = 5 * SECOND_MS,
    HOLDER_MS = 100 * SECOND_MS,
    FREE_MS = HOLDER_MS + GRACE_MS,
    SHORT_MS = 20 * SECOND_MS,
    LONG_MS = 1000 * SECOND_MS,
    UNKNOWN = -1,
};

static int64_t began_ms;

static void begin_on(int nodes)
{
    begin_with((struct coordinator_options){.earmark_limit_ms = EARMARK_MS});
    add_nodes(nodes, "GPU=8");
    began_ms = world.now.wall_ms;
}

/* Half a node is free, and all of it from FREE_MS on. */
static void let_big_wait(void)
{
    begin_on(1);
    submit("holder", "GPU=4", .time_limit_ms = HOLDER_MS);
    submit("big", "GPU=8", .time_limit_ms = SHORT_MS);
}

static int64_t estimate(const char *name)
{
    int64_t start_ms = job(name)->estimated_start;
    ck_assert_int_eq(group(name)->estimated_start, start_ms);
    ck_assert_int_eq(explain(name)->estimated_start, start_ms);
    return start_ms ? start_ms - began_ms : UNKNOWN;
}

static void finish(const char *name)
{
    process_exit(rank(name, 0), 0, "");
    settle();
}

static const struct result *set_limit(const char *name, int64_t limit_ms, int64_t priority)
{
    struct update_job update = {job_id(name), .priority = {priority > 0, priority},
                                .time_limit_ms = {true, limit_ms}};
    struct ticket ticket = ask((struct operation){OPERATION_JOB_UPDATE, .job_update = update});
    settle();
    return result_of(ticket);
}

TEST(only_what_ends_before_the_first_groups_start_runs_in_its_room)
{
    let_big_wait();
    ck_assert_int_eq(estimate("big"), FREE_MS);
    submit("endless", "GPU=1");
    create("bare", "GPU=1");
    submit("long", "GPU=1", .time_limit_ms = HOLDER_MS + 1);
    submit("restarts", "GPU=1", .time_limit_ms = SHORT_MS, .max_restarts = 3);
    submit("exact", "GPU=1", .time_limit_ms = HOLDER_MS);
    submit("twice", "GPU=1", .time_limit_ms = SHORT_MS, .max_restarts = 2);
    expect_job("exact", "RUNNING");
    expect_job("twice", "RUNNING");
    expect_free("n1", "GPU=2");
    assert_contains(job("long")->reason, "only work whose time limit and grace end by");

    machine("n1")->stubborn = true;
    pass(FREE_MS - SECOND_MS);
    ck_assert_int_eq(estimate("big"), FREE_MS);
    ck_assert_int_eq(started("long") + started("endless") + started("restarts"), 0);
    pass(SECOND_MS + LINGER_MS);
    expect_job("big", "RUNNING");
    ck_assert_int_eq(estimate("big"), UNKNOWN);
}

TEST(short_jobs_behind_long_ones_of_their_shape_go_in_the_order_they_came)
{
    let_big_wait();
    submit("filler", "GPU=4", .time_limit_ms = SHORT_MS);
    submit("long", "GPU=1", .time_limit_ms = LONG_MS);
    submit("first", "GPU=2", .time_limit_ms = SHORT_MS);
    submit("second", "GPU=1", .time_limit_ms = SHORT_MS);
    submit("third", "GPU=1", .time_limit_ms = SHORT_MS);
    submit("fourth", "GPU=2", .time_limit_ms = SHORT_MS);
    submit("fifth", "GPU=1", .time_limit_ms = SHORT_MS);
    finish("filler");
    ck_assert_int_eq(started("first") + started("second") + started("third"), 3);
    finish("first");
    expect_job("fourth", "RUNNING");
    finish("second");
    expect_job("fifth", "RUNNING");
    expect_job("long", "PENDING");
}

TEST(a_long_job_may_have_what_the_first_group_will_not_need)
{
    begin_on(1);
    submit("holder", "GPU=6", .time_limit_ms = HOLDER_MS);
    submit("big", "GPU=7");
    submit("spare", "GPU=1");
    submit("too-many", "GPU=1");
    expect_job("spare", "RUNNING");
    expect_job("too-many", "PENDING");
    ck_assert_int_eq(estimate("big"), FREE_MS);
}

TEST(an_earmark_moves_to_a_node_that_will_be_free_as_soon)
{
    begin_on(2);
    submit("early", "GPU=1", .time_limit_ms = LONG_MS);
    submit("beside", "GPU=7", .time_limit_ms = HOLDER_MS);
    submit("holder", "GPU=4", .time_limit_ms = HOLDER_MS);
    submit("big", "GPU=8");
    submit("long", "GPU=4");
    expect_job("long", "PENDING");
    finish("early");
    expect_job("long", "RUNNING");
    ck_assert_int_eq(estimate("big"), FREE_MS);
}

TEST(an_array_shows_the_start_of_its_next_job)
{
    let_big_wait();
    struct operation sweep = submission("sweep", "GPU=8", .time_limit_ms = SHORT_MS);
    sweep.job_submit.spec.array = &(struct array_spec){.ranges = {(uint32_t[]){0, 999}, 2}};
    sweep.job_submit.id = array_id_from(sweep.job_submit.id);
    fixture.jobs.items[fixture.jobs.count - 1].id = sweep.job_submit.id;
    change(sweep);
    ck_assert_int_eq(job("sweep")->estimated_start - began_ms, FREE_MS + SHORT_MS + GRACE_MS);
}

TEST(the_start_comes_forward_when_work_ends_early)
{
    let_big_wait();
    submit("short", "GPU=1", .time_limit_ms = SHORT_MS);
    finish("holder");
    ck_assert_int_eq(estimate("big"), SHORT_MS + GRACE_MS);
    submit("longer", "GPU=1", .time_limit_ms = 2 * SHORT_MS);
    expect_job("longer", "PENDING");
}

TEST(where_an_end_is_unknown_there_is_no_estimate_and_others_pass)
{
    begin_on(1);
    submit("timed", "GPU=2", .time_limit_ms = HOLDER_MS);
    create("pool", "GPU=2");
    submit("in-pool", "GPU=2", .group = "pool", .time_limit_ms = SHORT_MS);
    submit("big", "GPU=8");
    ck_assert_int_eq(estimate("big"), UNKNOWN);
    submit("long", "GPU=1", .time_limit_ms = LONG_MS);
    expect_job("long", "RUNNING");
    remove_group("pool");
    ck_assert_int_eq(estimate("big"), LONG_MS + GRACE_MS);
}

TEST(a_first_group_that_ends_a_later_ones_start_has_the_earmark_at_once)
{
    begin_on(1);
    add_node("n2", "CPU=1");
    create("early", "GPU=4");
    submit("big", "GPU=8");
    create("passer", "GPU=4");
    submit("holder", "CPU=1", .time_limit_ms = HOLDER_MS);
    submit("later", "CPU=1");
    ck_assert_int_eq(estimate("later"), FREE_MS);
    remove_group("early");
    assert_contains(job("big")->reason, "it has earmarked the room it needs");
    ck_assert_int_eq(estimate("later"), UNKNOWN);
}

TEST(a_start_stands_however_many_go_ahead_that_can_have_none)
{
    begin_on(1);
    add_node("n2", "CPU=8");
    create("pool", "GPU=8");
    submit("holder", "CPU=4", .time_limit_ms = HOLDER_MS);
    submit("big", "CPU=8");
    for (int i = 1; i <= 12; i++)
        create(text("ahead%d", i), "GPU=1", .priority = i);
    submit("endless", "CPU=1");
    expect_job("endless", "PENDING");

    /* It is still worked out anew, and given up when it is no longer known. */
    rank("holder", 0)->in_kernel = true;
    pass(FREE_MS + MINUTE_MS);
    expect_job("endless", "RUNNING");
}

TEST(restarts_count_toward_an_end_and_a_requeue_does_not)
{
    begin_on(1);
    submit("holder", "GPU=8", .time_limit_ms = HOLDER_MS, .max_restarts = 1, .requeue = true);
    submit("next", "GPU=8");
    ck_assert_int_eq(estimate("next"), 2 * FREE_MS);
    pass(SHORT_MS);
    process_exit(rank("holder", 0), 1, "");
    pass(LINGER_MS);
    ck_assert_int_eq(estimate("next"), SHORT_MS + FREE_MS);
    pass(FREE_MS);
    expect_job("next", "RUNNING");
}

TEST(an_end_that_is_overdue_keeps_no_room_idle)
{
    let_big_wait();
    submit("long", "GPU=1", .time_limit_ms = LONG_MS);
    rank("holder", 0)->in_kernel = true;
    pass(FREE_MS - SECOND_MS);
    expect_job("long", "PENDING");
    pass(MINUTE_MS);
    expect_job("long", "RUNNING");
    ck_assert_int_eq(estimate("big"), UNKNOWN);
}

TEST(a_job_that_has_passed_cannot_be_lengthened_past_the_start)
{
    let_big_wait();
    submit("short", "GPU=1", .time_limit_ms = SHORT_MS);
    submit("long", "GPU=1", .time_limit_ms = LONG_MS);
    expect_refusal(set_limit("short", LONG_MS, 0), REFUSED, "has passed job big");
    expect_ok(set_limit("short", HOLDER_MS, 0));
    expect_ok(set_limit("long", SHORT_MS, 0));
    expect_job("long", "RUNNING");

    submit("longer", "GPU=1", .time_limit_ms = 2 * HOLDER_MS);
    expect_ok(set_limit("holder", 2 * HOLDER_MS, 0));
    ck_assert_int_eq(estimate("big"), HOLDER_MS + FREE_MS);
    expect_job("longer", "RUNNING");
    expect_ok(set_limit("short", LONG_MS, 1));
    ck_assert_int_eq(estimate("big"), LONG_MS + GRACE_MS);
}

TEST(a_limit_that_is_given_later_makes_an_end_known)
{
    begin_on(1);
    submit("holder", "GPU=4");
    submit("big", "GPU=8");
    expect_ok(set_limit("holder", HOLDER_MS, 0));
    ck_assert_int_eq(estimate("big"), FREE_MS);
}

TEST(a_start_outlasts_a_restart_at_which_one_node_is_late)
{
    begin_on(2);
    submit("late", "GPU=8", .time_limit_ms = HOLDER_MS);
    submit("holder", "GPU=4", .time_limit_ms = HOLDER_MS);
    submit("big", "GPU=8", .ranks = 2);
    pass(2 * SECOND_MS);
    struct machine *late = rank("late", 0)->machine;
    late->frozen = true;
    restart_head();
    submit("endless", "GPU=1");
    pass(SECOND_MS);
    late->frozen = false;
    pass(SECOND_MS);
    expect_state("endless", "PENDING");
    ck_assert_int_eq(estimate("big"), FREE_MS);
}

TEST(a_start_moves_with_the_clock)
{
    let_big_wait();
    world.now.wall_ms -= LONG_MS;
    submit("long", "GPU=1", .time_limit_ms = 2 * HOLDER_MS);
    expect_job("long", "PENDING");
    ck_assert_int_eq(estimate("big"), FREE_MS - LONG_MS);
}

TEST(a_higher_priority_goes_first_and_takes_the_date)
{
    let_big_wait();
    submit("urgent", "GPU=8", .priority = 1, .time_limit_ms = HOLDER_MS);
    ck_assert_int_eq(estimate("urgent"), FREE_MS);
    ck_assert_int_eq(estimate("big"), 2 * FREE_MS);
}

TEST(estimates_go_as_far_as_the_order_is_sure)
{
    let_big_wait();
    int64_t each_ms = SHORT_MS + GRACE_MS;
    submit("second", "GPU=6", .time_limit_ms = SHORT_MS);
    submit("third", "GPU=8");
    submit("fourth", "GPU=8");
    ck_assert_int_eq(estimate("second"), FREE_MS + each_ms);
    ck_assert_int_eq(estimate("third"), FREE_MS + 2 * each_ms);
    ck_assert_int_eq(estimate("fourth"), UNKNOWN);

    /* It may start beside the second, and then be in the way of the third. */
    submit("filler", "GPU=4", .time_limit_ms = HOLDER_MS);
    submit("small", "GPU=2", .time_limit_ms = SHORT_MS);
    ck_assert_int_eq(estimate("third"), FREE_MS + 2 * each_ms);
    ck_assert_int_eq(estimate("small"), UNKNOWN);
}

TEST(a_job_that_is_too_long_to_backfill_has_an_estimate_and_one_that_may_has_none)
{
    let_big_wait();
    submit("filler", "GPU=4", .time_limit_ms = SHORT_MS);
    submit("long", "GPU=4", .time_limit_ms = LONG_MS);
    submit("short", "GPU=4", .time_limit_ms = SHORT_MS);
    ck_assert_int_eq(estimate("long"), FREE_MS + SHORT_MS + GRACE_MS);
    ck_assert_int_eq(estimate("short"), UNKNOWN);
}

TEST(a_group_that_waits_for_victims_to_leave_has_no_estimate)
{
    begin_on(1);
    submit("holder", "GPU=4", .time_limit_ms = HOLDER_MS);
    submit("spot", "GPU=2", .preemptible = true);
    submit("urgent", "GPU=8", .priority = 1);
    submit("long", "GPU=1", .time_limit_ms = LONG_MS);
    ck_assert_int_eq(estimate("urgent"), UNKNOWN);
    pass(FREE_MS);
    expect_job("urgent", "RUNNING");
    ck_assert_int_eq(started("long"), 0);
}

TEST(freed_room_brings_the_start_forward_before_a_later_group_may_evict_into_it)
{
    begin_on(1);
    submit("holder", "GPU=8", .time_limit_ms = LONG_MS);
    add_node("n2", "GPU=8");
    create("pool", "GPU=4");
    submit("spot", "GPU=2", .preemptible = true);
    submit("short", "GPU=2", .time_limit_ms = SHORT_MS);
    submit("big", "GPU=8", .priority = 2);
    submit("endless", "GPU=6", .priority = 1);
    ck_assert_int_eq(estimate("big"), LONG_MS + GRACE_MS);
    remove_group("pool");
    pass(SHORT_MS + 2 * GRACE_MS);
    expect_job("big", "RUNNING");
    expect_job("endless", "PENDING");
}

static void submit_after(const char *gate, struct operation operation)
{
    operation.job_submit.spec.after =
        &(struct dependencies){.succeeded = {&(struct by_id){job_id(gate)}, 1}};
    change(operation);
}

/*
 * The queue is big, long, evictor, late. The two CPUs that are free are kept for the evictor, and
 * long would put off big. Early came before the evictor, and waits for the gate.
 */
static void let_evictor_split_a_line(int64_t early_limit_ms)
{
    begin_on(1);
    add_node("n2", "CPU=10")->stubborn = true;
    submit("first-gate", "GPU=1");
    submit("gate", "GPU=1");
    submit("holder", "CPU=4", .time_limit_ms = HOLDER_MS);
    submit("spot", "CPU=4", .priority = -1, .preemptible = true);
    submit_after("first-gate", submission("long", "CPU=2", .time_limit_ms = LONG_MS));
    submit_after("gate", submission("early", "CPU=2", .time_limit_ms = early_limit_ms));
    submit("evictor", "CPU=6");
    submit("big", "CPU=4", .priority = 1);
    submit("late", "CPU=2", .time_limit_ms = SHORT_MS);
    finish("first-gate");
    expect_free("n2", "CPU=2");
}

TEST(a_short_job_keeps_off_the_room_of_an_evictor_that_came_before_it)
{
    let_evictor_split_a_line(LONG_MS);
    ck_assert_int_eq(started("long") + started("late"), 0);
    pass(GRACE_MS + SECOND_MS);
    expect_job("big", "RUNNING");
}

TEST(that_does_not_hold_up_one_of_its_shape_that_is_let_in_before_the_evictor)
{
    let_evictor_split_a_line(SHORT_MS);
    finish("gate");
    expect_job("early", "RUNNING");
}

TEST(nor_one_there_whose_limit_is_shortened)
{
    let_evictor_split_a_line(LONG_MS);
    finish("gate");
    expect_job("early", "PENDING");
    expect_ok(set_limit("early", SHORT_MS, 0));
    expect_job("early", "RUNNING");
}

/* Nodes that take the work of users, and a member of team vision. */
static struct client *begin_with_member(int nodes)
{
    begin_on(0);
    for (int i = 1; i <= nodes; i++) {
        struct machine *added = machine_new(text("n%d", i), "GPU=8", "");
        added->spec.switches_accounts = true;
        machine_boot(added);
    }
    settle();
    began_ms = world.now.wall_ms;
    struct change_user add = {"ann", world_new_id(), .team = "vision", .max_priority = {true, 10}};
    change((struct operation){OPERATION_USER_ADD, .user_add = add});
    return client_new_as((struct principal){PRINCIPAL_USER, add.change});
}

static struct operation team_limit(const char *limit)
{
    struct set_team set = {{.name = "vision"}, .limit = true};
    struct error error;
    ck_assert(parse_resources(limit, &world.arena, &set.terms.limit, &error));
    return (struct operation){OPERATION_TEAM_SET, .team_set = set};
}

static void do_as(struct client *client, struct operation operation)
{
    struct ticket ticket = ask_as(client, operation);
    settle();
    expect_ok(result_of(ticket));
}

TEST(a_preemptible_teammate_that_backfills_leaves_the_limit_by_its_end)
{
    struct client *ann = begin_with_member(1);
    change(team_limit("GPU=6"));
    submit("holder", "GPU=4", .time_limit_ms = HOLDER_MS);
    do_as(ann, submission("big", "GPU=6", .priority = 1));
    do_as(ann, submission("spot", "GPU=1", .preemptible = true, .time_limit_ms = SHORT_MS));
    expect_job("spot", "RUNNING");
    submit("endless", "GPU=3");
    expect_job("endless", "PENDING");
    pass(FREE_MS);
    expect_job("big", "RUNNING");
}

TEST(a_change_of_its_teams_terms_lets_no_later_group_evict_into_a_groups_start)
{
    struct client *ann = begin_with_member(1);
    submit("holder", "GPU=4", .time_limit_ms = HOLDER_MS);
    submit("spot", "GPU=4", .preemptible = true);
    do_as(ann, submission("big", "GPU=8", .priority = 2));
    submit("endless", "GPU=4", .priority = 1);
    change(team_limit("GPU=16"));
    pass(FREE_MS);
    ck_assert_int_eq(started("endless"), 0);
    expect_job("big", "RUNNING");
}

TEST(nor_does_it_lose_a_start_that_waits_only_for_the_last_release)
{
    struct client *ann = begin_with_member(1);
    submit("holder", "GPU=4", .time_limit_ms = HOLDER_MS);
    do_as(ann, submission("big", "GPU=8"));
    process_exit(rank("holder", 0), 0, "");
    while (job("holder")->state != JOB_SUCCEEDED)
        ck_assert(take_steps(1));
    machine("n1")->cable = CABLE_HOLDS;
    change(team_limit("GPU=16"));
    expect_job("big", "PENDING");
    ck_assert_int_eq(estimate("big"), 0);
}

TEST(a_damaged_group_of_a_revoked_user_has_no_known_end)
{
    struct client *ann = begin_with_member(2);
    do_as(ann, submission("holder", "GPU=6", .ranks = 2, .time_limit_ms = HOLDER_MS));
    struct machine *lost = rank("holder", 1)->machine;
    rank("holder", 0)->machine->stubborn = true;
    change((struct operation){OPERATION_USER_REVOKE,
                              .user_revoke = {"ann", .change = world_new_id()}});
    remove_node(lost->spec.name);
    submit("big", "GPU=8");
    ck_assert_int_eq(estimate("big"), UNKNOWN);
}

/* The first group's start is lost with n2, and the room that is yielded on n1 would do for it. */
TEST(a_group_that_ends_a_later_ones_claim_does_not_pass_the_first_into_that_room)
{
    begin_on(0);
    add_node("n2", "GPU=20");
    create("keeper", "GPU=8");
    submit("holder", "GPU=8", .time_limit_ms = HOLDER_MS);
    add_node("n1", "GPU=8");
    add_node("n3", "CPU=1");
    submit("timed", "CPU=1", .time_limit_ms = LONG_MS);
    create("yielder", "2:GPU=4", .strategy = STRATEGY_STRICT_SPREAD, .on_loss = ON_LOSS_YIELD);
    submit("big", "GPU=8", .priority = 1);
    ck_assert_int_eq(estimate("big"), FREE_MS);

    machine("n1")->cable = CABLE_HOLDS;
    machine_power_off(machine("n2"));
    remove_node("n2");
    expect_group("yielder", "RESCHEDULING - -");
    submit("endless", "GPU=4", .priority = 1);
    machine("n1")->cable = CABLE_WORKS;
    pass(LINGER_MS);
    expect_job("big", "RUNNING");
    expect_job("endless", "PENDING");
}
