#include "tests/unit/coordinator/world/world.h"

#include <assert.h>
#include <sys/param.h>

#define FIRST_STEADY_US (1000 * SECOND_US)
#define FIRST_WALL_MS INT64_C(1769860800000)

struct world world;

static void send_answer(void *context, uint32_t connection, struct bytes bytes)
{
    (void)context;
    EACH (machine, world.machines)
        if ((*machine)->connection == connection)
            machine_post(*machine, bytes);
    EACH (client, world.clients)
        if ((*client)->connection == connection)
            client_receive(*client, bytes);
}

static void record_events(struct bytes bytes)
{
    struct arena arena = {0};
    struct envelope envelope;
    bool decoded = message_decode(bytes, &arena, &envelope, NULL);
    assert(decoded);
    EACH (event, envelope.body.events.items)
        VECTOR_PUSH(world.events, schema_must_clone(&event_schema, event));
    arena_clear(&arena);
}

static void publish(void *context, enum broadcast broadcast, struct bytes bytes)
{
    (void)context;
    if (broadcast == BROADCAST_BEACON) {
        EACH (machine, world.machines)
            machine_post(*machine, bytes);
    } else if (world.watching) {
        world.broadcasts++;
        record_events(bytes);
    }
}

static void close_connection(void *context, uint32_t connection)
{
    (void)context;
    EACH (machine, world.machines)
        if ((*machine)->connection == connection)
            machine_lose_connection(*machine);
    EACH (client, world.clients)
        if ((*client)->connection == connection)
            (*client)->connection = 0;
}

static void store(void *context, const struct record_change *changes, size_t count)
{
    (void)context;
    assert(!world.batch);
    world.batch = changes;
    world.batch_count = count;
    world.synced_us = world.now.steady_us + world.sync_ms * MILLISECOND_US;
}

static void search_history(void *context, const struct history_search *search)
{
    (void)context;
    assert(!world.batch && !world.search);
    world.search = search;
}

/* False if the disk has nothing to say yet. */
static bool hear_from_disk(void)
{
    if (world.search) {
        struct arena arena = {0};
        struct history_found found = disk_search(&world.disk, world.search, SEARCH_ROWS, &arena);
        world.search = NULL;
        coordinator_found(world.core, world.now, &found);
        arena_clear(&arena);
        return true;
    }
    if (!world.batch || world.synced_us > world.now.steady_us)
        return false;
    struct error error;
    bool stored = disk_write(&world.disk, world.batch, world.batch_count, &error);
    world.batch = NULL;
    coordinator_stored(world.core, world.now, stored ? NULL : &error);
    return true;
}

static void head_turn(void)
{
    do
        world.due_us = coordinator_turn(world.core, world.now);
    while (hear_from_disk());
    if (world.batch)
        world.due_us = MIN(world.due_us, world.synced_us);
}

/* Here a token is the id of its key. */
static const char *issue_token(void *context, struct principal principal, struct arena *arena,
                               struct error *error)
{
    (void)context, (void)error;
    return arena_format(arena, "%s", id_text(principal.id).text);
}

bool head_start(struct error *error)
{
    static const struct coordinator_io io = {.send = send_answer,
                                             .publish = publish,
                                             .close = close_connection,
                                             .store = store,
                                             .search = search_history,
                                             .issue_token = issue_token};
    assert(!world.core);
    world.options.new_cluster = world_new_id();
    world.core = coordinator_new(&world.options, &io, world.now);
    if (!disk_load(&world.disk, world.core, error)) {
        head_kill();
        return false;
    }
    coordinator_begin(world.core, world.now);
    head_turn();
    return true;
}

void head_kill(void)
{
    coordinator_free(world.core);
    world.core = NULL;
    world.batch = NULL;
    world.paused = false;
    EACH (machine, world.machines)
        machine_lose_connection(*machine);
    EACH (client, world.clients)
        (*client)->connection = 0;
}

bool head_is_running(void)
{
    return world.core && !world.paused;
}

void head_receive_from(struct principal principal, uint32_t connection, struct bytes bytes)
{
    coordinator_receive(world.core, world.now, connection, principal, bytes);
    head_turn();
}

void head_receive(uint32_t connection, struct bytes bytes)
{
    head_receive_from(CLUSTER_PRINCIPAL, connection, bytes);
}

void head_lose_connection(uint32_t connection)
{
    if (!connection || !head_is_running())
        return;
    coordinator_disconnected(world.core, world.now, connection, true);
    head_turn();
}

void world_begin(struct coordinator_options options)
{
    if (!options.node_timeout_ms)
        options.node_timeout_ms = DEFAULT_NODE_TIMEOUT_MS;
    if (!options.owner_timeout_ms)
        options.owner_timeout_ms = DEFAULT_OWNER_TIMEOUT_MS;
    if (!options.earmark_limit_ms)
        options.earmark_limit_ms = DEFAULT_EARMARK_LIMIT_MS;
    world = (struct world){.now = {FIRST_STEADY_US, FIRST_WALL_MS}, .options = options};
    struct error error;
    bool started = head_start(&error);
    assert(started);
}

void world_end(void)
{
    head_kill();
    EACH (machine, world.machines)
        machine_free(*machine);
    EACH (client, world.clients)
        client_free(*client);
    EACH (event, world.events)
        free(*event);
    VECTOR_FREE(world.machines);
    VECTOR_FREE(world.clients);
    VECTOR_FREE(world.events);
    disk_wipe(&world.disk);
    arena_clear(&world.arena);
}

struct id world_new_id(void)
{
    struct id id = {{0}};
    world.ids++;
    for (size_t i = 0; i < sizeof(world.ids); i++)
        id.bytes[i] = (uint8_t)(world.ids >> 8 * i);
    return id;
}

struct buffer buffer_holding(struct bytes bytes)
{
    char *copy = memcpy(must_allocate(bytes.size, 1), bytes.data, bytes.size);
    return (struct buffer){.packed = {.size = bytes.size, .data = copy, .alloc = bytes.size}};
}

bool world_step(void)
{
    if (head_is_running() && world.due_us <= world.now.steady_us) {
        head_turn();
        return true;
    }
    EACH (machine, world.machines)
        if (machine_step(*machine))
            return true;
    EACH (client, world.clients)
        if (client_step(*client))
            return true;
    return false;
}

void world_settle(void)
{
    while (world_step())
        continue;
}

void world_pass_ms(int64_t duration_ms)
{
    int64_t end_us = world.now.steady_us + duration_ms * MILLISECOND_US;
    for (world_settle(); world.now.steady_us < end_us; world_settle()) {
        int64_t next_us = head_is_running() ? MIN(end_us, world.due_us) : end_us;
        EACH (machine, world.machines)
            next_us = MIN(next_us, machine_due_us(*machine));
        world.now.wall_ms += next_us / MILLISECOND_US - world.now.steady_us / MILLISECOND_US;
        world.now.steady_us = next_us;
    }
}
