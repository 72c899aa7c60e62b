/* A client without its thread, and with this file in the place of its route and coordinator. */
#include "client/lib/client.h"
#include "common/clock.h"
#include "protocol/message.h"
#include "tests/unit/test.h"

#include <poll.h>
#include <sys/eventfd.h>

static gangway_client client;
static struct arena arena;
static struct client_poll polled; /* the newest */
static struct id cluster = {{1}};

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-*): the name that --wrap asks for */
void __wrap_route_send(struct route *route, struct bytes bytes);
void __wrap_route_send(struct route *route, struct bytes bytes)
{
    (void)route;
    struct envelope envelope;
    ck_assert(message_decode(bytes, &arena, &envelope, NULL));
    polled = envelope.body.client_poll;
}

static void answer(int64_t revision, struct result *items, uint32_t count)
{
    exchange_take(&client, cluster,
                  &(struct results){polled.number, revision, {items, count}, NULL});
    exchange_send(&client);
}

static void connect_at(int64_t revision)
{
    exchange_hang_up(&client);
    client.connection.up = true;
    exchange_send(&client);
    answer(revision, NULL, 0);
}

static void begin(void)
{
    client = (gangway_client){.references = 1, .loop = ev_loop_new(0), .descriptor = eventfd(0, 0)};
    connect_at(7);
}

static gangway_call *create(void)
{
    struct gangway_bundles bundles = {1, GANGWAY_RESOURCES({"CPU", 1}), NULL};
    return gangway_group_create(
        &client, &(struct gangway_group_spec){.bundles = &bundles, .bundles_count = 1});
}

static struct result result_for(uint32_t index, enum error_code code)
{
    return (struct result){.number = polled.calls.items[index].number, .refusal = {code, "why"}};
}

TEST(calls_made_in_a_row_share_a_message_and_are_repeated_in_order_with_less_time)
{
    begin();
    gangway_call *made = create();
    gangway_call *wait = gangway_group_wait(&client, gangway_call_id(made), 60000, 0);
    exchange_send(&client);
    ck_assert_uint_eq(polled.calls.count, 2);
    ck_assert_int_eq(polled.calls.items[1].operation.group_wait.timeout_ms.value, 60000);

    wait->made_us -= 45 * SECOND_US;
    connect_at(9);
    ck_assert_uint_eq(polled.calls.count, 2);
    ck_assert_int_eq(polled.calls.items[0].operation.kind, OPERATION_GROUP_CREATE);
    ck_assert_int_eq(polled.calls.items[0].since, 7);
    ck_assert_int_le(polled.calls.items[1].operation.group_wait.timeout_ms.value, 15000);
}

TEST(changes_gather_behind_one_that_is_being_stored_but_a_wait_does_not)
{
    begin();
    gangway_call *first = create();
    exchange_send(&client);
    struct result stored = result_for(0, ERROR_NONE);
    gangway_group_wait(&client, gangway_call_id(first), GANGWAY_FOREVER, 0);
    exchange_send(&client);
    ck_assert_int_eq(polled.calls.items[0].operation.kind, OPERATION_GROUP_WAIT);

    int64_t newest = polled.number;
    for (int i = 0; i < 3; i++) {
        create();
        exchange_send(&client);
    }
    ck_assert_int_eq(polled.number, newest);
    answer(8, &stored, 1);
    ck_assert_uint_eq(polled.calls.count, 3);
    ck_assert_int_eq(gangway_finish(first, 0, NULL), GANGWAY_OK);
}

TEST(an_expected_burst_is_held_until_it_is_whole)
{
    begin();
    client.gathers = 3;
    int64_t newest = polled.number;
    for (int i = 0; i < 3; i++) {
        ck_assert_int_eq(polled.number, newest);
        create();
        exchange_send(&client);
    }
    ck_assert_uint_eq(polled.calls.count, 3);
}

static gangway_call *held_for_a_burst(void)
{
    begin();
    client.gathers = 3;
    gangway_call *made = create();
    ck_assert_int_eq(gangway_call_wait(made, 0), GANGWAY_PENDING);
    exchange_send(&client);
    ck_assert_uint_eq(polled.calls.count, 0);
    return made;
}

TEST(a_caller_who_waits_does_not_wait_for_the_rest_of_a_burst)
{
    ck_assert_int_eq(gangway_call_wait(held_for_a_burst(), 1), GANGWAY_PENDING);
    exchange_send(&client);
    ck_assert_uint_eq(polled.calls.count, 1);
}

TEST(a_caller_who_watches_does_not_wait_for_the_rest_of_a_burst)
{
    gangway_call_watch(held_for_a_burst(), NULL);
    exchange_send(&client);
    ck_assert_uint_eq(polled.calls.count, 1);
}

TEST(an_empty_poll_goes_at_once_only_if_a_result_is_to_come)
{
    begin();
    int64_t newest = polled.number;
    exchange_send(&client);
    ck_assert_int_eq(polled.number, newest);
    client.connection.ticked = true;
    exchange_send(&client);
    ck_assert_int_eq(polled.number, newest + 1);

    gangway_group_wait(&client, id_text(cluster).text, GANGWAY_FOREVER, 0);
    exchange_send(&client);
    answer(7, NULL, 0);
    ck_assert_int_eq(polled.number, newest + 3);
}

TEST(a_stale_first_sending_goes_again_and_so_does_what_passed_it)
{
    begin();
    gangway_call *made = create();
    gangway_call *removal = gangway_group_remove(&client, gangway_call_id(made));
    exchange_send(&client);
    answer(20, (struct result[]){result_for(0, ERROR_STALE), result_for(1, ERROR_NOT_FOUND)}, 2);
    ck_assert_uint_eq(polled.calls.count, 2);
    ck_assert_int_eq(polled.calls.items[0].since, 20);
    ck_assert_int_eq(polled.calls.items[1].operation.kind, OPERATION_GROUP_REMOVE);
    answer(21, (struct result[]){result_for(0, ERROR_NONE), result_for(1, ERROR_NONE)}, 2);
    ck_assert_int_eq(gangway_finish(made, 0, NULL), GANGWAY_OK);
    ck_assert_int_eq(gangway_finish(removal, 0, NULL), GANGWAY_OK);
}

TEST(a_stale_repeat_is_not_run_again)
{
    begin();
    gangway_call *made = create();
    exchange_send(&client);
    connect_at(20);
    int64_t repeated_in = polled.number;
    answer(20, (struct result[]){result_for(0, ERROR_STALE)}, 1);
    ck_assert_int_eq(polled.number, repeated_in);
    ck_assert_int_eq(gangway_finish(made, 0, NULL), GANGWAY_STALE);
}

TEST(nothing_is_repeated_to_a_coordinator_with_another_store)
{
    begin();
    gangway_call *made = create();
    exchange_send(&client);
    cluster.bytes[0]++;
    connect_at(1);
    ck_assert_uint_eq(polled.calls.count, 0);
    ck_assert_int_eq(gangway_finish(made, 0, NULL), GANGWAY_STALE);
}

TEST(a_wait_runs_out_during_an_outage_unless_it_must_remove_its_group)
{
    begin();
    const struct short_text id = id_text(cluster);
    gangway_call *plain = gangway_group_wait(&client, id.text, 10, 0);
    gangway_call *removing = gangway_group_wait(&client, id.text, 10, GANGWAY_WAIT_REMOVE);
    plain->made_us = removing->made_us -= SECOND_US;
    exchange_hang_up(&client);
    exchange_expire_waits(&client);
    ck_assert_int_eq(gangway_finish(plain, 0, NULL), GANGWAY_TIMEOUT);
    ck_assert_int_eq(gangway_call_wait(removing, 0), GANGWAY_PENDING);
}

TEST(a_wait_outlasts_a_coordinator_that_cannot_serve_but_a_change_is_told)
{
    begin();
    gangway_call *wait = gangway_job_wait(&client, id_text(cluster).text, GANGWAY_FOREVER);
    gangway_call *made = create();
    exchange_send(&client);
    struct result results[] = {result_for(0, ERROR_UNAVAILABLE), result_for(1, ERROR_UNAVAILABLE)};
    answer(7, results, COUNT_OF(results));
    ck_assert_int_eq(gangway_call_wait(wait, 0), GANGWAY_PENDING);
    ck_assert_uint_eq(client.delayed.count, 1);
    ck_assert_int_eq(gangway_finish(made, 0, NULL), GANGWAY_UNAVAILABLE);
}

static bool is_readable(void)
{
    return poll(&(struct pollfd){.fd = gangway_descriptor(&client), .events = POLLIN}, 1, 0) == 1;
}

TEST(a_listing_gathers_its_pages_and_then_makes_the_descriptor_readable)
{
    begin();
    gangway_call *list = gangway_group_list(&client, NULL);
    gangway_call_watch(list, &cluster);
    exchange_send(&client);
    struct group_view group = {.name = "first"};
    struct payload page = {PAYLOAD_GROUPS, .groups = {{&group, 1}, .next.serial = 5}};
    answer(7, &(struct result){polled.calls.items[0].number, .payload = &page}, 1);
    ck_assert_int_eq(polled.calls.items[0].operation.group_list.after.serial, 5);
    ck_assert(!is_readable());

    group.name = "second";
    page.groups.next.serial = 0;
    answer(7, &(struct result){polled.calls.items[0].number, .payload = &page}, 1);
    ck_assert(is_readable());
    void *context;
    ck_assert_ptr_eq(gangway_next_finished(&client, &context), list);
    ck_assert_ptr_eq(context, &cluster);
    ck_assert(!is_readable());
    ck_assert_uint_eq(gangway_call_count(list, ""), 2);
    ck_assert_pstr_eq(gangway_call_text(list, "1.name"), "second");
    ck_assert_ptr_null(gangway_call_text(list, "2.name"));
    gangway_call_free(list);
}

TEST(every_operation_has_a_row_that_agrees_with_the_protocol)
{
    for (size_t i = 0; i < operation_schema.field_count; i++) {
        const struct field *variant = &operation_schema.fields[i];
        struct operation operation = {.kind = (enum operation_kind)(i + 1)};
        const struct operation_traits *traits = traits_of(&operation);
        bool changes = traits->role == ROLE_CHANGE || traits->role == ROLE_END;
        ck_assert_msg(traits->role != ROLE_UNSET && changes == operation_changes(&operation) &&
                          (traits->page != PAYLOAD_NONE) == (variant->schema == &listing_schema),
                      "%s", variant->name);
    }
}

TEST(extras_of_any_size_are_taken_unless_they_set_something_unknown)
{
    struct newer {
        struct gangway_job_extras known;
        uint64_t later;
    };
    const struct {
        uint64_t size;
        uint64_t flags;
        uint64_t later; /* a field of a later version */
        enum gangway_code code;
        bool outlives_silence;
    } cases[] = {
        {8, UINT64_MAX, UINT64_MAX, GANGWAY_PENDING, false},
        {16, 1, UINT64_MAX, GANGWAY_PENDING, true},
        {sizeof(struct newer), 1, 0, GANGWAY_PENDING, true},
        {sizeof(struct newer), 1, 1, GANGWAY_VERSION_MISMATCH, false},
        {16, UINT64_C(1) << 63, 0, GANGWAY_VERSION_MISMATCH, false},
        {0, 1, 0, GANGWAY_INVALID, false},
        {UINT64_MAX, 1, 0, GANGWAY_INVALID, false},
    };
    begin();
    struct gangway_job_spec spec = {.command = (const char *[]){"true", NULL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct newer extras = {{.size = cases[i].size, .flags = cases[i].flags}, cases[i].later};
        gangway_call *call = gangway_job_submit_with(&client, &spec, &extras.known);
        ck_assert_int_eq(gangway_call_wait(call, 0), cases[i].code);
        ck_assert((call->operation && call->operation->job_submit.outlives_silence) ==
                  cases[i].outlives_silence);
        gangway_call_free(call);
    }
}
