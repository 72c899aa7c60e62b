/*
 * What waiting and churn cost. Only this file looks inside the core, to read its count of placement
 * steps, which unlike a stopwatch gives the same figure on every run.
 */
#include "coordinator/core/schedule/forecast.h"
#include "coordinator/core/state/state.h"
#include "tests/unit/coordinator/fixture.h"

#include <malloc.h>
#include <sys/param.h>

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void);
#define allocated_bytes() __sanitizer_get_current_allocated_bytes()
#define CHURNED_GROUPS 40000
#else
#define allocated_bytes() (mallinfo2().uordblks + mallinfo2().hblkhd)
#define CHURNED_GROUPS 1000000
#endif

static uint64_t steps(void)
{
    return world.core->work->steps;
}

static uint64_t cost_of_coming_and_going(const char *bundles)
{
    uint64_t before = steps();
    create("brief", bundles);
    remove_group("brief");
    return steps() - before;
}

TEST(a_thousand_waiting_groups_cost_nothing_while_nothing_is_freed)
{
    begin();
    add_node("n1", "CPU=1");
    for (int i = 0; i <= 1000; i++)
        create(text("g%d", i), text("CPU=%.4f", 1 - i * 0.0001));
    pass(SECOND_MS);
    uint64_t before = steps();
    pass(MINUTE_MS);
    ck_assert_uint_eq(steps(), before);
}

TEST(a_release_does_not_judge_the_groups_that_could_not_use_it)
{
    begin();
    add_node("n1", "CPU=1");
    add_node("n2", "GPU=1");
    create("holder", "GPU=1");
    uint64_t alone = cost_of_coming_and_going("CPU=1");
    for (int i = 0; i < 1000; i++)
        create(text("g%d", i), text("GPU=%.4f", 1 - i * 0.0001), .priority = -1);
    ck_assert_uint_le(cost_of_coming_and_going("CPU=1"), 2 * alone);
}

static uint64_t cost_of_placing_together(int groups)
{
    add_node("n2", text("CPU=%d", groups));
    create("holder", text("CPU=%d", groups));
    for (int i = 0; i < groups; i++)
        create(text("g%d", i), "CPU=1");
    uint64_t before = steps();
    remove_group("holder");
    expect_state(text("g%d", groups - 1), "CREATED");
    return steps() - before;
}

TEST(groups_that_pass_a_waiting_one_together_do_not_each_pay_for_its_review)
{
    begin();
    uint64_t alone = cost_of_placing_together(200);

    begin();
    add_node("n1", "GPU=1");
    create("older", "GPU=1");
    create("waiter", "GPU=1");
    ck_assert_uint_le(cost_of_placing_together(200), alone + alone / 4);
}

/* Steps for each, when so many of two sizes queue in one group and then take their turns. */
static double cost_of_a_turn_in_a_group(int count, bool bare)
{
    begin();
    world.intercept = NULL;
    add_node("n1", "CPU=4");
    create("pool", "CPU=4");
    submit("holder", "CPU=4", .group = "pool");
    struct operation sizes[] = {submission("", "CPU=1", .group = "pool", .bare = bare),
                                submission("", "CPU=2", .group = "pool", .bare = bare)};
    struct id *ids = ARENA_NEW(&world.arena, struct id, count);
    uint64_t before = steps();
    for (int i = 0; i < count; i++) {
        sizes[i % 2].job_submit.id = ids[i] = world_new_id();
        client_ask(fixture.user, sizes[i % 2]);
        settle();
        client_forget_calls(fixture.user);
    }
    cancel_job("holder");
    for (int i = 0; i < count; i++) {
        ck_assert_int_eq(job_find(world.core, ids[i])->progress.state, JOB_RUNNING);
        client_ask(fixture.user, (struct operation){OPERATION_JOB_CANCEL, .job_cancel = {ids[i]}});
        settle();
        client_forget_calls(fixture.user);
    }
    return (double)(steps() - before) / count;
}

TEST_REPEATED(a_job_or_lease_costs_no_more_in_a_queue_of_ten_times_the_length, 2)
{
    double few = cost_of_a_turn_in_a_group(100, _i);
    ck_assert_double_ge(few, 1);
    ck_assert_double_lt(cost_of_a_turn_in_a_group(1000, _i), 1.1 * few);
}

/* A big job has a start. So many others run elsewhere, and so many are too long to pass it. */
static void crowd_around_a_start(int running, int waiting)
{
    begin();
    world.intercept = NULL;
    add_node("n1", "CPU=2");
    add_node("n2", text("slot=%d", running));
    submit("holder", "CPU=1", .time_limit_ms = 10 * MINUTE_MS);
    submit("big", "CPU=2", .time_limit_ms = MINUTE_MS);
    for (int i = 0; i < running + waiting; i++) {
        ask(submission("", i < running ? "slot=1" : "CPU=1", .time_limit_ms = 60 * MINUTE_MS + i));
        settle();
        client_forget_calls(fixture.user);
    }
    pass(SECOND_MS);
}

static uint64_t cost_of_backfill(int count)
{
    crowd_around_a_start(count, count);
    uint64_t before = steps();
    submit("short", "CPU=1", .time_limit_ms = MINUTE_MS);
    ck_assert_int_eq(running("short"), 1);
    cancel_job("short");
    pass(SECOND_MS);
    return steps() - before;
}

TEST(backfill_costs_no_more_among_ten_times_the_jobs)
{
    uint64_t few = cost_of_backfill(50);
    ck_assert_uint_le(cost_of_backfill(500), few + few / 10);
}

static uint64_t cost_of_all_estimates(int waiting)
{
    crowd_around_a_start(1, waiting);
    uint64_t before = steps();
    int known = 0;
    EACH_IN_CHAIN (waiter, world.core->groups.catalog.live, struct group, entry.in_catalog)
        known += group_estimated_start(world.core, waiter) != 0;
    ck_assert_int_eq(known, 100);
    return steps() - before;
}

TEST(estimates_cost_no_more_in_a_queue_of_ten_times_the_length)
{
    uint64_t few = cost_of_all_estimates(100);
    ck_assert_uint_le(cost_of_all_estimates(1000), few);
}

/* There is room enough in all, but the nodes are odd and the bundles even, which wastes too much.
 */
static void create_hopeless_group(void)
{
    enum {
        NODES = 10,
        BUNDLES = 40
    };
    int left = -2;
    for (int i = 0; i < NODES; i++) {
        add_node(text("n%d", i), text("CPU=%d", 1001 + 2 * i));
        left += 1001 + 2 * i;
    }
    struct sentence bundles = {0};
    for (int i = 0; i < BUNDLES - 1; i++) {
        sentence_add(&bundles, "CPU=%d ", 212 + 2 * i);
        left -= 212 + 2 * i;
    }
    create("hopeless", text("%sCPU=%d", bundles.text, left));
}

TEST(a_hopeless_group_does_not_pay_for_its_search_at_every_release)
{
    begin();
    create_hopeless_group();
    uint64_t search = steps();
    expect_state("hopeless", "PENDING");
    assert_contains(group("hopeless")->reason, "hit its bound");

    uint64_t before = steps();
    for (int i = 0; i < 500; i++) {
        create("brief", "CPU=1");
        expect_state("brief", "CREATED");
        remove_group("brief");
        pass(10);
    }
    ck_assert_uint_lt(steps() - before, 10 * search);

    add_node("roomy", "CPU=20000");
    pass(MINUTE_MS);
    expect_state("hopeless", "CREATED");
}

/* Most are removed while they wait, which keeps a million to some seconds. */
static void churn(int groups)
{
    enum {
        BATCH = 500
    };
    struct operation making = creation("", "CPU=1");
    struct id ids[BATCH];
    for (; groups > 0; groups -= BATCH) {
        for (int i = 0; i < BATCH; i++) {
            making.group_create.id = ids[i] = world_new_id();
            client_ask(fixture.user, making);
        }
        settle();
        for (int i = 0; i < BATCH; i++)
            client_ask(fixture.user,
                       (struct operation){OPERATION_GROUP_REMOVE, .group_remove = {ids[i]}});
        pass(10);
        client_forget_calls(fixture.user);
    }
}

TEST(a_million_groups_leave_the_coordinator_as_small_and_quick_as_twenty_thousand)
{
    begin();
    world.intercept = NULL;
    world.disk.loses_history = true;
    add_node("n1", "CPU=8");
    churn(20000);
    pass(MINUTE_MS);
    size_t bytes = allocated_bytes();
    unsigned records = HASH_COUNT(world.disk.records);
    uint64_t cost = cost_of_coming_and_going("CPU=1");

    churn(CHURNED_GROUPS - 20000);
    pass(MINUTE_MS);
    ck_assert_uint_eq(HASH_COUNT(world.disk.records), records);
    ck_assert_uint_le(allocated_bytes(), bytes + MAX(bytes / 20, (size_t)CHURNED_GROUPS));
    ck_assert_uint_eq(cost_of_coming_and_going("CPU=1"), cost);
    ck_assert_int_ge(status()->groups.items[GROUP_REMOVED].count, CHURNED_GROUPS);
    expect_books_agree();
}
