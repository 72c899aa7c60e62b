/* Jobs that wait for others, and arrays. */
#include "client/parse/values.h"
#include "common/random.h"
#include "coordinator/core/state/state.h"
#include "tests/unit/coordinator/fixture.h"

struct ties {
    const char *array;
    const char *after;
    const char *after_any;
};

/* "sweep.7" is a member. */
static struct id id_of(const char *name)
{
    const char *dot = strchr(name, '.');
    return dot ? member_id(job_id(text("%.*s", (int)(dot - name), name)),
                           (uint32_t)strtol(dot + 1, NULL, 10))
               : job_id(name);
}

static struct by_id_list list_of(const char *name)
{
    struct by_id_list list = {ARENA_NEW(&world.arena, struct by_id, 1), 0};
    if (name)
        list.items[list.count++].id = id_of(name);
    return list;
}

static struct index_list ranges_of(const char *indices, uint32_t *limit)
{
    struct index_list ranges;
    ck_assert(parse_array(indices, "", &world.arena, &ranges, limit, &(struct error){0}));
    return ranges;
}

static void submit_tied(struct operation operation, struct ties ties)
{
    struct job_spec *spec = &operation.job_submit.spec;
    struct dependencies after = {list_of(ties.after), list_of(ties.after_any)};
    struct array_spec array = {0};
    spec->after = ties.after || ties.after_any ? &after : NULL;
    if (ties.array) {
        array.ranges = ranges_of(ties.array, &array.limit);
        spec->array = &array;
        fixture.jobs.items[fixture.jobs.count - 1].id = operation.job_submit.id =
            array_id_from(operation.job_submit.id);
    }
    change(operation);
}
#define tie(operation, ...) submit_tied(operation, (struct ties){__VA_ARGS__})

static const struct job_view *show(const char *name)
{
    return &fetch((struct operation){OPERATION_JOB_SHOW, .job_show = {id_text(id_of(name)).text}})
                ->job;
}

#define expect_shown(name, expected) \
    ck_assert_str_eq(job_state_names.items[show(name)->state], expected)

/* Pending, running, succeeded, failed and cancelled. */
static const char *counts(const char *name)
{
    const struct array_view *array = show(name)->array;
    return text("%u %u %u %u %u", array->pending, array->running, array->succeeded, array->failed,
                array->cancelled);
}

static struct process *process_of(const char *name)
{
    struct named_id named = {name, id_of(name)};
    VECTOR_PUSH(fixture.jobs, named);
    return rank(name, 0);
}

static void finish(const char *name, uint32_t exit_code)
{
    process_exit(process_of(name), exit_code, NULL);
    pass(10);
}

static void cancel_part(const char *name, const char *indices)
{
    change((struct operation){OPERATION_ARRAY_CANCEL,
                              .array_cancel = {job_id(name), ranges_of(indices, NULL)}});
}

static const struct result *rerun(const char *name, const char *as)
{
    struct rerun_job terms = {array_id_from(world_new_id()), id_of(name), world_new_id(),
                              .detached = true};
    VECTOR_PUSH(fixture.jobs, (struct named_id){as, terms.id});
    const struct result *result = call((struct operation){OPERATION_JOB_RERUN, .job_rerun = terms});
    settle();
    return result;
}

/* Nothing that has ended stays in memory for more than a second. */
static void begin_filing(void)
{
    begin_with((struct coordinator_options){.remembered = 1});
    add_node("n1", "CPU=4");
}

TEST(a_job_that_waits_for_another_holds_and_earmarks_nothing_and_outlasts_a_restart)
{
    begin_filing();
    submit("prepare", "CPU=1");
    submit("fetch", "CPU=1");
    tie(submission("train", "CPU=4", .priority = 5), .after = "prepare", .after_any = "fetch");
    submit("small", "CPU=1", .preemptible = true);
    finish("fetch", 1);
    submit("later", "CPU=2");
    expect_job("later", "RUNNING");
    pass(2 * SECOND_MS);
    restart_head();
    assert_contains(job("train")->reason, "it waits for job prepare (RUNNING) to succeed");
    assert_contains(group("train")->reason, "job prepare");
    finish("later", 0);
    expect_job("small", "RUNNING");
    finish("prepare", 0);
    pass(GRACE_MS);
    expect_job("train", "RUNNING");
    expect_books_agree();
}

TEST(a_failure_cancels_the_whole_chain_but_not_what_waits_for_any_end)
{
    begin_filing();
    create("pool", "CPU=2");
    submit("first", "CPU=1");
    tie(submission("second", "CPU=1"), .after = "first");
    tie(submission("third", "CPU=1", .group = "pool"), .after = "second");
    tie(submission("tidy", "CPU=1", .group = "pool"), .after_any = "third");
    expect_job("tidy", "PENDING");
    finish("first", 3);
    expect_job("second", "CANCELLED 125");
    assert_contains(job("second")->reason, "after job first had succeeded, and that FAILED");
    expect_job("third", "CANCELLED 125");
    expect_job("tidy", "RUNNING");
    expect_refusal(rerun("second", "again"), REFUSED, "submit it anew");
}

TEST(a_job_may_wait_for_one_that_is_in_the_history_but_not_for_an_unknown_one)
{
    begin_filing();
    submit("good", "CPU=1");
    submit("bad", "CPU=1");
    finish("good", 0);
    finish("bad", 1);
    pass(3 * SECOND_MS);
    ck_assert_ptr_null(job_find(world.core, job_id("good")));
    tie(submission("next", "CPU=1"), .after = "good", .after_any = "good");
    tie(submission("never", "CPU=1"), .after = "bad");
    expect_job("next", "RUNNING");
    expect_job("never", "CANCELLED 125");

    struct operation lost = submission("lost", "CPU=1");
    lost.job_submit.spec.after = &(struct dependencies){.ended = list_of("lost")};
    expect_refusal(call(lost), NOT_FOUND, "there is no job");
}

TEST(an_array_keeps_to_its_limit_through_a_restart_and_ends_with_its_first_failure)
{
    begin_filing();
    tie(submission("sweep", "CPU=1"), .array = "0-3,7%2");
    tie(submission("report", "CPU=1"), .after_any = "sweep");
    tie(submission("seventh", "CPU=1"), .after = "sweep.7");
    ck_assert_str_eq(counts("sweep"), "3 2 0 0 0");
    finish("sweep.1", 5);
    pass(3 * SECOND_MS);
    restart_head();
    ck_assert_str_eq(counts("sweep"), "2 2 0 1 0");
    ck_assert_str_eq(variable(process_of("sweep.2"), "GANGWAY_ARRAY_INDEX"), "2");
    finish("sweep.0", 4);
    finish("sweep.2", 0);
    finish("sweep.7", 0);
    expect_job("seventh", "RUNNING");
    expect_job("report", "PENDING");
    finish("sweep.3", 0);
    expect_job("sweep", "FAILED 5");
    expect_job("report", "RUNNING");

    pass(3 * SECOND_MS);
    expect_shown("sweep.1", "FAILED");
    expect_ok(rerun("sweep", "again"));
    ck_assert_str_eq(show("again")->array->indices, "0-1");
    finish("again.0", 0);
    finish("again.1", 0);
    expect_refusal(rerun("again", "third"), REFUSED, "no job of array sweep has failed");
}

TEST(a_large_array_is_a_few_records_and_one_row_and_can_be_cancelled_in_part)
{
    begin_filing();
    tie(submission("sweep", "CPU=1"), .array = "0-99999");
    ck_assert_str_eq(counts("sweep"), "99996 4 0 0 0");
    ck_assert_uint_lt(HASH_COUNT(world.disk.records), 100);
    ck_assert_int_eq(status()->jobs.items[JOB_PENDING].count, 99996);
    ck_assert_uint_eq(fetch((struct operation){.kind = OPERATION_JOB_LIST})->jobs.items.count, 1);

    cancel_part("sweep", "3-49999,60000");
    change((struct operation){OPERATION_JOB_CANCEL, .job_cancel = {id_of("sweep.50040")}});
    pass(GRACE_MS);
    ck_assert_str_eq(show("sweep")->array->running_indices, "0-2,50000");
    ck_assert_str_eq(show("sweep")->array->cancelled_indices, "3-49999,50040,60000");
    expect_shown("sweep.60001", "PENDING");
    cancel_job("sweep");
    pass(GRACE_MS);
    expect_job("sweep", "CANCELLED 125");
    ck_assert_str_eq(counts("sweep"), "0 0 0 0 100000");
    expect_shown("sweep.60001", "CANCELLED");
    expect_free("n1", "CPU=4");
}

TEST(room_for_many_goes_to_an_array_before_work_of_a_lower_priority)
{
    begin();
    add_node("n1", "CPU=100");
    create("holder", "CPU=100");
    submit("low", "CPU=1");
    tie(submission("sweep", "CPU=1", .priority = 1), .array = "1-150");
    remove_group("holder");
    ck_assert_str_eq(counts("sweep"), "50 100 0 0 0");
    expect_job("low", "PENDING");
}

TEST(an_array_waits_for_a_job_and_goes_with_its_group)
{
    begin_filing();
    create("pool", "CPU=2");
    submit("prepare", "CPU=1");
    tie(submission("sweep", "CPU=1", .group = "pool"), .array = "0-99", .after = "prepare");
    ck_assert_str_eq(counts("sweep"), "100 0 0 0 0");
    finish("prepare", 0);
    ck_assert_str_eq(counts("sweep"), "98 2 0 0 0");
    remove_group("pool");
    pass(GRACE_MS);
    expect_job("sweep", "CANCELLED 125");
}

TEST(an_update_reaches_an_arrays_jobs_and_forgetting_it_deletes_them)
{
    begin_filing();
    tie(submission("sweep", "CPU=4"), .array = "0-1%1");
    struct update_job update = {job_id("sweep"), .time_limit_ms = {true, MINUTE_MS}};
    change((struct operation){OPERATION_JOB_UPDATE, .job_update = update});
    pass(3 * MINUTE_MS);
    expect_job("sweep", "FAILED 124");
    ck_assert_str_eq(counts("sweep"), "0 0 0 2 0");
    change((struct operation){OPERATION_JOB_FORGET, .job_forget = {job_id("sweep")}});
    pass(SECOND_MS);
    ck_assert_int_eq(status()->jobs.items[JOB_FAILED].count, 0);
}

TEST(a_crash_while_an_array_is_forgotten_leaves_none_of_its_jobs)
{
    bool more = true;
    for (int steps = 0; more; steps++) {
        begin_filing();
        tie(submission("sweep", "CPU=1", .time_limit_ms = SECOND_MS), .array = "0-3");
        pass(10 * SECOND_MS);
        ck_assert_int_eq(status()->jobs.items[JOB_FAILED].count, 5);
        ask((struct operation){OPERATION_JOB_FORGET, .job_forget = {job_id("sweep")}});
        more = take_steps(steps);
        restart_head();
        pass(SECOND_MS);
        ck_assert_int_eq(status()->jobs.items[JOB_FAILED].count, 0);
        ck_assert_uint_eq(world.core->cluster->forgetting.count, 0);
    }
}

TEST_REPEATED(at_the_limit_of_live_jobs_an_array_waits, 2)
{
    begin_filing();
    tie(submission("sweep", "CPU=1"), .array = "0-9%1");
    world.core->jobs.catalog.live.count += MAX_LIVE_JOBS;
    finish("sweep.0", 0);
    assert_contains(show("sweep")->reason, "at its limit of 1000000 live jobs");
    expect_refusal(call((struct operation){OPERATION_JOB_WAIT, .job_wait.id = id_of("sweep.5")}),
                   REFUSED, "at its limit");
    pass(MINUTE_MS);
    ck_assert_str_eq(counts("sweep"), "9 0 1 0 0");
    world.core->jobs.catalog.live.count -= MAX_LIVE_JOBS;
    if (_i)
        restart_head();
    pass(2 * SECOND_MS);
    ck_assert_str_eq(counts("sweep"), "8 1 1 0 0");
}

TEST(jobs_that_are_let_into_the_middle_of_a_line_together_do_not_walk_it)
{
    enum {
        COUNT = 500,
    };
    begin_filing();
    submit("first", "CPU=1");
    for (int i = 0; i < COUNT; i++)
        tie(submission(text("held%d", i), "CPU=8"), .after = "first");
    submit("last", "CPU=8");
    uint64_t before = world.core->work->steps;
    finish("first", 0);
    ck_assert_uint_lt(world.core->work->steps - before, COUNT * COUNT / 5);
    ck_assert_int_eq(explain("held250")->queue_position.value, 251);
}

TEST(an_array_whose_jobs_have_their_own_groups_says_that_it_has_none)
{
    begin_filing();
    tie(submission("sweep", "CPU=1"), .array = "3-5");
    expect_refusal(call((struct operation){OPERATION_GROUP_SHOW, .group_show = {"sweep"}}),
                   NOT_FOUND, "name one, as in sweep.3");
}

TEST(no_client_chooses_the_id_of_a_member_or_of_its_group)
{
    begin_filing();
    tie(submission("sweep", "CPU=1"), .array = "0-9%1");
    struct operation job = submission("job", "CPU=1");
    job.job_submit.spec.group = member_group_id(id_of("sweep.5"));
    expect_refusal(call(job), INVALID, "only an array");
    job = submission("job", "CPU=1");
    job.job_submit.id = id_of("sweep.5");
    expect_refusal(call(job), INVALID, "kept for the jobs of an array");
    struct operation group = creation("group", "CPU=1");
    group.group_create.id = member_group_id(id_of("sweep.5"));
    expect_refusal(call(group), INVALID, "kept for the jobs of an array");

    job = submission("array", "CPU=1");
    job.job_submit.spec.array = &(struct array_spec){.ranges = ranges_of("0", NULL)};
    expect_refusal(call(job), INVALID, "cannot be an array's");
}

TEST(sets_of_indices_agree_with_a_table_of_flags)
{
    uint64_t random = 1;
    struct index_list sets[2] = {0};
    int homes[40] = {0}; /* 1 + the set that holds each index, or zero */
    for (int step = 0; step < 5000; step++) {
        uint32_t index = (uint32_t)random_between(&random, 0, 36);
        int set = (int)random_between(&random, 0, 2);
        if (set == 2) {
            ranges_move(&sets[0], &(struct index_list){(uint32_t[]){index, index + 3}, 2},
                        &sets[1]);
            for (uint32_t i = index; i <= index + 3; i++)
                homes[i] = homes[i] ? 2 : 0;
        } else if (homes[index]) {
            ranges_remove(&sets[homes[index] - 1], index);
            homes[index] = 0;
        } else {
            ranges_add(&sets[set], index);
            homes[index] = 1 + set;
        }
        bool agree = ranges_are_sound(&sets[0]) && ranges_are_sound(&sets[1]);
        for (uint32_t i = 0; i < COUNT_OF(homes); i++)
            agree &= homes[i] == ranges_hold(&sets[0], i) + 2 * ranges_hold(&sets[1], i);
        ck_assert(agree);
    }
    free(sets[0].items);
    free(sets[1].items);
}

TEST(a_member_that_has_not_been_made_shows_no_other_members_failure)
{
    begin();
    add_node("n1", "CPU=4");
    tie(submission("sweep", "CPU=1"), .array = "0-9%1");
    finish("sweep.0", 5);
    ck_assert(show("sweep")->failure);
    expect_shown("sweep.9", "PENDING");
    ck_assert(!show("sweep.9")->failure);
}
