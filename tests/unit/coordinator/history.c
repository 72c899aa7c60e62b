/* Ended jobs and groups on disk: they answer as they did from memory, until their time is up. */
#include "tests/unit/coordinator/fixture.h"

#define DAY_MS (24LL * 60 * MINUTE_MS)

/* Nothing that has ended stays in memory for more than a second. */
static void begin_filing(struct coordinator_options options)
{
    options.remembered = 1;
    begin_with(options);
    add_node("n1", "CPU=4,GPU=2");
}

static void run_job(const char *name, uint32_t exit_code)
{
    submit(name, "CPU=1,GPU=1");
    process_exit(rank(name, 0), exit_code, NULL);
    pass(2 * SECOND_MS);
}

static const struct result *show_job(const char *reference)
{
    return call((struct operation){OPERATION_JOB_SHOW, .job_show = {reference}});
}

static const char *listed(struct listing listing)
{
    struct sentence names = {0};
    do {
        const struct job_page *page =
            &fetch((struct operation){OPERATION_JOB_LIST, .job_list = listing})->jobs;
        EACH (view, page->items)
            sentence_add(&names, "%s%s", names.length ? " " : "", view->name);
        listing.after = page->next;
    } while (listing.after.serial);
    return text("%s", names.text);
}

TEST(a_filed_job_is_shown_and_waited_for_as_before_also_after_a_restart)
{
    begin_filing((struct coordinator_options){0});
    run_job("train", 3);
    ck_assert_uint_eq(HASH_COUNT(world.disk.history), 2);
    restart_head();
    expect_job("train", "FAILED 3");
    expect_state("train", "REMOVED");
    ck_assert_str_eq(job("train")->ranks.items[0].devices.items[0].ids.items[0], "0");
    struct operation wait = {OPERATION_JOB_WAIT, .job_wait.id = job_id("train")};
    ck_assert_int_eq(fetch(wait)->job.exit_code.value, 3);
    ck_assert_int_eq(status()->jobs.items[JOB_FAILED].count, 1);
    ck_assert_int_eq(status()->groups.items[GROUP_REMOVED].count, 1);
    expect_refusal(call(submission("late", "CPU=1", .group = "train")), GONE, "was removed");
    expect_ok(call((struct operation){OPERATION_JOB_CANCEL, .job_cancel = {job_id("train")}}));
}

TEST(a_filed_job_keeps_the_devices_of_whole_bundles)
{
    begin_filing((struct coordinator_options){0});
    create("pool", "GPU=2");
    submit("train", NULL, .group = "pool");
    remove_group("pool");
    pass(5 * SECOND_MS);
    ck_assert_uint_eq(HASH_COUNT(world.disk.history), 2);
    ck_assert_uint_eq(job("train")->ranks.items[0].devices.items[0].ids.count, 2);
}

TEST(a_name_means_the_newest_and_a_prefix_must_be_unique_in_memory_and_history_together)
{
    begin_filing((struct coordinator_options){0});
    run_job("train", 1);
    struct id first = job_id("train");
    run_job("train", 2);
    ck_assert_int_eq(show_job("train")->payload->job.exit_code.value, 2);
    ck_assert_int_eq(show_job(id_short_text(first).text)->payload->job.exit_code.value, 1);

    struct operation twin = submission("twin", "CPU=1");
    twin.job_submit.id = first;
    twin.job_submit.id.bytes[ID_BYTES - 1]++;
    change(twin);
    expect_refusal(show_job(id_short_text(first).text), REFUSED, "several jobs");
}

TEST_REPEATED(forgetting_a_job_gives_its_name_back_to_the_one_before, 2)
{
    begin_with((struct coordinator_options){.remembered = (uint32_t)_i});
    add_node("n1", "CPU=1,GPU=1");
    run_job("train", 1);
    run_job("train", 2);
    change((struct operation){OPERATION_JOB_FORGET, .job_forget = {job_id("train")}});
    ck_assert_int_eq(show_job("train")->payload->job.exit_code.value, 1);
    ck_assert_int_eq(status()->jobs.items[JOB_FAILED].count, 1);
}

TEST(listings_merge_memory_and_history_in_order_and_filter_both)
{
    begin_filing((struct coordinator_options){0});
    submit("long", "CPU=1");
    run_job("good", 0);
    submit("longer", "CPU=1");
    run_job("bad", 1);
    run_job("good", 0);
    submit("good", "CPU=1");
    ck_assert_str_eq(listed((struct listing){.all = true}), "long good longer bad good good");
    ck_assert_str_eq(listed((struct listing){.state = "SUCCEEDED"}), "good good");
    ck_assert_str_eq(listed((struct listing){.name = "good"}), "good good good");
    ck_assert_str_eq(listed((struct listing){.all = true, .user = "nobody"}), "");

    uint64_t searches = world.disk.searches;
    ck_assert_str_eq(listed((struct listing){0}), "long longer good");
    ck_assert_str_eq(listed((struct listing){.state = "RUNNING"}), "long longer good");
    expect_ok(show_job("long"));
    ck_assert_uint_eq(world.disk.searches, searches);
}

TEST_REPEATED(a_repeat_of_what_has_been_filed_is_recognised, 2)
{
    begin_filing((struct coordinator_options){0});
    struct ticket making =
        ask_and_lose_the_result(_i ? submission("old", "CPU=1") : creation("old", "CPU=1"));
    remove_group("old");
    pass(3 * SECOND_MS);
    ck_assert_uint_eq(HASH_COUNT(world.disk.history), 1 + _i);
    expect_ok(repeat(making));
    expect_free("n1", "CPU=4,GPU=2");
}

TEST(calls_behind_a_search_keep_their_order)
{
    begin_filing((struct coordinator_options){0});
    run_job("old", 0);
    struct client *client = fixture.user;
    client_ask(client, (struct operation){OPERATION_JOB_FORGET, .job_forget = {job_id("old")}});
    int64_t number = client_ask(client, (struct operation){.kind = OPERATION_STATUS});
    settle();
    ck_assert_int_eq(client_result(client, number)->payload->status.jobs.items[JOB_SUCCEEDED].count,
                     0);
}

TEST_REPEATED(what_has_ended_goes_when_its_time_is_up, 2)
{
    begin_with((struct coordinator_options){.keep_ms = MINUTE_MS, .remembered = (uint32_t)_i});
    add_node("n1", "CPU=1,GPU=1");
    run_job("first", 0);
    pass(30LL * SECOND_MS);
    run_job("second", 0);
    pass(25LL * SECOND_MS);
    ck_assert_str_eq(listed((struct listing){.all = true}), "first second");
    pass(5LL * SECOND_MS);
    ck_assert_str_eq(listed((struct listing){.all = true}), "second");
    ck_assert_int_eq(status()->groups.items[GROUP_REMOVED].count, 1);
}

TEST(neither_a_jump_of_the_clock_nor_a_long_outage_deletes_anything)
{
    begin_filing((struct coordinator_options){0});
    run_job("train", 0);
    world.now.wall_ms += 400 * DAY_MS;
    pass(MINUTE_MS);
    head_kill();
    world.now.wall_ms += 40 * DAY_MS;
    world.now.steady_us += 40 * DAY_MS * MILLISECOND_US;
    start_head();
    pass(MINUTE_MS);
    expect_job("train", "SUCCEEDED 0");
}

TEST(restarts_of_an_idle_head_do_not_keep_things_for_ever)
{
    begin_filing((struct coordinator_options){.keep_ms = 10LL * MINUTE_MS});
    run_job("train", 0);
    for (int i = 0; i < 4; i++) {
        pass(4LL * MINUTE_MS);
        restart_head();
    }
    expect_refusal(show_job("train"), NOT_FOUND, "no job");
}

TEST(past_the_limit_the_oldest_go_and_groups_do_not_push_out_jobs)
{
    begin_filing((struct coordinator_options){.kept = 2});
    run_job("first", 0);
    run_job("second", 0);
    run_job("third", 0);
    for (int i = 0; i < 5; i++) {
        create("brief", "CPU=1");
        remove_group("brief");
    }
    pass(3LL * SECOND_MS);
    ck_assert_str_eq(listed((struct listing){.all = true}), "second third");
    ck_assert_int_eq(status()->groups.items[GROUP_REMOVED].count, 2);
}

TEST(a_damaged_record_is_named_and_still_expires)
{
    begin_filing((struct coordinator_options){.keep_ms = MINUTE_MS});
    run_job("train", 0);
    for (struct record *record = world.disk.history; record; record = record->hh.next)
        record->size /= 2;
    expect_refusal(show_job("train"), FAILED, id_text(job_id("train")).text);
    pass(2LL * MINUTE_MS);
    ck_assert_ptr_null(world.disk.history);
    ck_assert_int_eq(status()->jobs.items[JOB_SUCCEEDED].count, 0);
}

static int copies_of_the_secret(void)
{
    int copies = 0;
    for (const struct record *record = world.disk.records; record; record = record->hh.next)
        copies += !!memmem(record->data, record->size, SECRET_VARIABLE, strlen(SECRET_VARIABLE));
    return copies;
}

TEST(jobs_that_share_an_environment_store_it_once_until_the_last_has_ended)
{
    begin();
    submit("first", "CPU=1");
    submit("second", "CPU=1");
    restart_head();
    submit("third", "CPU=1");
    ck_assert_int_eq(copies_of_the_secret(), 1);
    cancel_job("first");
    cancel_job("third");
    add_node("n1", "CPU=1");
    ck_assert_str_eq(variable(rank("second", 0), "PASSWORD"), "swordfish");
    cancel_job("second");
    ck_assert_int_eq(copies_of_the_secret(), 0);
}
