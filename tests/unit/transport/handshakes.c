/* Connections that are cut, or stall, at a chosen step. */
#include "common/bounds.h"
#include "tests/unit/transport/relay.h"

#include <limits.h>
#include <malloc.h>

static struct host host = {.echoes = true};
static struct guest guest;
static struct relay relay;

/* Returns the descriptors that were open before the dial. The server's are counted too. */
static int dial_through_relay(int records, bool hangs_up, enum channel channel)
{
    host_open(&host, "127.0.0.1", 0, channel == CHANNEL_REQUESTS ? 1000 : 150);
    relay = (struct relay){.records = records, .hangs_up = hangs_up};
    relay_start(&relay, &host);
    int before = count_descriptors();
    guest_open(&guest, RELAY_HOST, relay.port, TOKEN, channel);
    RUN_UNTIL(guest.ups || (guest.downs && records <= TLS_HANDSHAKE_RECORDS));
    return before;
}

/* Neither end closes any descriptor once nng's clean-up is stuck. */
static void dial_and_expect_nothing_left(int records, bool hangs_up)
{
    int before = dial_through_relay(records, hangs_up, CHANNEL_REQUESTS);
    link_close(guest.link);
    ck_assert_int_eq(guest.ups, records > TLS_HANDSHAKE_RECORDS);
    RUN_UNTIL(count_descriptors() == before);
}

TEST_REPEATED(a_server_that_hangs_up_at_any_step_leaves_nothing_behind, TLS_HANDSHAKE_RECORDS + 1)
{
    dial_and_expect_nothing_left(_i, true);
}

TEST(a_server_that_hangs_up_with_its_upgrade_leaves_nothing_behind)
{
    host_open(&host, "127.0.0.1", 0, 1000);
    relay = (struct relay){.records = TLS_HANDSHAKE_RECORDS + 1, .hangs_up = true};
    relay_start(&relay, &host);
    int before = count_descriptors();
    guest_open(&guest, RELAY_HOST, relay.port, TOKEN, CHANNEL_REQUESTS);
    RUN_UNTIL(guest.downs == 5);
    ck_assert_ptr_null(strstr(guest.why.message, "silent"));
    link_close(guest.link);
    RUN_UNTIL(count_descriptors() == before);
}

TEST(a_server_that_stalls_after_the_tls_handshake_leaves_nothing_behind)
{
    dial_and_expect_nothing_left(TLS_HANDSHAKE_RECORDS, false);
}

TEST(the_record_after_the_tls_handshake_completes_a_dial)
{
    dial_and_expect_nothing_left(TLS_HANDSHAKE_RECORDS + 1, false);
}

TEST(a_bound_server_is_reached_through_a_tunnel)
{
    dial_through_relay(INT_MAX, false, CHANNEL_REQUESTS);
    link_send(guest.link, bytes_of("hello"));
    RUN_UNTIL(guest.messages);
    ck_assert_str_eq(guest.last, "hello");
}

TEST(a_small_message_is_one_tls_record)
{
    dial_through_relay(TLS_HANDSHAKE_RECORDS + 2, false, CHANNEL_REQUESTS);
    int downs = guest.downs;
    link_send(guest.link, bytes_of("hello"));
    RUN_UNTIL(guest.messages || guest.downs > downs);
    ck_assert_int_eq(guest.messages, 1);
}

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* Under AddressSanitizer the heap reads as empty, and its own check for leaks judges. */
TEST(a_message_in_flight_is_freed_when_its_connection_ends)
{
    static uint8_t event[MAX_MESSAGE_BYTES];
    dial_through_relay(TLS_HANDSHAKE_RECORDS + 1, false, CHANNEL_EVENTS);
    size_t before = heap_in_use();
    for (int connected = count_descriptors(), turns = 0; count_descriptors() >= connected;
         turns++) {
        if (turns < 3)
            server_publish(host.server, CHANNEL_EVENTS, (struct bytes){event, sizeof(event)});
        turn();
    }
    RUN_UNTIL(heap_in_use() < before + sizeof(event) / 2);
}
