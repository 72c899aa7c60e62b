/* Restarts, and stores that fail, were wiped or are old. */
#include "coordinator/core/persist/format.h"
#include "coordinator/core/state/records.h"
#include "tests/unit/coordinator/fixture.h"

static const struct group_view_list *list_groups(void)
{
    return &fetch((struct operation){OPERATION_GROUP_LIST, .group_list.all = true})->groups.items;
}

TEST(a_hundred_groups_in_flight_each_exist_once_after_a_kill)
{
    enum {
        GROUPS = 100
    };
    for (int steps = 0, more = true; more; steps += 3) {
        begin();
        add_nodes(3, "CPU=100");
        struct ticket waits[GROUPS];
        for (int i = 0; i < GROUPS; i++) {
            /* The later results never arrive, so those calls are repeated. */
            fixture.user->deaf = i >= GROUPS / 2;
            client_ask(fixture.user,
                       creation(text("g%d", i), "2:CPU=1", .strategy = STRATEGY_STRICT_SPREAD));
            waits[i] = wait_for(text("g%d", i), (struct wait_group){0});
        }
        more = take_steps(steps);
        fixture.user->deaf = false;
        restart_head();

        for (int i = 0; i < GROUPS; i++)
            expect_ok(result_of(waits[i]));
        ck_assert_uint_eq(list_groups()->count, GROUPS);
        ck_assert(status()->resources.items[0].reserved == 2 * GROUPS);
        expect_books_agree();
    }
}

TEST(a_kill_at_any_step_of_the_commit_leaves_the_group_on_the_same_nodes)
{
    for (int steps = 0, more = true; more; steps++) {
        begin();
        add_nodes(3, "CPU=1");
        /* If the group were placed afresh, it would go to n1. */
        create("filler", "CPU=1");
        fixture.stepping = true;
        create("train", "2:CPU=1");
        more = take_steps(steps);
        remove_group("filler");
        restart_head();
        settle();
        expect_group("train", "CREATED n2 n3");
        ck_assert_int_eq(bundles_on(machine("n2")).items[0].status, BUNDLE_COMMITTED);
        ck_assert_int_eq(bundles_on(machine("n3")).items[0].status, BUNDLE_COMMITTED);
        expect_books_agree();
    }
}

TEST(a_stored_bundle_that_its_agent_refuses_after_a_restart_is_lost_alone)
{
    begin();
    add_nodes(3, "CPU=1");
    fixture.stepping = true;
    create("train", "2:CPU=1");
    fixture.refuser = machine("n2");
    restart_head();
    pass(SECOND_MS);
    expect_group("train", "CREATED n1 n3");
    expect_books_agree();
}

TEST_REPEATED(a_groups_figures_are_stored_soon_or_before_they_are_shown, 2)
{
    begin();
    add_node("n1", "CPU=1");
    create("first", "CPU=1");
    create("second", "CPU=1");
    pass(250);
    remove_group("first");
    if (_i)
        pass(100);
    else
        expect_state("second", "CREATED");
    restart_head();
    ck_assert_double_eq(group("second")->stats.end_to_end_creation_latency_ms, 250);
}

TEST(a_kill_at_any_step_of_a_job_runs_it_exactly_once)
{
    for (int steps = 0, more = true; more; steps++) {
        begin();
        add_nodes(2, "CPU=1");
        fixture.stepping = true;
        submit("train", "CPU=1", .ranks = 2);
        more = take_steps(steps);
        restart_head();
        settle();
        expect_job("train", "RUNNING");

        process_exit(rank("train", 0), 0, NULL);
        process_exit(rank("train", 1), 0, NULL);
        take_steps(steps);
        restart_head();
        settle();
        expect_job("train", "SUCCEEDED 0");
        ck_assert_int_eq(started("train"), 2);
        expect_free("n2", "CPU=1");
        expect_books_agree();
    }
}

TEST(an_outage_of_any_length_stops_nothing_and_what_ended_in_it_is_learnt)
{
    begin();
    add_nodes(2, "CPU=1");
    submit("long", "CPU=1");
    submit("short", "CPU=1");
    head_kill();
    process_exit(rank("short", 0), 3, "out of luck");
    pass(24 * 60 * MINUTE_MS);
    start_head();
    expect_job("long", "RUNNING");
    ck_assert_int_eq(running("long"), 1);
    expect_job("short", "FAILED 3");
    ck_assert_str_eq(job("short")->failure->stderr_tail, "out of luck");
    expect_books_agree();
}

TEST_REPEATED(nothing_is_acknowledged_or_committed_while_the_store_fails, 2)
{
    begin();
    add_node("n1", "CPU=2");
    world.watching = true;
    world.disk.full = true;
    struct ticket making = ask(creation("train", _i ? "2:CPU=1" : "CPU=1"));
    pass(5 * SECOND_MS);
    expect_refusal(result_of(making), UNDECIDED, "the disk is full");
    assert_contains(first_warning(), "cannot write its store");
    ck_assert_uint_eq(world.events.count, 0);
    struct bundle_report_list held = bundles_on(machine("n1"));
    ck_assert_uint_eq(held.count, _i ? 2 : 0);
    EACH (bundle, held)
        ck_assert_int_eq(bundle->status, BUNDLE_PREPARED);

    head_kill();
    world.disk.full = false;
    start_head();
    ck_assert_uint_eq(list_groups()->count, 0);
    expect_free("n1", "CPU=2");
    expect_books_agree();
}

TEST(a_job_that_a_failing_store_refused_never_runs)
{
    begin();
    add_node("n1", "CPU=2");
    world.disk.full = true;
    struct ticket first = ask(submission("first", "CPU=1"));
    pass(SECOND_MS);
    expect_refusal(result_of(first), UNDECIDED, "the disk is full");
    expect_refusal(call(submission("second", "CPU=1")), UNAVAILABLE, "the disk is full");
    world.disk.full = false;
    pass(5 * SECOND_MS);
    ck_assert_int_eq(started("first"), 1);
    ck_assert_int_eq(started("second"), 0);
}

TEST(a_store_that_is_down_to_its_reserve_takes_no_new_work_but_lets_work_end)
{
    begin();
    add_node("n1", "CPU=2");
    submit("train", "CPU=1");
    coordinator_set_lack_of_room(world.core, "the disk is full");
    assert_contains(first_warning(), "takes no new work: the disk is full");
    expect_refusal(call(submission("more", "CPU=1")), UNAVAILABLE, "the disk is full");
    expect_refusal(call(resize_call("train", "CPU=1", NULL)), UNAVAILABLE, "the disk is full");
    cancel_job("train");
    expect_job("train", "CANCELLED 125");
    coordinator_set_lack_of_room(world.core, NULL);
    submit("more", "CPU=1");
}

TEST(no_rank_is_stopped_by_a_removal_that_could_not_be_stored)
{
    begin();
    add_node("n1", "CPU=1");
    submit("train", "CPU=1");
    world.disk.full = true;
    ask((struct operation){OPERATION_GROUP_REMOVE, .group_remove = {group_id("train")}});
    pass(5 * SECOND_MS);
    ck_assert_int_eq(running("train"), 1);

    world.disk.full = false;
    pass(SECOND_MS);
    expect_job("train", "CANCELLED 125");
    expect_books_agree();
}

TEST(a_failing_store_gets_no_node_declared_dead)
{
    begin_with((struct coordinator_options){.node_timeout_ms = 4 * SECOND_MS});
    add_nodes(3, "CPU=1");
    submit("train", "CPU=1");
    world.disk.full = true;
    ask(creation("other", "CPU=1"));
    machine_reset_connection(machine("n1"));
    pass(5 * MINUTE_MS);

    world.disk.full = false;
    pass(MINUTE_MS);
    expect_job("train", "RUNNING");
    ck_assert_int_eq(status()->nodes.items[NODE_DEAD].count, 0);
    expect_books_agree();
}

TEST(an_agent_that_meets_a_wiped_store_joins_when_its_ranks_have_ended)
{
    begin();
    add_nodes(2, "CPU=1");
    submit("train", "CPU=1");
    create("idle", "CPU=1");
    head_kill();
    disk_wipe(&world.disk);
    start_head();
    pass(2 * NODE_TIMEOUT_MS);
    ck_assert_int_eq(running("train"), 1);
    expect_free("n2", "CPU=1");
    ck_assert_int_eq(status()->nodes.items[NODE_ALIVE].count, 1);

    process_exit(rank("train", 0), 0, NULL);
    pass(2 * SECOND_MS);
    expect_free("n1", "CPU=1");
    expect_books_agree();
}

static void restore(struct disk *backup)
{
    head_kill();
    disk_restore(&world.disk, backup);
    start_head();
}

/* The second time, the coordinator has also been restarted since the backup. */
TEST_REPEATED(an_old_backup_stops_nothing_and_runs_no_job_again, 2)
{
    begin();
    add_nodes(2, "CPU=1");
    submit("ran", "CPU=1", .ranks = 2, .max_restarts = 3);
    submit("waited", "CPU=1");
    struct disk backup = disk_copy(&world.disk);
    if (_i)
        restart_head();
    process_exit(rank("ran", 0), 0, NULL);
    process_exit(rank("ran", 1), 0, NULL);
    settle();
    process_exit(rank("waited", 0), 0, NULL);
    submit("since", "CPU=1");
    pass(MINUTE_MS);

    restore(&backup);
    assert_contains(first_warning(), "behind the cluster");
    pass(10 * MINUTE_MS);
    restart_head();
    pass(10 * MINUTE_MS);
    ck_assert_int_eq(running("since"), 1);
    ck_assert_int_eq(started("ran"), 2);
    ck_assert_int_eq(started("waited"), 1);
    expect_job("ran", "FAILED 125");
    expect_job("waited", "FAILED 125");

    process_exit(rank("since", 0), 0, NULL);
    submit("fresh", "CPU=1", .ranks = 2);
    pass(2 * SECOND_MS);
    expect_job("fresh", "RUNNING");
    expect_books_agree();
}

TEST(a_new_node_that_comes_first_is_not_given_the_backups_waiting_job)
{
    begin();
    add_node("n1", "CPU=1");
    create("filler", "CPU=1");
    submit("waited", "CPU=1");
    struct disk backup = disk_copy(&world.disk);
    remove_group("filler");
    machine("n1")->frozen = true;

    restore(&backup);
    add_node("n2", "CPU=1");
    pass(NODE_TIMEOUT_MS / 2);
    machine("n1")->frozen = false;
    pass(NODE_TIMEOUT_MS);
    ck_assert_int_eq(started("waited"), 1);
    ck_assert_int_eq(running("waited"), 1);
}

TEST(a_backup_on_a_head_whose_clock_is_behind_is_written_off_only_once)
{
    begin();
    add_node("n1", "CPU=1");
    struct disk backup = disk_copy(&world.disk);
    pass(10 * MINUTE_MS);
    restart_head();
    world.now.wall_ms -= 5 * MINUTE_MS;
    restore(&backup);
    pass(2 * SECOND_MS);
    submit("train", "CPU=1");

    restart_head();
    pass(2 * NODE_TIMEOUT_MS);
    expect_node("n1", "ALIVE");
    expect_job("train", "RUNNING");
}

TEST(a_store_that_lacks_a_groups_node_is_refused)
{
    begin();
    add_node("n1", "CPU=1");
    struct disk before = disk_copy(&world.disk);
    create("train", "CPU=1");
    head_kill();
    for (const struct record *record = before.records; record; record = record->hh.next)
        if (memmem(record->data, record->size, NODE_LABEL, strlen(NODE_LABEL)))
            disk_write(&world.disk, &(struct record_change){.key = record->key}, 1, NULL);
    disk_wipe(&before);

    struct error error;
    ck_assert(!head_start(&error));
    assert_contains(error.message, "contradicts other records");
}

TEST(a_reason_that_was_stored_at_any_length_is_cut_as_it_is_loaded)
{
    begin();
    create("gone", "CPU=1");
    remove_group("gone");
    head_kill();
    const struct record *stored = world.disk.records;
    while (stored->key >> RECORD_SERIAL_BITS != RECORD_GROUP)
        stored = stored->hh.next;
    struct arena arena = {0};
    struct group_record record;
    ck_assert(codec_decode(stored_schema(RECORD_GROUP), (struct bytes){stored->data, stored->size},
                           &arena, &record, NULL));
    record.entry.note = arena_format(&arena, "%0*d", 10 * MAX_SENTENCE_BYTES, 0);
    struct buffer longer = {0};
    ck_assert(codec_encode(&group_record_schema, &record, &longer, NULL));
    disk_write(&world.disk, &(struct record_change){stored->key, .bytes = buffer_bytes(&longer)}, 1,
               NULL);
    buffer_free(&longer);
    arena_clear(&arena);

    ck_assert(head_start(NULL));
    ck_assert_uint_le(strlen(group("gone")->reason), MAX_SENTENCE_BYTES);
    assert_contains(group("gone")->reason, "000...");
}

TEST_REPEATED(a_store_whose_counters_could_not_go_on_is_refused, 4)
{
    static const struct counters DAMAGED[] = {
        {.revision = INT64_MAX}, {.serial = INT64_MAX}, {.serial = -1}, {.event = -2}};
    begin();
    head_kill();
    struct buffer record = {0};
    ck_assert(codec_encode(&counters_schema, &DAMAGED[_i], &record, NULL));
    int64_t key = (int64_t)RECORD_COUNTERS << RECORD_SERIAL_BITS;
    disk_write(&world.disk, &(struct record_change){key, .bytes = buffer_bytes(&record)}, 1, NULL);
    buffer_free(&record);

    struct error error;
    ck_assert(!head_start(&error));
    assert_contains(error.message, "cannot be used");
}
