#include "protocol/transport/local.h"

#include "common/bounds.h"
#include "protocol/transport/stream.h"
#include "tests/unit/transport/rig.h"

#include <sys/socket.h>
#include <unistd.h>

enum {
    QUICK_SWEEP_MS = 500,
    OTHER_USER = 54321,
    GREETING_BYTES = 48,
};

static struct host host;
static struct guest guest;

static void dial(const char *name, const char *token)
{
    guest_open(&guest, name, server_port(host.server), token, CHANNEL_REQUESTS);
    link_prefer_local(guest.link);
    RUN_UNTIL(guest.ups || (guest.downs && !strstr(guest.why.message, "No answer")));
}

static bool came_locally(void)
{
    return guest.ups && !*guest.ends.remote;
}

static void connect_to_new_host(bool echoes, int sweep_ms)
{
    host.echoes = echoes;
    host_open(&host, "127.0.0.1", 0, sweep_ms);
    dial("127.0.0.1", TOKEN);
    ck_assert(came_locally());
}

static struct local_key key_at(const char *token, uint16_t port)
{
    return local_key_of(credentials_of(token), &(struct address){"127.0.0.1", port});
}

TEST(a_local_link_is_answered_and_its_end_is_noticed)
{
    connect_to_new_host(true, DEFAULT_SWEEP_MS);
    link_send(guest.link, bytes_of("hello"));
    RUN_UNTIL(guest.messages);
    ck_assert_str_eq(guest.last, "hello");

    uint32_t first = host.connection;
    server_disconnect(host.server, first);
    RUN_UNTIL(guest.ups == 2);
    ck_assert(came_locally());
    guest.closes_in_handler = true;
    link_send(guest.link, bytes_of("one"));
    link_send(guest.link, bytes_of("two"));
    RUN_UNTIL(host.closed_by_peer);
    ck_assert_uint_ne(host.connection, first);
    ck_assert_int_eq(guest.messages, 2);
}

TEST(large_local_messages_cross_and_a_larger_one_ends_the_connection)
{
    connect_to_new_host(true, DEFAULT_SWEEP_MS);
    uint8_t *data = must_allocate(MAX_MESSAGE_BYTES + 1, 1);
    for (int i = 0; i < 3; i++)
        link_send(guest.link, (struct bytes){data, MAX_MESSAGE_BYTES});
    RUN_UNTIL(guest.messages == 3);
    ck_assert_uint_eq(guest.last_size, MAX_MESSAGE_BYTES);
    link_send(guest.link, (struct bytes){data, MAX_MESSAGE_BYTES + 1});
    RUN_UNTIL(guest.downs);
    ck_assert_int_eq(host.requests, 3);
    free(data);
}

TEST(the_local_socket_serves_only_those_who_dial_this_coordinator_with_its_token)
{
    connect_to_new_host(true, DEFAULT_SWEEP_MS);
    link_close(guest.link);
    dial("127.0.0.1", "another");
    ck_assert_int_eq(guest.why.code, ERROR_TOKEN);
    link_close(guest.link);
    dial("127.0.0.2", TOKEN);
    ck_assert_int_eq(guest.why.code, ERROR_UNREACHABLE);
}

TEST(a_silent_local_connection_is_closed)
{
    connect_to_new_host(false, QUICK_SWEEP_MS);
    link_send(guest.link, bytes_of("last words"));
    RUN_UNTIL(guest.downs);
    ck_assert_int_eq(host.closed_for_silence, 1);
}

/* One end that is the real thing, facing a plain stream. */
static struct {
    struct local *local;
    struct stream *stream;
    bool proven;
    bool ended;
    int greetings;
    uint8_t greeting[GREETING_BYTES];
} pair;

static void on_proven(void *context)
{
    (void)context;
    pair.proven = true;
}

static void on_greeting(void *context, struct bytes bytes)
{
    (void)context;
    ck_assert_uint_eq(bytes.size, GREETING_BYTES);
    memcpy(pair.greeting, bytes.data, bytes.size);
    pair.greetings++;
}

static void on_local_ended(void *context)
{
    (void)context;
    local_close(pair.local);
    pair.ended = true;
}

static void on_stream_ended(void *context)
{
    (void)context;
    stream_close(pair.stream);
}

static const struct local_handlers LOCAL_HANDLERS = {on_proven, on_greeting, on_local_ended};
static const struct stream_handlers STREAM_HANDLERS = {on_greeting, on_stream_ended};

static struct bytes last_greeting(void)
{
    return (struct bytes){pair.greeting, GREETING_BYTES};
}

TEST(the_coordinators_own_proof_is_not_taken_for_the_clients)
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    struct local_key key = key_at(TOKEN, 1);
    pair.local = local_admit(EV_DEFAULT, ends[0], &key, &LOCAL_HANDLERS, NULL);
    pair.stream = stream_open(EV_DEFAULT, ends[1], false, &STREAM_HANDLERS, NULL);
    stream_send(pair.stream, last_greeting());
    RUN_UNTIL(pair.greetings);
    stream_send(pair.stream, last_greeting());
    RUN_UNTIL(pair.ended || pair.proven);
    ck_assert(!pair.proven);
}

TEST(a_listener_without_the_token_is_told_nothing)
{
    struct address unserved = {"127.0.0.1", 1};
    struct local_key key = key_at(TOKEN, unserved.port);
    int listener = local_listen(&key);
    pair.local = local_dial(EV_DEFAULT, &unserved, credentials_of(TOKEN), &LOCAL_HANDLERS, NULL);
    pair.stream = stream_open(EV_DEFAULT, accept4(listener, NULL, NULL, SOCK_NONBLOCK), false,
                              &STREAM_HANDLERS, NULL);
    RUN_UNTIL(pair.greetings);
    stream_send(pair.stream, last_greeting());
    RUN_UNTIL(pair.ended || pair.proven);
    ck_assert(!pair.proven);
    ck_assert_int_eq(pair.greetings, 1);
}

TEST(another_user_goes_by_the_port_and_is_not_admitted_locally)
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    host_open(&host, "127.0.0.1", 0, DEFAULT_SWEEP_MS);
    bool is_other = seteuid(OTHER_USER) == 0; /* only root can */
    dial("127.0.0.1", TOKEN);
    ck_assert_int_eq(guest.ups, 1);
    ck_assert_int_eq(came_locally(), !is_other);
    struct local_key key = key_at(TOKEN, 1);
    pair.local = local_admit(EV_DEFAULT, ends[0], &key, &LOCAL_HANDLERS, NULL);
    ck_assert_int_eq(pair.local == NULL, is_other);
    ck_assert_int_eq(seteuid(getuid()), 0);
}
