/*
 * The real cores in one thread, on a clock and a network that cost nothing, with a store that keeps
 * nothing. Prints the coordinator's processor time for each kind of work in two sizes of cluster.
 */
#include "common/chain.h"
#include "common/memory.h"
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/coordinator.h"
#include "protocol/message.h"
#include "tests/bench/bare_agent.h"

#include <assert.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

enum {
    SMALL = 100,
    LARGE = 10000,
    CLIENT_CONNECTION = LARGE + 1, /* the agents have those from 1 up */
    SAMPLES = 5,
    GROUPS_IN_A_SAMPLE = 300,
    IDLE_SECONDS = 6,
};

struct packet {
    struct chain_link link;
    uint32_t connection;
    bool to_coordinator;
    size_t size;
    uint8_t data[];
};

static struct cluster {
    struct instant now;
    struct coordinator *coordinator;
    int64_t due_us;
    double spent_us;
    bool storing; /* by the coordinator */
    struct agent *agents[LARGE + 1];
    struct chain packets;
    struct id client;
    int64_t calls;
    int64_t results;
    int64_t revision;
} cluster;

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
    post((uint32_t)((struct agent **)context - cluster.agents), true, bytes);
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
    (void)context, (void)connection;
    assert(!"the coordinator closed a connection");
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
    if (packet->to_coordinator) {
        double began_us = processor_us();
        coordinator_receive(cluster.coordinator, cluster.now, packet->connection, bytes);
        cluster.spent_us += processor_us() - began_us;
        cluster.due_us = cluster.now.steady_us;
    } else if (packet->connection == CLIENT_CONNECTION) {
        take_results(bytes);
    } else {
        agent_receive(cluster.agents[packet->connection], cluster.now, bytes);
        agent_turn(cluster.agents[packet->connection], cluster.now);
    }
}

static void settle(void)
{
    while (cluster.packets.count || cluster.due_us <= cluster.now.steady_us) {
        struct packet *packet = CHAIN_ITEM(cluster.packets.first, struct packet, link);
        if (packet) {
            chain_remove(&cluster.packets, &packet->link);
            deliver(packet);
            free(packet);
        } else {
            double began_us = processor_us();
            cluster.due_us = coordinator_turn(cluster.coordinator, cluster.now);
            while (cluster.storing) {
                cluster.storing = false;
                coordinator_stored(cluster.coordinator, cluster.now, NULL);
                cluster.due_us = coordinator_turn(cluster.coordinator, cluster.now);
            }
            cluster.spent_us += processor_us() - began_us;
        }
    }
}

static void pass(int64_t span_us)
{
    int64_t end_us = cluster.now.steady_us + span_us;
    while (cluster.now.steady_us < end_us) {
        cluster.now.steady_us = MIN(cluster.due_us, end_us);
        settle();
    }
}

static void call(struct operation operation)
{
    struct call sent = {++cluster.calls, cluster.revision, .operation = operation};
    struct message poll = {MESSAGE_CLIENT_POLL, .client_poll = {cluster.calls, {&sent, 1}}};
    struct buffer encoded = {0};
    bool fits = message_encode(cluster.client, &poll, &encoded, NULL);
    assert(fits);
    post(CLIENT_CONNECTION, true, buffer_bytes(&encoded));
    buffer_free(&encoded);
    settle();
    assert(cluster.results == cluster.calls);
}

struct work {
    const char *title;
    enum strategy strategy;
    uint32_t bundles; /* of one CPU and one GPU */
};

static struct id reserve(const struct work *work)
{
    struct resource resources[] = {{RESOURCE_CPU, AMOUNT_ONE}, {RESOURCE_GPU, AMOUNT_ONE}};
    struct bundle_run run = {.count = work->bundles, .resources = {resources, COUNT_OF(resources)}};
    struct group_spec spec = {.detached = true, .strategy = work->strategy, .bundles = {&run, 1}};
    struct id id = id_random();
    call((struct operation){OPERATION_GROUP_CREATE, .group_create = {id, spec}});
    call((struct operation){OPERATION_GROUP_WAIT, .group_wait = {.id = id}});
    return id;
}

static void remove_group(struct id id)
{
    call((struct operation){OPERATION_GROUP_REMOVE, .group_remove = {id}});
}

/* Groups of all sizes take about half of the GPUs, and leave nodes unevenly full. */
static void begin_cluster(uint32_t nodes)
{
    static const struct coordinator_io IO = {
        .send = send_answer, .publish = publish, .close = close_connection, .store = store};
    cluster = (struct cluster){.now = clock_now(), .client = id_random()};
    struct coordinator_options options = {.new_cluster = id_random(),
                                          .node_timeout_ms = DEFAULT_NODE_TIMEOUT_MS,
                                          .owner_timeout_ms = DEFAULT_OWNER_TIMEOUT_MS,
                                          .earmark_limit_ms = DEFAULT_EARMARK_LIMIT_MS};
    cluster.coordinator = coordinator_new(&options, &IO, cluster.now);
    coordinator_begin(cluster.coordinator, cluster.now);
    settle();
    for (uint32_t i = 1; i <= nodes; i++) {
        struct agent_io io = inert_machine(&cluster.agents[i], send_request);
        cluster.agents[i] = bare_agent_new(i, &io);
        agent_link_up(cluster.agents[i], "127.0.0.1", "127.0.0.1");
        agent_turn(cluster.agents[i], cluster.now);
    }
    settle();
    VECTOR(struct id) passing = {0};
    for (uint32_t i = 0; i < nodes * 3 / 2; i++) {
        struct id id = reserve(&(struct work){.bundles = 1 + i % BARE_AGENT_GPUS});
        if (i % 5 < 2)
            VECTOR_PUSH(passing, id);
    }
    EACH (id, passing)
        remove_group(*id);
    VECTOR_FREE(passing);
    pass(LINGER_US);
}

static void end_cluster(uint32_t nodes)
{
    coordinator_free(cluster.coordinator);
    for (uint32_t i = 1; i <= nodes; i++)
        agent_free(cluster.agents[i]);
}

/*
 * The least of several samples, since whatever else the machine does only adds to them. So do the
 * heartbeats, which all come at one moment here and have a row of their own.
 */
static double group_cost_us(const struct work *work)
{
    double least_us = 0;
    for (int sample = 0; sample < SAMPLES; sample++) {
        cluster.spent_us = 0;
        for (int i = 0; i < GROUPS_IN_A_SAMPLE; i++) {
            remove_group(reserve(work));
            pass(LINGER_US); /* for its releases to go out */
        }
        least_us = sample ? MIN(least_us, cluster.spent_us) : cluster.spent_us;
    }
    return least_us / GROUPS_IN_A_SAMPLE;
}

static double idle_cost_us(uint32_t nodes)
{
    cluster.spent_us = 0;
    pass(IDLE_SECONDS * SECOND_US);
    return cluster.spent_us / IDLE_SECONDS / nodes;
}

int main(void)
{
    static const uint32_t SIZES[] = {SMALL, LARGE};
    static const struct work WORK[] = {
        {"create and remove one bundle", STRATEGY_PACK, 1},
        {"the same, 16 bundles, PACK", STRATEGY_PACK, 16},
        {"the same, 4 bundles, STRICT_SPREAD", STRATEGY_STRICT_SPREAD, 4},
        {"the same, 16 bundles, SPREAD", STRATEGY_SPREAD, 16},
    };
    double costs_us[COUNT_OF(WORK) + 1][COUNT_OF(SIZES)];
    for (size_t size = 0; size < COUNT_OF(SIZES); size++) {
        begin_cluster(SIZES[size]);
        for (size_t i = 0; i < COUNT_OF(WORK); i++)
            costs_us[i][size] = group_cost_us(&WORK[i]);
        costs_us[COUNT_OF(WORK)][size] = idle_cost_us(SIZES[size]);
        end_cluster(SIZES[size]);
    }

    printf("| Coordinator's core | %d nodes | %d nodes | Ratio | Target | |\n", SMALL, LARGE);
    puts("| --- | --- | --- | --- | --- | --- |");
    for (size_t i = 0; i < COUNT_OF(costs_us); i++) {
        double ratio = costs_us[i][1] / costs_us[i][0];
        printf("| %s | %.1f µs | %.1f µs | %.2f | under 2 | %s |\n",
               i < COUNT_OF(WORK) ? WORK[i].title : "a second of heartbeats, for each node",
               costs_us[i][0], costs_us[i][1], ratio, ratio < 2 ? "met" : "**missed**");
    }
    return EXIT_SUCCESS;
}
