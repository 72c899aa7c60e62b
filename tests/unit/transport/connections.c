#include "tests/unit/transport/rig.h"

#include "common/bounds.h"
#include "common/log.h"
#include "protocol/transport/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <uthash.h>

enum {
    QUICK_SWEEP_MS = 150,
};

static struct host host;
static struct guest guest;

static void connect_to_new_host(bool echoes, int sweep_ms)
{
    host.echoes = echoes;
    host_open(&host, "127.0.0.1", 0, sweep_ms);
    guest_connect(&guest, &host, CHANNEL_REQUESTS);
}

TEST_REPEATED(a_request_is_answered_by_number_or_name, 2)
{
    host.echoes = true;
    host_open(&host, "127.0.0.1", 0, DEFAULT_SWEEP_MS);
    guest_open(&guest, _i ? "localhost" : "127.0.0.1", server_port(host.server), TOKEN,
               CHANNEL_REQUESTS);
    RUN_UNTIL(guest.ups);
    ck_assert_str_eq(guest.ends.local, "127.0.0.1");
    ck_assert_str_eq(guest.ends.remote, "127.0.0.1");
    link_send(guest.link, bytes_of("hello"));
    RUN_UNTIL(guest.messages);
    ck_assert_str_eq(guest.last, "hello");
    link_close(guest.link);
    RUN_UNTIL(host.closed_by_peer);
}

TEST(only_the_newest_request_is_answered_and_once)
{
    connect_to_new_host(false, DEFAULT_SWEEP_MS);
    link_send(guest.link, bytes_of("older"));
    link_send(guest.link, bytes_of("newer"));
    RUN_UNTIL(host.requests == 2);
    server_answer(host.server, host.connection, bytes_of("first"));
    server_answer(host.server, host.connection, bytes_of("unasked"));
    link_send(guest.link, bytes_of("again"));
    RUN_UNTIL(host.requests == 3);
    server_answer(host.server, host.connection, bytes_of("second"));
    RUN_UNTIL(strcmp(guest.last, "second") == 0);
    ck_assert_int_eq(guest.messages, 2);
}

TEST_REPEATED(a_burst_past_the_window_loses_nothing, 2)
{
    enum {
        BURST = 30 * MAX_REQUESTS_IN_FLIGHT
    };
    connect_to_new_host(_i, DEFAULT_SWEEP_MS);
    char text[16];
    for (int i = 1; i <= BURST; i++) {
        snprintf(text, sizeof(text), "%d", i);
        link_send(guest.link, bytes_of(text));
    }
    RUN_UNTIL(guest.downs || (host.requests == BURST && guest.messages == (_i ? BURST : 0)));
    ck_assert_int_eq(guest.downs, 0);
    ck_assert_str_eq(host.last, text);
}

TEST(the_largest_message_passes_and_a_larger_one_ends_the_connection)
{
    connect_to_new_host(true, DEFAULT_SWEEP_MS);
    uint8_t *data = must_allocate(MAX_MESSAGE_BYTES + 1024, 1);
    guest_exchange(&guest, (struct bytes){data, MAX_MESSAGE_BYTES});
    ck_assert_uint_eq(guest.last_size, MAX_MESSAGE_BYTES);
    guest.downs = host.requests = 0;
    link_send(guest.link, (struct bytes){data, MAX_MESSAGE_BYTES + 1024});
    RUN_UNTIL(guest.downs);
    ck_assert_int_eq(host.requests, 0);
    free(data);
}

/* Around the edges of a frame's length field, a TLS record and a frame. */
TEST(messages_of_awkward_sizes_pass_whole)
{
    static const size_t EDGES[] = {24, 126, 16384, 65536, 65536 + 16384};
    static uint8_t data[100000];
    for (size_t i = 0; i < sizeof(data); i++)
        data[i] = (uint8_t)(i % 251);
    connect_to_new_host(true, DEFAULT_SWEEP_MS);
    for (size_t i = 0; i < COUNT_OF(EDGES); i++) {
        for (size_t size = EDGES[i] - 23; size < EDGES[i] + 16; size++) {
            guest.messages = 0;
            link_send(guest.link, (struct bytes){data, size});
            RUN_UNTIL(guest.messages || guest.downs);
            ck_assert_uint_eq(guest.last_size, size);
            unsigned hash;
            HASH_FNV(data, size, hash);
            ck_assert_uint_eq(guest.last_hash, hash);
        }
    }
}

TEST(a_wrong_token_is_told_from_an_unreachable_address)
{
    host_open(&host, "127.0.0.1", 0, DEFAULT_SWEEP_MS);
    guest_open(&guest, "127.0.0.1", server_port(host.server), "another", CHANNEL_REQUESTS);
    RUN_UNTIL(guest.ups || guest.why.code == ERROR_TOKEN);
    ck_assert_int_eq(guest.ups, 0);
    link_close(guest.link);

    uint16_t port;
    hold_port(&port);
    guest_open(&guest, "127.0.0.1", port, TOKEN, CHANNEL_REQUESTS);
    RUN_UNTIL(guest.downs);
    ck_assert_int_eq(guest.why.code, ERROR_UNREACHABLE);
    assert_contains(guest.why.message, "refused");
}

/* The kernel accepts connections for a frozen coordinator, and then nothing more happens. */
TEST(a_handshake_that_stalls_holds_up_nothing)
{
    connect_to_new_host(true, DEFAULT_SWEEP_MS);
    uint16_t port;
    ck_assert_int_eq(listen(hold_port(&port), 8), 0);
    int before = count_descriptors();
    static struct guest stalled;
    guest_open(&stalled, "127.0.0.1", port, TOKEN, CHANNEL_REQUESTS);
    for (int dials = 1; dials <= 2; dials++) {
        guest_exchange(&guest, bytes_of("hello"));
        RUN_UNTIL(stalled.downs >= dials);
    }
    ck_assert_int_eq(stalled.why.code, ERROR_UNREACHABLE);
    assert_contains(stalled.why.message, "its port is open");
    link_close(stalled.link);
    guest_exchange(&guest, bytes_of("hello"));
    ck_assert_int_eq(guest.downs, 0);
    link_close(guest.link);
    RUN_UNTIL(count_descriptors() == before - 2);
}

/* With its backlog full, the kernel does not answer at all. */
TEST(many_dials_that_time_out_together_hold_up_nothing)
{
    static struct guest crowd[100];
    uint16_t port;
    ck_assert_int_eq(listen(hold_port(&port), 0), 0);
    for (size_t i = 0; i < COUNT_OF(crowd); i++) {
        guest_open(&crowd[i], "127.0.0.1", port, TOKEN, CHANNEL_REQUESTS);
        crowd[i].closes_in_handler = true;
    }
    for (size_t i = 0; i < COUNT_OF(crowd); i++)
        RUN_UNTIL(crowd[i].downs);
    connect_to_new_host(true, DEFAULT_SWEEP_MS);
    link_send(guest.link, bytes_of("hello"));
    RUN_UNTIL(guest.messages);
}

TEST(a_dial_that_tcp_does_not_answer_says_so)
{
    guest_open(&guest, "127.0.0.1", hold_deaf_port(), TOKEN, CHANNEL_REQUESTS);
    RUN_UNTIL(guest.downs);
    assert_contains(guest.why.message, "(No answer)");
}

TEST(a_link_finds_a_server_that_starts_late)
{
    uint16_t port;
    int held = hold_port(&port);
    guest_open(&guest, "127.0.0.1", port, TOKEN, CHANNEL_REQUESTS);
    RUN_UNTIL(guest.downs >= 3);
    link_send(guest.link, bytes_of("too early"));
    close(held);
    host_open(&host, "127.0.0.1", port, DEFAULT_SWEEP_MS);
    RUN_UNTIL(guest.ups);
    link_send(guest.link, bytes_of("in time"));
    RUN_UNTIL(host.requests);
    ck_assert_str_eq(host.last, "in time");
}

TEST(a_disconnected_link_comes_back_as_a_new_connection)
{
    connect_to_new_host(false, DEFAULT_SWEEP_MS);
    for (int round = 1; round <= 10; round++) {
        uint32_t before = host.connection;
        link_send(guest.link, bytes_of("hello"));
        RUN_UNTIL(host.requests == round);
        ck_assert_uint_ne(host.connection, before);
        server_disconnect(host.server, host.connection);
        RUN_UNTIL(guest.ups > round);
    }
    ck_assert_int_eq(host.closed_by_peer + host.closed_for_silence, 0);
}

TEST(the_server_closes_a_silent_connection)
{
    connect_to_new_host(false, QUICK_SWEEP_MS);
    /* On a busy machine such quick sweeps may end a handshake or two first. */
    while (!host.requests) {
        link_send(guest.link, bytes_of("last words"));
        turn();
    }
    int downs = guest.downs;
    RUN_UNTIL(guest.downs > downs);
    ck_assert_int_eq(host.closed_for_silence, 1);
    ck_assert_int_eq(host.closed_by_peer, 0);
}

TEST(a_link_leaves_a_silent_server)
{
    connect_to_new_host(false, DEFAULT_SWEEP_MS);
    RUN_UNTIL(guest.downs);
    assert_contains(guest.why.message, "silent");
    RUN_UNTIL(guest.ups == 2);
}

TEST(a_connection_without_a_handshake_is_ended)
{
    host.handshake_ms = 100;
    host_open(&host, "127.0.0.1", 0, DEFAULT_SWEEP_MS);
    int before = count_descriptors();
    int mute = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in name = loopback(server_port(host.server));
    ck_assert_int_eq(connect(mute, (struct sockaddr *)&name, sizeof(name)), 0);
    char byte;
    RUN_UNTIL(recv(mute, &byte, 1, MSG_DONTWAIT) >= 0 || errno != EAGAIN);
    RUN_UNTIL(count_descriptors() == before + 1);
}

static int complaints;

static void count_complaint(enum log_level level, const char *line)
{
    complaints += level == LOG_LEVEL_ERROR && strstr(line, "out of file descriptors");
}

TEST(a_server_without_descriptors_rests_and_says_so)
{
    host_open(&host, "127.0.0.1", 0, 1000);
    log_set_sink(count_complaint);
    int caller = socket(AF_INET, SOCK_STREAM, 0);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}), 0);
    struct sockaddr_in name = loopback(server_port(host.server));
    ck_assert_int_eq(connect(caller, (struct sockaddr *)&name, sizeof(name)), 0);
    clock_t began = clock();
    RUN_UNTIL(complaints);
    ck_assert_int_lt(clock() - began, CLOCKS_PER_SEC / 10);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
    guest_connect(&guest, &host, CHANNEL_REQUESTS);
}

TEST(broadcasts_reach_only_their_channel_and_a_burst_arrives_whole)
{
    enum {
        BURST = 2000
    };
    static struct guest watcher;
    host_open(&host, "127.0.0.1", 0, DEFAULT_SWEEP_MS);
    guest_connect(&guest, &host, CHANNEL_BEACON);
    guest_connect(&watcher, &host, CHANNEL_EVENTS);
    while (!watcher.messages) {
        server_publish(host.server, CHANNEL_EVENTS, bytes_of("are you there"));
        turn();
    }
    server_publish(host.server, CHANNEL_EVENTS, bytes_of("start"));
    RUN_UNTIL(strcmp(watcher.last, "start") == 0);
    watcher.messages = 0;
    for (int i = 0; i < BURST; i++)
        server_publish(host.server, CHANNEL_EVENTS, bytes_of(i < BURST - 1 ? "event" : "end"));
    RUN_UNTIL(strcmp(watcher.last, "end") == 0);
    ck_assert_int_eq(watcher.messages, BURST);
    ck_assert_int_eq(guest.messages, 0);
    RUN_UNTIL(server_watchers(host.server) == 1);
    link_close(watcher.link);
    RUN_UNTIL(server_watchers(host.server) == 0);
}

TEST(a_subscriber_that_has_stopped_reading_is_dropped)
{
    uint16_t port;
    int held = hold_port(&port);
    int subscribed[2]; /* since the loop would take the news of a stop for itself */
    ck_assert_int_eq(pipe2(subscribed, O_NONBLOCK), 0);
    pid_t reader = fork(); /* before nng has started its threads */
    close(held);
    if (reader == 0) {
        raise(SIGSTOP);
        guest_open(&guest, "127.0.0.1", port, TOKEN, CHANNEL_EVENTS);
        RUN_UNTIL(guest.ups);
        ck_assert_int_eq(write(subscribed[1], "", 1), 1);
        raise(SIGSTOP);
    }
    host_open(&host, "127.0.0.1", port, QUICK_SWEEP_MS);
    int unconnected = count_descriptors();
    ck_assert_int_eq(waitpid(reader, NULL, WUNTRACED), reader);
    ck_assert_int_eq(kill(reader, SIGCONT), 0);
    RUN_UNTIL(read(subscribed[0], &(char){0}, 1) == 1);
    static uint8_t event[32 << 10];
    while (count_descriptors() > unconnected) {
        server_publish(host.server, CHANNEL_EVENTS, (struct bytes){event, sizeof(event)});
        turn();
    }
    ck_assert_int_eq(kill(reader, SIGKILL), 0);
}

/* Unlike count_descriptors, this is safe in a forked child. */
static int count_low_descriptors(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

/* The child reports how many descriptors it has lost. */
TEST_REPEATED(a_forked_child_does_not_keep_a_connection_open, 2)
{
    host.echoes = true;
    host_open(&host, "127.0.0.1", 0, DEFAULT_SWEEP_MS);
    guest_open(&guest, "127.0.0.1", server_port(host.server), TOKEN, CHANNEL_REQUESTS);
    if (_i)
        link_prefer_local(guest.link);
    RUN_UNTIL(guest.ups);
    int before = count_low_descriptors();
    pid_t child = fork();
    if (child == 0)
        _exit(before - count_low_descriptors());
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(WEXITSTATUS(status), 1);
    link_send(guest.link, bytes_of("hello"));
    RUN_UNTIL(guest.messages);
    ck_assert_int_eq(guest.downs, 0);
}

TEST(a_link_can_be_closed_while_messages_pour_in)
{
    host.echoes = true;
    host_open(&host, "127.0.0.1", 0, DEFAULT_SWEEP_MS);
    for (int round = 1; round <= 40; round++) {
        guest_connect(&guest, &host, CHANNEL_REQUESTS);
        for (int i = 0; i < MAX_REQUESTS_IN_FLIGHT; i++)
            link_send(guest.link, bytes_of("hello"));
        RUN_UNTIL(guest.messages);
        link_close(guest.link);
    }
    ck_assert_int_eq(host.closed_for_silence, 0);
}

TEST(links_closed_at_any_moment_leave_nothing_behind)
{
    host.echoes = true;
    host_open(&host, "127.0.0.1", 0, 1000);
    int before = count_descriptors();
    for (int round = 0; round < 60; round++) {
        guest_open(&guest, "127.0.0.1", server_port(host.server), TOKEN, CHANNEL_REQUESTS);
        for (int i = 0; i < round % 20; i++)
            turn();
        link_send(guest.link, bytes_of("hello"));
        link_close(guest.link);
    }
    guest_connect(&guest, &host, CHANNEL_REQUESTS);
    guest.closes_in_handler = true;
    link_send(guest.link, bytes_of("one"));
    link_send(guest.link, bytes_of("two"));
    RUN_UNTIL(count_descriptors() == before);
    ck_assert_int_eq(guest.messages, 1);
}
