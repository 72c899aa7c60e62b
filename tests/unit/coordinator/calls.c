/* Calls as such: bad ones, repeated ones, names and prefixes, pages, and events. */
#include "tests/unit/coordinator/fixture.h"

static const struct result *show(const char *reference)
{
    return call((struct operation){OPERATION_GROUP_SHOW, .group_show = {reference}});
}

static const struct group_page *list_groups(struct listing listing)
{
    return &fetch((struct operation){OPERATION_GROUP_LIST, .group_list = listing})->groups;
}

static const struct result *create_with_amount(const char *name, int64_t amount)
{
    struct operation making = creation("bad", "CPU=1");
    making.group_create.spec.bundles.items[0].resources.items[0] = (struct resource){name, amount};
    return call(making);
}

TEST(the_coordinator_refuses_bad_bundles_whatever_the_client_checked)
{
    begin();
    expect_refusal(call(creation("bad", NULL)), INVALID, "at least one bundle");
    expect_refusal(call(creation("bad", "1:")), INVALID, "is empty or all zero");
    expect_refusal(call(creation("bad", "0:CPU=1 CPU=1")), INVALID, "at least 1");
    expect_refusal(call(creation("bad", "65536:CPU=1 CPU=1")), INVALID, "limit of 65536");
    expect_refusal(create_with_amount("CPU", 0), INVALID, "CPU");
    expect_refusal(create_with_amount("CPU", -AMOUNT_ONE), INVALID, "CPU");
    expect_refusal(create_with_amount("CPU", INT64_MAX), INVALID, "CPU");
    expect_refusal(create_with_amount("GPU", 3 * AMOUNT_ONE / 2), INVALID, "GPU");
    expect_refusal(create_with_amount("bundle", AMOUNT_ONE), INVALID, "bundle");
    expect_refusal(create_with_amount("CPU_group_1", AMOUNT_ONE), INVALID, "_group_");
    expect_refusal(call(creation("\x1b[2J", "CPU=1")), INVALID, "group name");
    ck_assert_uint_eq(list_groups((struct listing){.all = true})->items.count, 0);
}

TEST(a_message_that_is_not_understood_closes_only_its_own_connection)
{
    begin();
    struct client *broken = client_new();
    uint32_t own_connection = fixture.user->connection;
    head_receive(broken->connection, (struct bytes){(const uint8_t *)"hello", 5});
    ck_assert_uint_eq(broken->connection, 0);
    ck_assert_uint_eq(fixture.user->connection, own_connection);
}

TEST(a_repeated_create_does_not_bring_a_removed_group_back)
{
    begin();
    add_node("n1", "CPU=1");
    struct ticket making = ask_and_lose_the_result(creation("train", "CPU=1"));
    remove_group("train");
    expect_ok(repeat(making));
    expect_state("train", "REMOVED");
    expect_free("n1", "CPU=1");
}

/* A group or a job, with or without a restart. */
TEST_REPEATED(a_repeat_too_old_to_be_recognised_is_refused, 4)
{
    begin_with((struct coordinator_options){.remembered = 2, .kept = 2});
    struct ticket making =
        ask_and_lose_the_result(_i & 1 ? submission("old", "CPU=1") : creation("old", "CPU=1"));
    remove_group("old");
    for (int i = 0; i < 2; i++) {
        submit("newer", "CPU=1");
        cancel_job("newer");
    }
    pass(3 * SECOND_MS);
    if (_i & 2)
        restart_head();
    expect_refusal(repeat(making), STALE, "too old to be recognised");
    ck_assert_uint_eq(list_groups((struct listing){0})->items.count, 0);
}

TEST(a_first_create_is_not_taken_for_a_repeat_however_much_was_forgotten_meanwhile)
{
    begin_with((struct coordinator_options){.remembered = 2});
    struct client *slow = client_new();
    slow->silent = true;
    for (int i = 0; i < 5; i++) {
        create("brief", "CPU=1");
        remove_group("brief");
    }
    slow->silent = false;
    expect_ok(result_of(ask_as(slow, creation("train", "CPU=1"))));
}

TEST(a_name_is_unique_among_the_live_and_otherwise_means_the_newest)
{
    begin();
    create("train", "CPU=1");
    struct id first = group_id("train");
    expect_refusal(call(creation("train", "CPU=1")), REFUSED, "the name 'train' is taken");

    struct operation removal = {OPERATION_GROUP_REMOVE, .group_remove = {first}};
    change(removal);
    create("train", "CPU=2");
    change(removal);
    expect_state("train", "PENDING");
    remove_group("train");
    restart_head();
    ck_assert(id_equal(show("train")->payload->group.id, group_id("train")));
}

static void create_with_id(const char *name, const char *digits)
{
    struct operation making = creation(name, "CPU=1");
    ck_assert(id_parse(text("%s%028d", digits, 0), &making.group_create.id));
    change(making);
}

TEST(an_id_can_be_given_by_any_prefix_that_is_unique)
{
    begin();
    create_with_id("first", "abc1");
    expect_refusal(show(""), NOT_FOUND, "no group");
    create_with_id("second", "abd2");
    create_with_id("abd", "ffff");
    ck_assert_str_eq(show("abc")->payload->group.name, "first");
    ck_assert_str_eq(show("ABD2")->payload->group.name, "second");
    ck_assert_str_eq(show("abd")->payload->group.name, "abd");
    expect_refusal(show("ab"), REFUSED, "several groups");
    expect_refusal(show("abe"), NOT_FOUND, "no group 'abe'");
}

TEST(a_listing_can_be_narrowed_by_state_and_user)
{
    begin();
    add_node("n1", "CPU=1");
    create("placed", "CPU=1", .user = "ops");
    create("waiting", "CPU=1");
    create("gone", "CPU=1", .user = "ops");
    remove_group("gone");
    ck_assert_uint_eq(list_groups((struct listing){0})->items.count, 2);
    ck_assert_uint_eq(list_groups((struct listing){.all = true})->items.count, 3);
    ck_assert_uint_eq(list_groups((struct listing){.user = "ops"})->items.count, 1);
    ck_assert_str_eq(list_groups((struct listing){.state = "removed"})->items.items[0].name,
                     "gone");
    expect_refusal(call((struct operation){OPERATION_GROUP_LIST, .group_list.state = "DONE"}),
                   INVALID, "use one of PENDING");
}

TEST(pages_give_each_group_once_even_when_a_pages_last_is_forgotten)
{
    enum {
        GROUPS = 2500
    };
    begin_with((struct coordinator_options){.remembered = 1});
    for (int i = 0; i < GROUPS; i++)
        create(text("g%d", i), "CPU=1");

    int seen = 0;
    int pages = 0;
    struct listing listing = {0};
    do {
        const struct group_page *page = list_groups(listing);
        EACH (view, page->items)
            ck_assert_str_eq(view->name, text("g%d", seen++));
        remove_group(text("g%d", seen - 1));
        remove_group(text("g%d", seen - 2));
        listing.after = page->next;
        pages++;
    } while (listing.after.serial);
    ck_assert_int_eq(seen, GROUPS);
    ck_assert_int_ge(pages, 3);
}

/* The broadcast events of one kind, as "STATE" or "STATE index:node", parted by commas. */
static const char *events_text(enum event_kind kind)
{
    struct sentence all = {0};
    EACH (event, world.events) {
        if ((*event)->kind != kind)
            continue;
        sentence_add(&all, "%s%s", all.length ? ", " : "", (*event)->state);
        EACH (bundle, (*event)->bundles)
            sentence_add(&all, " %u:%s", bundle->index, *bundle->node ? bundle->node : "-");
    }
    return text("%s", all.text);
}

TEST(a_watcher_sees_which_bundles_were_lost_and_where_they_went)
{
    begin();
    add_nodes(3, "CPU=1");
    world.watching = true;
    create("train", "2:CPU=1");
    machine_crash(machine("n2"));
    settle();
    remove_group("train");
    ck_assert_str_eq(events_text(EVENT_GROUP),
                     "PENDING, PREPARED, CREATED, RESCHEDULING 1:-, CREATED 1:n3, REMOVED");
    ck_assert_str_eq(events_text(EVENT_NODE), "SUSPECT, DEAD");
}

TEST(events_are_numbered_without_gaps_and_can_be_read_again)
{
    begin();
    world.watching = true;
    add_node("n1", "CPU=1");
    submit("train", "CPU=1");
    cancel_job("train");
    ck_assert_str_eq(events_text(EVENT_JOB), "PENDING, RUNNING, CANCELLED");
    for (uint32_t i = 0; i < world.events.count; i++)
        ck_assert_int_eq(world.events.items[i]->seq, i + 1);

    const struct event_page *page =
        &fetch((struct operation){OPERATION_EVENTS, .events = {{true, 2}}})->events;
    ck_assert_uint_eq(page->items.count, world.events.count - 2);
    ck_assert_int_eq(page->items.items[0].seq, 3);

    int64_t newest = page->newest;
    restart_head();
    ck_assert_int_gt(world.events.items[newest]->seq, newest);
}

TEST(events_that_keep_coming_share_broadcasts_and_a_lone_one_goes_at_once)
{
    begin();
    world.watching = true;
    add_node("n1", "CPU=1");
    for (int i = 0; i < 500; i++) {
        create("brief", "CPU=1");
        remove_group("brief");
        world_pass_ms(1);
    }
    world_pass_ms(100);
    ck_assert_int_eq(world.events.count,
                     fetch((struct operation){.kind = OPERATION_EVENTS})->events.newest);
    ck_assert_uint_lt(world.broadcasts, 100);

    world_pass_ms(1000);
    create("lone", "CPU=1");
    ck_assert_str_eq(world.events.items[world.events.count - 1]->state, "CREATED");
}

TEST(events_share_broadcasts_even_if_watchers_slow_the_changes_down)
{
    begin();
    world.watching = true;
    add_node("n1", "CPU=1");
    for (int i = 0; i < 100; i++) {
        create("brief", "CPU=1");
        world_pass_ms(30);
        remove_group("brief");
        world_pass_ms(30);
    }
    ck_assert_uint_lt(world.broadcasts, 100);
}

TEST(a_crowd_of_watchers_hears_of_every_event_twice_a_second)
{
    begin();
    add_node("n1", "CPU=1");
    world_pass_ms(1000);
    coordinator_set_watchers(world.core, 300);
    int64_t before = fetch((struct operation){.kind = OPERATION_EVENTS})->events.newest;
    world.watching = true;
    for (int i = 0; i < 500; i++) {
        create("brief", "CPU=1");
        remove_group("brief");
        world_pass_ms(10);
    }
    ck_assert_uint_ge(world.broadcasts, 10);
    ck_assert_uint_lt(world.broadcasts, 20);
    world_pass_ms(500);
    ck_assert_int_eq(before + world.events.count,
                     fetch((struct operation){.kind = OPERATION_EVENTS})->events.newest);
}

TEST(events_that_nobody_watches_are_not_broadcast_but_can_be_read)
{
    begin();
    add_node("n1", "CPU=1");
    coordinator_set_watchers(world.core, 0);
    world.watching = true;
    create("train", "CPU=1");
    ck_assert(world.broadcasts && !world.events.count);
    struct event_list read =
        fetch((struct operation){OPERATION_EVENTS, .events = {{true, 0}}})->events.items;
    ck_assert_str_eq(read.items[read.count - 1].state, "CREATED");

    coordinator_set_watchers(world.core, 1);
    remove_group("train");
    ck_assert_str_eq(events_text(EVENT_GROUP), "REMOVED");
}

TEST(before_a_restart_no_event_is_held_back)
{
    begin();
    world.watching = true;
    add_node("n1", "CPU=1");
    for (int i = 0; i < 200; i++) {
        create("brief", "CPU=1");
        remove_group("brief");
    }
    int64_t newest = fetch((struct operation){.kind = OPERATION_EVENTS})->events.newest;
    ck_assert_int_lt(world.events.count, newest);
    coordinator_publish_promptly(world.core);
    world_pass_ms(1);
    ck_assert_int_eq(world.events.count, newest);
}

TEST(a_question_is_relayed_to_an_agent_or_refused_if_it_does_not_answer)
{
    struct operation asking = {OPERATION_NODE_ASK,
                               .node_ask = {"n1", {QUESTION_INSPECT, .inspect = {100}}}};
    begin();
    add_node("n1", "CPU=3");
    create("train", "CPU=1");
    struct ticket answered = ask(asking);
    settle();
    ck_assert_str_eq(resources_text(&result_of(answered)->payload->answer.agent.available),
                     "CPU=2");

    machine("n1")->frozen = true;
    struct ticket unanswered = ask(asking);
    pass(3 * SECOND_MS);
    expect_refusal(result_of(unanswered), UNAVAILABLE, "does not answer");
    remove_node("n1");
    expect_refusal(call(asking), GONE, "n1");
}
