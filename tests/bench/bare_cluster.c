#include "tests/bench/bare_cluster.h"
#include "common/memory.h"

#include <assert.h>
#include <sys/param.h>
#include <time.h>

enum {
    CONNECTION_STEP = MOST_BARE_NODES + 1, /* a node's connections are its number plus multiples */
    CLIENT_CONNECTION = CONNECTION_STEP,
};

struct packet {
    struct chain_link link;
    uint32_t connection;
    bool to_coordinator;
    size_t size;
    uint8_t data[];
};

struct bare_cluster cluster;

static double processor_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void post(uint32_t connection, bool to_coordinator, struct bytes bytes)
{
    struct packet *packet = must_allocate(1, sizeof(*packet) + bytes.size);
    packet->connection = connection;
    packet->to_coordinator = to_coordinator;
    packet->size = bytes.size;
    memcpy(packet->data, bytes.data, bytes.size);
    chain_append(&cluster.packets, &packet->link);
}

static void send_request(void *context, struct bytes bytes)
{
    post(((struct bare_node *)context)->connection, true, bytes);
}

static void send_answer(void *context, uint32_t connection, struct bytes bytes)
{
    (void)context;
    post(connection, false, bytes);
}

static void publish(void *context, enum broadcast broadcast, struct bytes bytes)
{
    (void)context, (void)broadcast, (void)bytes;
}

static void close_connection(void *context, uint32_t connection)
{
    (void)context;
    const struct bare_node *node = &cluster.nodes[connection % CONNECTION_STEP];
    assert(connection != CLIENT_CONNECTION && (!node->agent || node->connection != connection));
}

static void store(void *context, const struct record_change *changes, size_t count)
{
    (void)context, (void)changes, (void)count;
    cluster.storing = true;
}

static void take_results(struct bytes bytes)
{
    struct arena arena = {0};
    struct envelope envelope;
    bool decoded = message_decode(bytes, &arena, &envelope, NULL);
    assert(decoded);
    cluster.revision = envelope.body.results.revision;
    EACH (result, envelope.body.results.items) {
        assert(result->refusal.code == ERROR_NONE);
        cluster.results++;
    }
    arena_clear(&arena);
}

static void deliver(const struct packet *packet)
{
    struct bytes bytes = {packet->data, packet->size};
    const struct bare_node *node = &cluster.nodes[packet->connection % CONNECTION_STEP];
    if (packet->to_coordinator) {
        double began_us = processor_us();
        coordinator_receive(cluster.coordinator, cluster.now, packet->connection, CLUSTER_PRINCIPAL,
                            bytes);
        cluster.spent_us += processor_us() - began_us;
        cluster.due_us = cluster.now.steady_us;
    } else if (packet->connection == CLIENT_CONNECTION) {
        take_results(bytes);
    } else if (node->agent && node->connection == packet->connection) {
        agent_receive(node->agent, cluster.now, bytes);
        agent_turn(node->agent, cluster.now);
    }
}

void cluster_settle(void)
{
    while (cluster.packets.count || cluster.due_us <= cluster.now.steady_us) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the last was taken out before its end */
        struct packet *packet = CHAIN_ITEM(cluster.packets.first, struct packet, link);
        if (packet) {
            chain_remove(&cluster.packets, &packet->link);
            deliver(packet);
            free(packet);
        } else {
            double began_us = processor_us();
            cluster.due_us = coordinator_turn(cluster.coordinator, cluster.now);
            while (cluster.storing || cluster.searching) {
                if (cluster.storing)
                    coordinator_stored(cluster.coordinator, cluster.now, NULL);
                else
                    coordinator_found(cluster.coordinator, cluster.now, &(struct history_found){0});
                cluster.storing = cluster.searching = false;
                cluster.due_us = coordinator_turn(cluster.coordinator, cluster.now);
            }
            cluster.spent_us += processor_us() - began_us;
        }
    }
}

void cluster_pass(int64_t span_us)
{
    int64_t end_us = cluster.now.steady_us + span_us;
    while (cluster.now.steady_us < end_us) {
        int64_t next_us = MIN(cluster.due_us, end_us);
        cluster.now.wall_ms += next_us / MILLISECOND_US - cluster.now.steady_us / MILLISECOND_US;
        cluster.now.steady_us = next_us;
        cluster_settle();
    }
}

void cluster_call(struct operation operation)
{
    struct call sent = {++cluster.calls, cluster.revision, .operation = operation};
    struct message poll = {MESSAGE_CLIENT_POLL, .client_poll = {cluster.calls, {&sent, 1}}};
    struct buffer encoded = {0};
    bool fits = message_encode(cluster.client, &poll, &encoded, NULL);
    assert(fits);
    post(CLIENT_CONNECTION, true, buffer_bytes(&encoded));
    buffer_free(&encoded);
    cluster_settle();
    assert(cluster.results == cluster.calls);
}

/* Nothing has been kept. */
static void search(void *context, const struct history_search *terms)
{
    (void)context, (void)terms;
    cluster.searching = true;
}

void cluster_begin(void (*power_off)(void *context, struct id node, const char *name))
{
    struct coordinator_io io = {NULL,  send_answer, publish,   close_connection,
                                store, search,      power_off, NULL};
    cluster = (struct bare_cluster){.now = clock_now(), .client = id_random()};
    struct coordinator_options options = {.new_cluster = id_random(),
                                          .node_timeout_ms = DEFAULT_NODE_TIMEOUT_MS,
                                          .owner_timeout_ms = DEFAULT_OWNER_TIMEOUT_MS,
                                          .earmark_limit_ms = DEFAULT_EARMARK_LIMIT_MS};
    cluster.coordinator = coordinator_new(&options, &io, cluster.now);
    coordinator_begin(cluster.coordinator, cluster.now);
    cluster_settle();
}

void cluster_end(void)
{
    coordinator_free(cluster.coordinator);
    for (uint32_t i = 1; i <= MOST_BARE_NODES; i++)
        agent_free(cluster.nodes[i].agent);
}

struct agent_io cluster_machine(uint32_t number)
{
    return inert_machine(&cluster.nodes[number], send_request);
}

void cluster_connect(uint32_t number)
{
    struct bare_node *node = &cluster.nodes[number];
    node->connection = node->connection ? node->connection + CONNECTION_STEP : number;
    agent_link_up(node->agent, "127.0.0.1", "127.0.0.1");
    agent_turn(node->agent, cluster.now);
}
