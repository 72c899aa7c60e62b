/* Routes among three real servers. Each has a loop of its own, and is frozen by not running that.
 */
#include "common/text.h"
#include "protocol/transport/route.h"
#include "tests/unit/transport/rig.h"

#include <stdio.h>
#include <unistd.h>

enum {
    HEADS = 3,
    NOBODY = -1,
};

static struct head {
    struct ev_loop *loop;
    struct server *server;
    struct address_text address;
    bool leads;
    bool frozen;
    bool in_outage;
    int served;
} heads[HEADS];

static struct route *route;
static struct guest user;

static void on_request(void *context, uint32_t connection, struct principal principal,
                       struct bytes bytes)
{
    (void)principal, (void)bytes;
    struct head *head = context;
    head->served += head->leads;
    if (head->leads)
        server_answer(head->server, connection, bytes_of(head->address.text));
    else
        server_turn_away(head->server, connection);
}

static void on_closed(void *context, uint32_t connection, bool by_peer)
{
    (void)context, (void)connection, (void)by_peer;
}

static void tell(int head, int leader, const char *trouble)
{
    struct head_view items[HEADS];
    for (int i = 0; i < HEADS; i++)
        items[i] = (struct head_view){heads[i].address.text,
                                      .role = i == leader ? HEAD_LEADER : HEAD_STANDBY};
    heads[head].leads = head == leader;
    server_set_heads(
        heads[head].server,
        &(struct heads){heads[head].address.text, {items, HEADS}, trouble, heads[head].in_outage});
}

static void tell_all(int leader, const char *trouble)
{
    for (int i = 0; i < HEADS; i++)
        tell(i, leader, trouble);
}

static void open_heads(int leader)
{
    static const struct server_handlers HANDLERS = {on_request, on_closed};
    for (struct head *head = heads; head < heads + HEADS; head++) {
        struct server_options options = {
            {.host = "127.0.0.1"}, credentials_of(TOKEN), .sweep_ms = DEFAULT_SWEEP_MS};
        head->loop = ev_loop_new(0);
        head->server = server_open(head->loop, &options, &HANDLERS, head, NULL);
        ck_assert_ptr_nonnull(head->server);
        options.address.port = server_port(head->server);
        head->address = address_text(&options.address);
    }
    tell_all(leader, "");
}

static void on_up(void *context, const struct link_ends *ends)
{
    (void)context, (void)ends;
    user.ups++;
    route_send(route, bytes_of("who are you?"));
}

static void on_down(void *context, const struct error *why)
{
    (void)context;
    user.downs++;
    user.why = *why;
    *user.last = '\0';
    if (user.closes_in_handler) {
        route_close(route);
        route = NULL;
    }
}

static void on_message(void *context, struct bytes bytes)
{
    (void)context;
    snprintf(user.last, sizeof(user.last), "%.*s", (int)bytes.size, (const char *)bytes.data);
}

static void open_route(const char *addresses, const char *memory, bool is_client)
{
    static const struct link_handlers HANDLERS = {on_up, on_down, on_message};
    struct address_list stated;
    ck_assert(address_list_parse(addresses, &stated, NULL));
    route_close(route);
    user = (struct guest){0};
    route = route_open(
        EV_DEFAULT,
        &(struct route_options){&stated, credentials_of(TOKEN), &HANDLERS, NULL, memory, is_client},
        NULL);
    ck_assert_ptr_nonnull(route);
}

static bool after_a_turn(bool condition)
{
    for (int i = 0; i < HEADS && !condition; i++)
        if (!heads[i].frozen)
            ev_run(heads[i].loop, EVRUN_NOWAIT);
    return condition;
}

#define RUN_ALL_UNTIL(condition) RUN_UNTIL(after_a_turn(condition))

static void await_answer_from(int head)
{
    RUN_ALL_UNTIL(strcmp(user.last, heads[head].address.text) == 0);
}

TEST(a_standby_leads_the_way_by_the_port_and_by_the_local_socket)
{
    open_heads(2);
    for (int is_client = 0; is_client < 2; is_client++) {
        open_route(heads[0].address.text, NULL, is_client);
        await_answer_from(2);
        ck_assert_uint_eq(route_heads(route)->items.count, HEADS);
        ck_assert_ptr_nonnull(strstr(route_addresses(route), heads[1].address.text));
    }
}

TEST(a_route_follows_each_change_of_leader_and_tells_why_there_is_none)
{
    open_heads(0);
    open_route(heads[0].address.text, NULL, false);
    await_answer_from(0);
    tell_all(NOBODY, "etcd has no quorum");
    RUN_ALL_UNTIL(strstr(user.why.message, "etcd has no quorum"));
    ck_assert(route_is_leaderless(route, NULL));
    for (int leader = HEADS - 1; leader >= 0; leader--) {
        tell_all(leader, "");
        await_answer_from(leader);
    }
    ck_assert_int_eq(user.ups, 1 + HEADS);
}

TEST(a_route_is_refused_only_when_every_head_is_in_an_outage)
{
    heads[0].in_outage = heads[1].in_outage = true;
    open_heads(NOBODY);
    tell(2, NOBODY, "etcd is electing");
    open_route(heads[0].address.text, NULL, true);
    RUN_ALL_UNTIL(strstr(user.why.message, "etcd is electing"));
    ck_assert(!route_is_refused(route));
    heads[2].in_outage = true;
    tell(2, NOBODY, "etcd has no quorum");
    RUN_ALL_UNTIL(route_is_refused(route));
}

TEST(a_silent_leader_is_left_only_for_another)
{
    open_heads(0);
    open_route(heads[0].address.text, NULL, false);
    await_answer_from(0);
    heads[0].frozen = true;
    RUN_ALL_UNTIL(route_is_leaderless(route, NULL));
    heads[0].frozen = false;
    RUN_ALL_UNTIL(!route_is_leaderless(route, NULL));
    ck_assert_int_eq(user.downs, 0);

    heads[0].frozen = true;
    tell(1, 1, "");
    RUN_ALL_UNTIL(user.downs > 0);
    ck_assert_ptr_nonnull(strstr(user.why.message, "has been replaced"));
    await_answer_from(1);
}

TEST(a_leader_in_doubt_is_left_for_its_successor_by_a_user_who_then_closes)
{
    open_heads(0);
    open_route(heads[0].address.text, NULL, false);
    await_answer_from(0);
    user.closes_in_handler = true;
    tell(0, 0, "its term is not confirmed");
    tell(2, 2, "");
    RUN_ALL_UNTIL(!route);
    ck_assert_int_eq(user.ups, 1);
    ck_assert_int_eq(heads[2].served, 0);
}

TEST(heads_are_remembered_until_one_says_that_it_is_alone)
{
    char memory[] = "/tmp/gangway-route-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(memory));
    open_heads(0);
    open_route(heads[0].address.text, memory, false);
    await_answer_from(0);

    open_route(heads[0].address.text, memory, false);
    ck_assert_ptr_nonnull(strstr(route_addresses(route), heads[1].address.text));
    server_set_heads(heads[0].server, &(struct heads){0});
    await_answer_from(0);
    ck_assert_str_eq(route_addresses(route), heads[0].address.text);
    ck_assert_ptr_null(route_heads(route));
    ck_assert(chdir(memory) == 0 && rmdir("heads") == 0 && rmdir(memory) == 0);
}

TEST(a_list_of_addresses_drops_repeats_and_refuses_gaps_and_too_many)
{
    struct address_list list;
    ck_assert(address_list_parse("a,[::1]:7,a:6479,b:1", &list, NULL));
    ck_assert_str_eq(address_list_text(&list).text, "a:6479,[::1]:7,b:1");
    const char *bad[] = {"", ",", "a,", ",a", "a,,b", "a, b", "a,b:0"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!address_list_parse(bad[i], &list, NULL), "%s", bad[i]);
    struct sentence many = {0};
    for (int i = 0; i <= MAX_ADDRESSES; i++)
        sentence_add(&many, "%sh%d", i ? "," : "", i);
    struct error error;
    ck_assert(!address_list_parse(many.text, &list, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "limit"));
}
