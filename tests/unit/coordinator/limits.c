/* The limits on a whole cluster. They are too large for the fixture, so the core is fed directly.
 */
#include "coordinator/core/coordinator.h"
#include "protocol/message.h"
#include "tests/unit/test.h"

#include <stdio.h>

static const struct instant NOW = {1, 1};
static char last_refusal[MAX_SENTENCE_BYTES];
static uint32_t refusals;

static void note_refusal(const char *message)
{
    refusals++;
    snprintf(last_refusal, sizeof(last_refusal), "%s", message);
}

static void take_answer(void *context, uint32_t connection, struct bytes bytes)
{
    (void)context, (void)connection;
    struct arena arena = {0};
    struct envelope envelope;
    if (!message_decode(bytes, &arena, &envelope, NULL))
        note_refusal("an answer cannot be decoded");
    else if (envelope.body.kind == MESSAGE_DISMISSAL)
        note_refusal(envelope.body.dismissal.reason);
    else if (envelope.body.kind == MESSAGE_RESULTS)
        EACH (result, envelope.body.results.items)
            if (result->refusal.code)
                note_refusal(result->refusal.message);
    arena_clear(&arena);
}

static void publish_nothing(void *context, enum broadcast broadcast, struct bytes bytes)
{
    (void)context, (void)broadcast, (void)bytes;
}

static bool storing;

static void store_nothing(void *context, const struct record_change *changes, size_t count)
{
    (void)context, (void)changes, (void)count;
    storing = true;
}

static struct id id_of(uint32_t number)
{
    struct id id = {0};
    memcpy(id.bytes, &number, sizeof(number));
    return id;
}

static struct coordinator *start_core(void)
{
    static const struct coordinator_io io = {
        .send = take_answer, .publish = publish_nothing, .store = store_nothing};
    struct coordinator_options options = {.new_cluster = id_of(1),
                                          .node_timeout_ms = DEFAULT_NODE_TIMEOUT_MS,
                                          .owner_timeout_ms = DEFAULT_OWNER_TIMEOUT_MS};
    struct coordinator *core = coordinator_new(&options, &io, NOW);
    coordinator_begin(core, NOW);
    return core;
}

static void deliver(struct coordinator *core, uint32_t peer, const struct message *message)
{
    struct buffer buffer = {0};
    if (!message_encode(id_of(peer), message, &buffer, NULL))
        note_refusal("a request cannot be encoded");
    coordinator_receive(core, NOW, peer, CLUSTER_PRINCIPAL, buffer_bytes(&buffer));
    for (coordinator_turn(core, NOW); storing; coordinator_turn(core, NOW)) {
        storing = false;
        coordinator_stored(core, NOW, NULL);
    }
    buffer_free(&buffer);
}

TEST(only_the_node_past_the_limit_is_refused)
{
    struct coordinator *core = start_core();
    for (uint32_t number = 1; number <= MAX_NODES + 1; number++) {
        char name[16];
        snprintf(name, sizeof(name), "n%u", number);
        struct label label = {NODE_LABEL, name};
        deliver(core, number,
                &(struct message){
                    MESSAGE_JOIN,
                    .join = {.session = 1, .spec = {.name = name, .labels = {&label, 1}}}});
    }
    ck_assert_uint_eq(refusals, 1);
    assert_contains(last_refusal, "limit of 20000 live nodes");
    coordinator_free(core);
}

/* AddressSanitizer would need several gigabytes for it. */
#ifndef __SANITIZE_ADDRESS__
TEST(only_the_groups_past_the_limit_are_refused)
{
    enum {
        BATCH = 1000
    };
    static struct call calls[BATCH];
    struct bundle_run run = {.count = 1,
                             .resources = {&(struct resource){RESOURCE_CPU, AMOUNT_ONE}, 1}};
    struct coordinator *core = start_core();
    for (uint32_t made = 0; made < MAX_LIVE_GROUPS + BATCH;) {
        for (size_t i = 0; i < BATCH; i++) {
            struct create_group create = {id_of(++made), {.bundles = {&run, 1}}};
            calls[i] =
                (struct call){made, .operation = {OPERATION_GROUP_CREATE, .group_create = create}};
        }
        deliver(core, 1,
                &(struct message){MESSAGE_CLIENT_POLL, .client_poll = {made, {calls, BATCH}}});
    }
    ck_assert_uint_eq(refusals, BATCH);
    assert_contains(last_refusal, "limit of 1000000 live groups");
    coordinator_free(core);
}
#endif
