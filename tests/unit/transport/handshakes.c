/* A relay between a link and a server passes only so many of the server's TLS records. */
#include "protocol/transport/thread.h"
#include "tests/unit/transport/rig.h"

#include <poll.h>
#include <unistd.h>

enum {
    TLS_HANDSHAKE_RECORDS = 7, /* the next is the answer to the websocket's upgrade */
    RECORD_HEADER_BYTES = 5,
};

static struct host host;
static struct guest guest;

static struct {
    int listener;
    uint16_t server_port;
    int records;
    bool hangs_up; /* after those, or else it falls silent */
} relay;

static bool pass_bytes(int from, int to)
{
    uint8_t bytes[4096];
    ssize_t size = recv(from, bytes, sizeof(bytes), 0);
    return size > 0 && send(to, bytes, (size_t)size, MSG_NOSIGNAL) == size;
}

static bool pass_record(int from, int to, int flags)
{
    static uint8_t record[RECORD_HEADER_BYTES + UINT16_MAX];
    if (recv(from, record, RECORD_HEADER_BYTES, MSG_PEEK | MSG_WAITALL) != RECORD_HEADER_BYTES)
        return false;
    ssize_t size = RECORD_HEADER_BYTES + (record[3] << 8 | record[4]);
    return recv(from, record, (size_t)size, MSG_WAITALL) == size &&
           send(to, record, (size_t)size, MSG_NOSIGNAL | flags) == size;
}

static void relay_between(int dialler, int server)
{
    struct pollfd ends[] = {{dialler, POLLIN, 0}, {server, POLLIN, 0}};
    for (int left = relay.records; left > 0 || !relay.hangs_up;) {
        if (poll(ends, left > 0 ? 2 : 1, -1) < 0)
            continue;
        if (ends[0].revents && !pass_bytes(dialler, server))
            return;
        if (left == 0 || !ends[1].revents)
            continue;
        /* The last record waits for the hang-up, so that they arrive together. */
        if (!pass_record(server, dialler, --left == 0 && relay.hangs_up ? MSG_MORE : 0))
            return;
    }
}

static void *run_relay(void *unused)
{
    struct sockaddr_in name = loopback(relay.server_port);
    for (int dialler; (dialler = accept(relay.listener, NULL, NULL)) >= 0;) {
        int server = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(server, (struct sockaddr *)&name, sizeof(name)) == 0)
            relay_between(dialler, server);
        close(server);
        close(dialler);
    }
    return unused;
}

/* The server's descriptors are counted too. Neither end closes any once nng's clean-up is stuck. */
static void dial_and_expect_nothing_left(int records, bool hangs_up)
{
    host_open(&host, "127.0.0.1", 0, 2000);
    uint16_t port;
    relay.listener = hold_port(&port);
    relay.server_port = server_port(host.server);
    relay.records = records;
    relay.hangs_up = hangs_up;
    ck_assert_int_eq(listen(relay.listener, 8), 0);
    int before = count_descriptors();
    ck_assert(thread_start_detached(run_relay, NULL));

    guest_open(&guest, "127.0.0.1", port, TOKEN, CHANNEL_REQUESTS);
    RUN_UNTIL(guest.ups || guest.downs);
    link_close(guest.link);
    if (records <= TLS_HANDSHAKE_RECORDS)
        ck_assert_int_eq(guest.ups, 0);
    RUN_UNTIL(count_descriptors() == before);
}

TEST_REPEATED(a_server_that_hangs_up_at_any_step_leaves_nothing_behind, TLS_HANDSHAKE_RECORDS + 2)
{
    dial_and_expect_nothing_left(_i, true);
}

TEST(a_server_that_stalls_after_the_tls_handshake_leaves_nothing_behind)
{
    dial_and_expect_nothing_left(TLS_HANDSHAKE_RECORDS, false);
}

TEST(the_record_after_the_tls_handshake_completes_a_dial)
{
    dial_and_expect_nothing_left(TLS_HANDSHAKE_RECORDS + 1, false);
    ck_assert_int_eq(guest.ups, 1);
}
