/*
 * Connections to the head. They are worse than real ones: while there is chaos, a message can be
 * lost, repeated, or overtaken by later ones, and the end of a connection can go unnoticed.
 */
#include "tests/sim/heads.h"

#define WATCHDOG_US SECONDS(3)
#define HEAD_WATCHDOG_US SECONDS(8)

struct connection {
    struct dialer *dialer;
    struct sim_head *head; /* NULL where there is only one */
    bool open_at_head;
    bool parked;        /* the head may answer */
    int64_t inbound_us; /* when the last message in each direction arrives */
    int64_t outbound_us;
    int64_t heard_us;
};

struct packet {
    uint32_t connection;
    struct chain_link link;
    size_t size;
    uint8_t data[];
};

static VECTOR(struct connection) connections;
static struct chain in_flight;

static struct connection *connection_at(int64_t number)
{
    return &connections.items[number - 1];
}

static bool is_mute(const struct place *place)
{
    return place->mute_until_us > world.now_us;
}

static bool is_deaf(const struct place *place)
{
    return place->deaf_until_us > world.now_us;
}

static struct place *head_place(int64_t number)
{
    struct sim_head *head = connection_at(number)->head;
    return head ? &head->place : &world.head.place;
}

static bool is_parted(int64_t number)
{
    const struct connection *connection = connection_at(number);
    return connection->head && heads_are_parted(connection->head, connection->dialer->place);
}

static bool reaches_head(int64_t number)
{
    return !is_mute(connection_at(number)->dialer->place) && !is_parted(number);
}

static bool reaches_dialer(int64_t number)
{
    const struct dialer *dialer = connection_at(number)->dialer;
    return dialer->connection == number && !is_deaf(dialer->place) && !is_parted(number);
}

static bool befalls(int per_mille)
{
    return world.chaos && between(0, 999) < per_mille;
}

/* The delay after which the next thing in one direction arrives, in order. */
static int64_t in_order_us(int64_t *last_us)
{
    int64_t latency_us = between(50, 2000);
    *last_us = MAX(*last_us, world.now_us + latency_us);
    return *last_us - world.now_us;
}

static void transmit(uint32_t number, struct bytes bytes, int64_t *last_us, struct place *to,
                     action *arrive)
{
    int copies = befalls(world.plan.loss_per_mille)     ? 0
                 : befalls(world.plan.repeat_per_mille) ? 2
                                                        : 1;
    if (copies == 0)
        trace_message(to, "will never get", bytes);
    for (int copy = 0; copy < copies; copy++) {
        struct packet *packet = must_allocate(1, sizeof(*packet) + bytes.size);
        packet->connection = number;
        packet->size = bytes.size;
        memcpy(packet->data, bytes.data, bytes.size);
        chain_append(&in_flight, &packet->link);
        bool late = copy > 0 || befalls(world.plan.delay_per_mille);
        int64_t longest_us = late && chance(70) ? 20000 : SECONDS(3);
        after(late ? between(0, longest_us) : in_order_us(last_us), to, arrive, packet, 0);
    }
}

static void discard(struct packet *packet)
{
    chain_remove(&in_flight, &packet->link);
    free(packet);
}

static void arrive_at_head(void *subject, int64_t detail)
{
    (void)detail;
    struct packet *packet = subject;
    struct connection *connection = connection_at(packet->connection);
    if (connection->open_at_head && reaches_head(packet->connection)) {
        struct bytes bytes = {packet->data, packet->size};
        connection->parked = true;
        connection->heard_us = world.now_us;
        trace_message(connection->dialer->place, "-> head", bytes);
        if (connection->head)
            heads_receive(connection->head, connection->dialer->principal, packet->connection,
                          bytes);
        else
            head_receive(connection->dialer->principal, packet->connection, bytes);
    }
    discard(packet);
}

static void arrive_at_dialer(void *subject, int64_t detail)
{
    (void)detail;
    struct packet *packet = subject;
    struct dialer *dialer = connection_at(packet->connection)->dialer;
    if (reaches_dialer(packet->connection)) {
        struct bytes bytes = {packet->data, packet->size};
        trace_message(dialer->place, "gets", bytes);
        dialer->receive(dialer, bytes);
    }
    discard(packet);
}

static void arrive_as_answer(void *subject, int64_t detail)
{
    const struct packet *packet = subject;
    struct dialer *dialer = connection_at(packet->connection)->dialer;
    if (reaches_dialer(packet->connection))
        dialer->heard_us = world.now_us;
    arrive_at_dialer(subject, detail);
}

void dialer_send(struct dialer *dialer, struct bytes bytes)
{
    if (dialer->connection)
        transmit(dialer->connection, bytes, &connection_at(dialer->connection)->inbound_us,
                 head_place(dialer->connection), arrive_at_head);
}

void dialer_send_message(struct dialer *dialer, struct id sender, const struct message *message)
{
    struct buffer buffer = {0};
    require(message_encode(sender, message, &buffer, NULL), "a message cannot be encoded");
    dialer_send(dialer, buffer_bytes(&buffer));
    buffer_free(&buffer);
}

void network_answer(uint32_t number, struct bytes bytes)
{
    struct connection *connection = connection_at(number);
    require(connection->open_at_head && connection->parked,
            "the head answered a request twice, or none");
    connection->parked = false;
    transmit(number, bytes, &connection->outbound_us, connection->dialer->place, arrive_as_answer);
}

void network_broadcast(const struct sim_head *head, struct bytes bytes)
{
    EACH (machine, world.machines) {
        uint32_t number = machine->dialer.connection;
        int64_t last_us = 0;
        if (number && connection_at(number)->open_at_head && connection_at(number)->head == head)
            transmit(number, bytes, &last_us, &machine->place, arrive_at_dialer);
    }
}

static void close_at_head(int64_t number, bool by_peer)
{
    if (!connection_at(number)->open_at_head)
        return;
    connection_at(number)->open_at_head = false;
    if (connection_at(number)->head)
        heads_disconnected(connection_at(number)->head, (uint32_t)number, by_peer);
    else
        head_disconnected((uint32_t)number, by_peer);
}

static void close_arrives_at_head(void *subject, int64_t number)
{
    (void)subject;
    if (reaches_head(number))
        close_at_head(number, true);
}

static void head_watchdog(void *subject, int64_t number)
{
    struct connection *connection = connection_at(number);
    if (connection->open_at_head && world.now_us - connection->heard_us < HEAD_WATCHDOG_US)
        after(HEAD_WATCHDOG_US, head_place(number), head_watchdog, subject, number);
    else
        close_at_head(number, false);
}

static void hang_up(struct dialer *dialer, bool says_so)
{
    uint32_t number = dialer->connection;
    dialer->connection = 0;
    dialer->dials++;
    if (number && says_so)
        after(in_order_us(&connection_at(number)->inbound_us), head_place(number),
              close_arrives_at_head, NULL, number);
}

static void watchdog(void *subject, int64_t dials)
{
    struct dialer *dialer = subject;
    if (dials != dialer->dials)
        return;
    if (world.now_us - dialer->heard_us < WATCHDOG_US)
        after(dialer->heard_us + WATCHDOG_US - world.now_us, dialer->place, watchdog, dialer,
              dials);
    else
        dialer_reset(dialer);
}

static void dial(void *subject, int64_t dials)
{
    struct dialer *dialer = subject;
    if (dials != dialer->dials)
        return;
    struct sim_head *head = world.plan.standbys ? heads_find_leader(dialer->place) : NULL;
    bool is_up = world.plan.standbys
                     ? head != NULL
                     : world.head.core && world.head.place.paused_until_us <= world.now_us;
    if (!is_up || is_mute(dialer->place) || is_deaf(dialer->place)) {
        after(between(20000, 300000), dialer->place, dial, dialer, dials);
        return;
    }
    VECTOR_PUSH(connections, (struct connection){.dialer = dialer,
                                                 .head = head,
                                                 .open_at_head = true,
                                                 .heard_us = world.now_us});
    dialer->connection = connections.count;
    dialer->heard_us = world.now_us;
    after(WATCHDOG_US, dialer->place, watchdog, dialer, dials);
    after(HEAD_WATCHDOG_US, head_place(dialer->connection), head_watchdog, NULL,
          dialer->connection);
    dialer->up(dialer);
}

void dialer_start(struct dialer *dialer)
{
    dialer->wanted = true;
    after(between(1000, 50000), dialer->place, dial, dialer, ++dialer->dials);
}

void dialer_stop(struct dialer *dialer, bool says_so)
{
    dialer->wanted = false;
    hang_up(dialer, says_so);
}

void dialer_reset(struct dialer *dialer)
{
    if (!dialer->connection)
        return;
    trace(dialer->place, "loses its connection");
    hang_up(dialer, true);
    dialer->down(dialer);
    if (dialer->wanted)
        dialer_start(dialer);
}

static void close_arrives_at_dialer(void *subject, int64_t number)
{
    struct dialer *dialer = subject;
    if (reaches_dialer(number))
        dialer_reset(dialer);
}

void network_close(uint32_t number)
{
    struct connection *connection = connection_at(number);
    connection->open_at_head = false;
    after(in_order_us(&connection->outbound_us), connection->dialer->place, close_arrives_at_dialer,
          connection->dialer, number);
}

void network_lose_head(const struct sim_head *head, bool noticed)
{
    for (uint32_t number = 1; number <= connections.count; number++) {
        if (connection_at(number)->head != head)
            continue;
        if (connection_at(number)->open_at_head && noticed)
            network_close(number);
        connection_at(number)->open_at_head = false;
    }
}

void network_free(void)
{
    EACH_IN_CHAIN (packet, in_flight, struct packet, link)
        discard(packet);
    VECTOR_FREE(connections);
}
