/* Guarantees, limits, fair order and the record of usage. */
#include "client/parse/values.h"
#include "coordinator/core/state/charges.h"
#include "coordinator/core/state/state.h"
#include "tests/unit/coordinator/fixture.h"

enum {
    HOUR_MS = 60 * MINUTE_MS,
    MIN_RUNTIME_MS = 20 * SECOND_MS,
};

static struct client *ann; /* of team vision */
static struct client *bob; /* of team speech */
static struct client *cat; /* likewise */

static struct client *add_member(const char *name, const char *team)
{
    struct change_user add = {name, world_new_id(), .team = team, .max_priority = {true, 10}};
    change((struct operation){OPERATION_USER_ADD, .user_add = add});
    return client_new_as((struct principal){PRINCIPAL_USER, add.change});
}

static void add_shared_node(const char *name, const char *resources)
{
    struct machine *added = machine_new(name, resources, "");
    added->spec.switches_accounts = true;
    machine_boot(added);
    settle();
}

static void begin_with_teams(void)
{
    begin();
    add_shared_node("n1", "CPU=8,GPU=8");
    ann = add_member("ann", "vision");
    bob = add_member("bob", "speech");
    cat = add_member("cat", "speech");
}

static struct operation team_call(const char *name, const char *guarantee, const char *limit)
{
    struct set_team set = {
        {name, .min_runtime_ms = MIN_RUNTIME_MS}, true, true, .min_runtime = true};
    struct error error;
    ck_assert(parse_resources(guarantee, &world.arena, &set.terms.guarantee, &error));
    ck_assert(parse_resources_with_zeros(limit, &world.arena, &set.terms.limit, &error));
    return (struct operation){OPERATION_TEAM_SET, .team_set = set};
}

static void set_team(const char *name, const char *guarantee, const char *limit)
{
    change(team_call(name, guarantee, limit));
}

static const struct result *call_by(struct client *client, struct operation operation)
{
    struct ticket ticket = ask_as(client, operation);
    settle();
    return result_of(ticket);
}

#define create_by(client, ...) expect_ok(call_by((client), creation(__VA_ARGS__)))
#define submit_by(client, ...) expect_ok(call_by((client), submission(__VA_ARGS__)))

static double gpu_seconds(enum usage_key by, const char *name, int64_t since_ms)
{
    double seconds = 0;
    struct read_usage read = {by, .since_ms = {since_ms > 0, since_ms}};
    do {
        const struct usage_page *page =
            &fetch((struct operation){OPERATION_USAGE, .usage = read})->usage;
        EACH (row, page->items)
            EACH (total, row->hours)
                if (strcmp(row->name, name) == 0 && strcmp(total->name, "GPU") == 0)
                    seconds += total->hours * 3600;
        read.after = page->next;
    } while (read.after.key);
    return seconds;
}

#define expect_usage(by, name, since_ms, expected) \
    ck_assert_double_eq_tol(gpu_seconds((by), (name), (since_ms)), (expected), 0.1)

TEST(the_newest_borrowed_work_gives_way_after_its_minimum_run_time)
{
    begin_with_teams();
    set_team("vision", "GPU=4", "");
    set_team("speech", "GPU=4", "");
    for (int i = 0; i < 4; i++)
        create_by(bob, text("b%d", i), "GPU=2");
    create_by(ann, "first", "GPU=2");
    assert_contains(group("first")->reason, "team vision holds 0 of its guarantee of 4 GPUs");
    pass(MIN_RUNTIME_MS - SECOND_MS);
    expect_state("first", "PENDING");
    pass(2 * SECOND_MS);
    expect_state("first", "CREATED");
    expect_state("b2", "CREATED");
    assert_contains(group("b3")->reason, "team vision is under its guarantee");

    create_by(ann, "second", "GPU=2");
    create_by(ann, "third", "GPU=2", .priority = 5);
    pass(MINUTE_MS);
    expect_state("second", "CREATED");
    expect_state("third", "PENDING");
    expect_state("b0", "CREATED");
    expect_state("b1", "CREATED");
}

TEST(work_without_gpus_gives_way_if_it_holds_the_cpus_that_guaranteed_gpus_need)
{
    begin_with_teams();
    set_team("vision", "GPU=4", "");
    set_team("speech", "GPU=4", "");
    create_by(bob, "older", "CPU=4");
    create_by(bob, "newer", "CPU=4");
    create_by(ann, "no-gpu", "CPU=2");
    pass(MINUTE_MS);
    expect_state("no-gpu", "PENDING");
    remove_group("no-gpu");

    create_by(ann, "train", "CPU=2,GPU=4");
    pass(SECOND_MS);
    expect_state("train", "CREATED");
    expect_state("older", "CREATED");
    assert_contains(group("newer")->reason, "team vision is under its guarantee");
}

TEST(preemption_does_not_go_round_through_a_teammate_without_gpus)
{
    begin_with_teams();
    set_team("speech", "GPU=4", "");
    set_team("vision", "", "");
    create_by(bob, "trainer", "CPU=4,GPU=1", .preemptible = true, .priority = -1);
    create_by(ann, "other", "CPU=4", .priority = 1);
    create_by(cat, "teammate", "CPU=4", .preemptible = true);
    pass(5 * MIN_RUNTIME_MS);
    expect_state("teammate", "PENDING");
    ck_assert_uint_eq(group("trainer")->stats.scheduling_attempt, 1);
    ck_assert_uint_eq(group("other")->stats.scheduling_attempt, 1);
}

TEST(nor_through_a_teammate_that_is_too_large_for_the_guarantee)
{
    begin_with_teams();
    set_team("speech", "GPU=4", "");
    set_team("vision", "GPU=4", "");
    create_by(bob, "spot", "CPU=6,GPU=2", .preemptible = true);
    create_by(cat, "large", "GPU=8", .priority = 1);
    expect_state("large", "CREATED");
    create_by(ann, "other", "CPU=6,GPU=2", .priority = -1);
    pass(5 * MIN_RUNTIME_MS);
    expect_state("spot", "CREATED");
    ck_assert_uint_eq(group("large")->stats.scheduling_attempt, 1);
}

TEST(a_group_that_loses_borrowed_room_preempts_teammates_to_get_within_the_guarantee)
{
    begin_with_teams();
    set_team("speech", "GPU=4", "");
    set_team("vision", "GPU=4", "");
    for (int i = 0; i < 4; i++)
        create_by(bob, text("spot%d", i), "GPU=1", .preemptible = true);
    create_by(cat, "urgent", "GPU=3", .priority = 1);
    create_by(ann, "other", "GPU=3");
    pass(5 * MIN_RUNTIME_MS);
    expect_state("other", "CREATED");
    expect_state("urgent", "CREATED");
    ck_assert_uint_eq(group("urgent")->stats.scheduling_attempt, 2);
    expect_free("n1", "CPU=8,GPU=0");
}

TEST(one_that_cannot_get_within_it_still_preempts_other_work)
{
    begin_with_teams();
    set_team("speech", "GPU=2", "");
    set_team("vision", "GPU=4", "");
    create_by(bob, "spot", "GPU=1", .preemptible = true, .priority = -1);
    create("filler", "GPU=3", .priority = 1);
    create_by(cat, "large", "GPU=4", .priority = 1);
    pass(MIN_RUNTIME_MS);
    create_by(ann, "other", "GPU=2");
    expect_state("large", "RESCHEDULING");
    create("small", "GPU=2", .preemptible = true);
    expect_state("small", "CREATED");
    remove_group("other");
    expect_state("large", "CREATED");
    expect_state("spot", "CREATED");
}

/* Without a restart, and with one. */
TEST_REPEATED(a_group_that_has_moved_is_counted_against_the_guarantee_last, 2)
{
    begin_with_teams();
    set_team("speech", "GPU=8", "");
    set_team("vision", "GPU=8", "");
    create_by(bob, "mover", "GPU=8");
    add_shared_node("n2", "CPU=8,GPU=8");
    create_by(bob, "stayer", "GPU=8");
    add_shared_node("n3", "GPU=8");
    create_by(ann, "waiter", "CPU=1,GPU=8");
    drain_node("n1", (struct drain_node){0});
    expect_group("mover", "CREATED n3");
    if (_i)
        restart_head();
    pass(2 * MIN_RUNTIME_MS);
    expect_group("stayer", "CREATED n2");
}

TEST(no_more_is_taken_back_than_the_guarantee_while_victims_leave)
{
    begin_with_teams();
    set_team("vision", "GPU=2", "");
    set_team("speech", "", "");
    for (int i = 0; i < 4; i++)
        submit_by(bob, text("b%d", i), "GPU=2");
    pass(MIN_RUNTIME_MS);
    fixture.stepping = true;
    for (int i = 0; i < 4; i++)
        ask_as(ann, creation(text("a%d", i), "GPU=2"));
    fixture.stepping = false;
    pass(MINUTE_MS);
    expect_state("a0", "CREATED");
    for (int i = 0; i < 3; i++)
        ck_assert(!rank(text("b%d", i), 0)->signalled_us);
    expect_job("b3", "PENDING");
    remove_group("a0");
    for (int i = 1; i < 4; i++)
        remove_group(text("a%d", i));
    pass(MINUTE_MS);
    ck_assert_int_eq(running("b3"), 1);
}

TEST(work_within_a_guarantee_is_not_preempted_by_another_team)
{
    begin_with_teams();
    set_team("vision", "GPU=4", "");
    create_by(ann, "covered", "GPU=4", .preemptible = true);
    create_by(ann, "borrowed", "GPU=4", .preemptible = true);
    create_by(bob, "large", "GPU=8", .priority = 9);
    pass(MINUTE_MS);
    expect_state("large", "PENDING");
    create_by(bob, "small", "GPU=4", .priority = 9);
    expect_state("small", "CREATED");
    expect_state("covered", "CREATED");
}

TEST(a_victim_of_its_own_team_does_not_take_the_room_back)
{
    begin_with_teams();
    set_team("speech", "GPU=4", "GPU=8");
    submit_by(bob, "spot", "GPU=4", .preemptible = true);
    create_by(cat, "urgent", "GPU=8", .priority = 1);
    pass(MINUTE_MS);
    expect_state("urgent", "CREATED");
    ck_assert_int_eq(started("spot"), 1);
}

TEST(a_team_at_its_limit_preempts_only_its_own_work)
{
    begin_with_teams();
    set_team("speech", "", "GPU=4");
    create_by(bob, "own", "GPU=4", .preemptible = true);
    create_by(ann, "other", "GPU=4", .preemptible = true, .priority = -1);
    create_by(cat, "urgent", "GPU=4", .priority = 1);
    pass(SECOND_MS);
    expect_state("urgent", "CREATED");
    expect_state("other", "CREATED");
    expect_state("own", "RESCHEDULING");
}

TEST(a_user_over_a_limit_holds_up_nobody)
{
    begin_with_teams();
    set_team("speech", "", "GPU=2");
    for (int i = 0; i < 50; i++)
        create_by(bob, text("b%d", i), "GPU=2");
    create_by(bob, "huge", "GPU=3");
    ck_assert_str_eq(group("b1")->reason,
                     "team speech holds 2 of its limit of 2 GPUs, and this needs 2");
    assert_contains(group("huge")->reason, "until the limit is raised");
    create_by(ann, "same-shape", "GPU=2");
    create_by(cat, "no-gpu", "CPU=1");
    expect_state("same-shape", "CREATED");
    expect_state("no-gpu", "CREATED");

    restart_head();
    pass(SECOND_MS);
    expect_state("b1", "PENDING");
    remove_group("b0");
    expect_state("b1", "CREATED");
    expect_state("b2", "PENDING");
    change((struct operation){OPERATION_TEAM_REMOVE, .team_remove = {"speech"}});
    expect_state("b3", "CREATED");
}

/* In the second round the small groups are within the guarantee, and so before it in the queue. */
TEST_REPEATED(a_large_group_at_its_teams_limit_is_not_passed_for_ever, 2)
{
    begin_with_teams();
    set_team("speech", _i ? "GPU=2" : "", "GPU=4");
    create_by(bob, "small0", "GPU=1");
    create_by(bob, "large", "GPU=4");
    create_by(bob, "small1", "GPU=1");
    expect_state("small1", "CREATED");
    remove_group("small0");
    create_by(bob, "small2", "GPU=1");
    assert_contains(group("small2")->reason, "has earmarked 4 for group large");
    create_by(ann, "other-team", "GPU=4");
    create_by(bob, "no-gpu", "CPU=1");
    expect_state("other-team", "CREATED");
    expect_state("no-gpu", "CREATED");
    remove_group("small1");
    expect_state("large", "CREATED");
    remove_group("large");
    expect_state("small2", "CREATED");
}

TEST(an_earmark_on_a_limit_runs_out_behind_a_group_that_stays)
{
    begin_with_teams();
    world.core->options.earmark_limit_ms = MIN_RUNTIME_MS;
    set_team("speech", "", "GPU=4");
    create_by(bob, "older", "GPU=1");
    create_by(bob, "large", "GPU=4");
    create_by(bob, "resident", "GPU=1");
    remove_group("older");
    create_by(bob, "small", "GPU=1");
    pass(MIN_RUNTIME_MS - SECOND_MS);
    expect_state("small", "PENDING");
    pass(2 * SECOND_MS);
    expect_state("small", "CREATED");
}

TEST(teammates_use_a_limit_until_the_large_groups_start)
{
    begin_with_teams();
    set_team("speech", "", "GPU=4");
    submit_by(bob, "holder", "GPU=2", .time_limit_ms = MINUTE_MS);
    submit_by(bob, "large", "GPU=4");
    ck_assert_int_eq(job("large")->estimated_start, world.now.wall_ms + MINUTE_MS + GRACE_MS);
    submit_by(bob, "long", "GPU=1", .time_limit_ms = HOUR_MS);
    submit_by(bob, "short", "GPU=1", .time_limit_ms = MIN_RUNTIME_MS);
    expect_job("long", "PENDING");
    expect_job("short", "RUNNING");
    pass(MINUTE_MS + GRACE_MS);
    expect_job("large", "RUNNING");
}

TEST(a_later_teammate_does_not_preempt_its_way_into_an_earmarked_limit)
{
    begin_with_teams();
    set_team("speech", "", "GPU=4");
    submit_by(bob, "holder", "GPU=2", .time_limit_ms = MINUTE_MS);
    submit_by(bob, "spot", "GPU=1", .preemptible = true, .priority = -1,
              .time_limit_ms = MINUTE_MS);
    submit_by(bob, "large", "GPU=4");
    submit_by(bob, "endless", "GPU=2");
    pass(MINUTE_MS + 2 * GRACE_MS);
    expect_job("large", "RUNNING");
    expect_job("endless", "PENDING");
}

TEST(a_user_with_less_use_does_not_take_a_start_that_was_given)
{
    begin_with_teams();
    submit_by(bob, "holder", "GPU=4", .time_limit_ms = MINUTE_MS);
    submit_by(bob, "large", "GPU=8");
    pass(MIN_RUNTIME_MS);
    submit_by(cat, "endless", "GPU=1");
    restart_head();
    pass(MINUTE_MS);
    expect_job("large", "RUNNING");
}

TEST(nor_one_that_was_given_before_its_group_became_the_first)
{
    begin_with_teams();
    submit_by(bob, "for-good", "GPU=1");
    submit_by(bob, "holder", "GPU=4", .time_limit_ms = MINUTE_MS);
    submit_by(bob, "first", "GPU=8");
    submit_by(bob, "second", "GPU=7");
    pass(MIN_RUNTIME_MS);
    cancel_job("first");
    submit_by(cat, "endless", "GPU=1");
    pass(MINUTE_MS);
    expect_job("second", "RUNNING");
}

TEST(a_limit_of_zero_forbids_a_resource)
{
    begin_with_teams();
    set_team("speech", "", "GPU=0");
    create_by(bob, "gpu", "GPU=1");
    expect_state("gpu", "PENDING");
    change((struct operation){OPERATION_USER_SET,
                              .user_set = {"bob", world_new_id(), .team = "vision"}});
    expect_state("gpu", "CREATED");
    expect_refusal(call(team_call("speech", "GPU=2", "GPU=1")), INVALID, "above the limit of 1");
}

TEST(the_user_with_the_least_recent_use_goes_first)
{
    begin_with_teams();
    create_by(bob, "running", "GPU=8");
    create_by(bob, "early", "GPU=8");
    pass(10 * SECOND_MS);
    restart_head();
    pass(SECOND_MS);
    create_by(cat, "late", "GPU=8");
    create_by(cat, "later", "GPU=8");
    remove_group("running");
    expect_state("late", "CREATED");
    pass(20 * SECOND_MS);
    remove_group("late");
    expect_state("early", "CREATED");
}

TEST(logins_that_share_the_clusters_token_keep_the_order_of_arrival)
{
    begin_with_teams();
    create("running", "GPU=8", .user = "bob");
    create("early", "GPU=8", .user = "bob");
    pass(10 * SECOND_MS);
    create("late", "GPU=8", .user = "cat");
    remove_group("running");
    expect_state("early", "CREATED");
}

TEST(a_team_gives_and_bounds_time_limits)
{
    begin_with_teams();
    struct set_team set = {{"vision", .default_time_limit_ms = {true, 5 * SECOND_MS},
                            .max_time_limit_ms = {true, HOUR_MS}},
                           .default_time_limit = true,
                           .max_time_limit = true};
    change((struct operation){OPERATION_TEAM_SET, .team_set = set});
    expect_refusal(call_by(ann, submission("long", "CPU=1", .time_limit_ms = 2 * HOUR_MS)), REFUSED,
                   "above team vision's longest, 1h");
    submit_by(ann, "usual", "CPU=1");
    struct operation longer = {
        OPERATION_JOB_UPDATE,
        .job_update = {job_id("usual"), .time_limit_ms = {true, 2 * HOUR_MS}}};
    expect_refusal(call_by(ann, longer), REFUSED, "above team vision's longest, 1h");
    submit_by(bob, "free", "CPU=1");
    pass(MINUTE_MS);
    expect_job("usual", "FAILED 124");
    expect_job("free", "RUNNING");
}

TEST(usage_counts_each_attempt_and_not_the_wait_between_them)
{
    begin_with_teams();
    create_by(ann, "spot", "2:GPU=2", .preemptible = true);
    pass(10 * SECOND_MS);
    create_by(bob, "urgent", "GPU=8", .priority = 1);
    pass(5 * SECOND_MS);
    restart_head();
    pass(5 * SECOND_MS);
    remove_group("urgent");
    pass(3 * SECOND_MS);
    expect_usage(USAGE_BY_JOB, "spot", 0, 4 * 13);
    expect_usage(USAGE_BY_USER, "bob", 0, 8 * 10);
    expect_usage(USAGE_BY_TEAM, "speech", 5 * SECOND_MS, 8 * 2);
    expect_usage(USAGE_BY_TEAM, "vision", 15 * SECOND_MS, 4 * 5);
}

TEST_REPEATED(usage_counts_the_grace_time_for_which_room_stays_taken, 4)
{
    bool is_removed = _i & 1;
    begin_with_teams();
    machine("n1")->stubborn = true;
    submit_by(ann, "spot", "GPU=4", .preemptible = true);
    pass(20 * SECOND_MS);
    if (is_removed)
        remove_group("spot");
    create_by(bob, "urgent", "GPU=8", .priority = 1);
    pass(GRACE_MS / 2);
    expect_usage(USAGE_BY_JOB, "spot", 0, 4 * 25);
    if (_i & 2)
        restart_head();
    pass(GRACE_MS / 2 + 3 * SECOND_MS);
    expect_usage(USAGE_BY_JOB, "spot", 0, 4 * 30);
    expect_usage(USAGE_BY_TEAM, "vision", 0, 4 * 30);
    expect_usage(USAGE_BY_USER, "bob", 0, 8 * 3);
}

TEST(usage_follows_a_resize_and_a_change_of_team)
{
    begin_with_teams();
    create_by(ann, "growing", "GPU=1");
    pass(10 * SECOND_MS);
    change(resize_call("growing", "GPU=2", NULL));
    pass(10 * SECOND_MS);
    change((struct operation){OPERATION_USER_SET,
                              .user_set = {"ann", world_new_id(), .team = "speech"}});
    pass(5 * SECOND_MS);
    expect_usage(USAGE_BY_TEAM, "vision", 0, 10 + 30);
    expect_usage(USAGE_BY_TEAM, "speech", 0, 15);
}

TEST(a_jump_of_the_clock_is_not_charged)
{
    begin_with_teams();
    create_by(ann, "held", "GPU=1");
    pass(10 * SECOND_MS);
    world.now.wall_ms += HOUR_MS;
    pass(10 * SECOND_MS);
    remove_group("held");
    expect_usage(USAGE_BY_USER, "ann", 0, 20);
}

TEST(a_charge_that_is_cut_short_or_changed_is_read_within_its_bytes)
{
    struct arena arena = {0};
    struct resource gpus = {"GPU", AMOUNT_ONE};
    struct bytes whole =
        charge_encode(&(struct charge){1, 2, {{1}}, "name", "user", "team", {&gpus, 1}}, &arena);
    size_t without_amounts = whole.size - sizeof("GPU") - sizeof(int64_t);
    for (size_t size = 1; size <= whole.size; size++) {
        struct usage_sums sums = {.by = USAGE_BY_JOB, .arena = &arena};
        uint8_t *part = memcpy(must_allocate(1, size), whole.data, size);
        ck_assert_int_eq(usage_sums_add(&sums, (struct bytes){part, size}),
                         size == whole.size || size == without_amounts);
        part[size - 1] = 0xff;
        ck_assert(!usage_sums_add(&sums, (struct bytes){part, size}));
        usage_sums_end(&sums);
        free(part);
    }
    arena_clear(&arena);
}
