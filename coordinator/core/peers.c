#include "coordinator/core/core.h"
#include "coordinator/core/sessions.h"

enum {
    /* Past this, a client that does not read is told to ask again rather than sent more views. */
    MAX_UNREAD_BYTES = 32 << 20,
};

struct peer *peer_find(const struct coordinator *core, uint32_t connection)
{
    struct peer *peer;
    HASH_FIND(hh, core->peers.by_connection, &connection, sizeof(connection), peer);
    return peer;
}

struct peer *peer_get(struct coordinator *core, uint32_t connection)
{
    struct peer *peer = peer_find(core, connection);
    if (peer)
        return peer;
    peer = NEW(struct peer);
    peer->connection = connection;
    peer->opened_revision = core->counters.revision + core->journal.urgent;
    HASH_ADD(hh, core->peers.by_connection, connection, sizeof(connection), peer);
    return peer;
}

static void destroy(struct coordinator *core, struct peer *peer)
{
    waits_drop(core, peer);
    timer_cancel(&core->timers, &peer->beat);
    chain_remove(&core->peers.active, &peer->active);
    HASH_DELETE(hh, core->peers.by_connection, peer);
    outbox_clear(&peer->results);
    free(peer->notice);
    free(peer);
}

void peer_forget(struct coordinator *core, struct peer *peer, bool closed_by_peer)
{
    if (peer->node)
        session_end(core, peer->node);
    if (id_is_set(peer->incompatible))
        liveness_set_incompatible(core, peer->incompatible, 0);
    if (peer->owner)
        owner_disconnected(core, peer->owner, closed_by_peer);
    destroy(core, peer);
}

void peer_close(struct coordinator *core, struct peer *peer)
{
    VECTOR_PUSH(core->peers.closing, peer->connection);
    peer_forget(core, peer, false);
}

bool peer_is_closing(const struct coordinator *core, uint32_t connection)
{
    EACH (closing, core->peers.closing)
        if (*closing == connection)
            return true;
    return false;
}

void peer_wake(struct coordinator *core, struct peer *peer)
{
    chain_append(&core->peers.active, &peer->active);
}

static void beat_passed(struct coordinator *core, struct timer *timer)
{
    struct peer *peer = CONTAINER_OF(timer, struct peer, beat);
    peer->due = true;
    peer_wake(core, peer);
}

void peer_park(struct coordinator *core, struct peer *peer, int64_t within_us)
{
    /* A request that replaces a parked one inherits its deadline, or a busy peer would get no beat.
     */
    int64_t when_us = core->now.steady_us + within_us;
    if (!timer_is_set(&peer->beat) || when_us < peer->beat.when_us)
        timer_set(&core->timers, &peer->beat, when_us, beat_passed);
    peer->parked = true;
    peer_wake(core, peer);
}

void peer_notify(struct coordinator *core, struct peer *peer, const struct message *notice)
{
    free(peer->notice);
    peer->notice = schema_must_clone(&message_schema, notice);
    peer->parked = true;
    peer_wake(core, peer);
}

bool peer_answer(struct coordinator *core, struct peer *peer, const struct message *message)
{
    if (!message_encode(core->cluster->id, message, &core->encoded, NULL))
        return false;
    core->io.send(core->io.context, peer->connection, buffer_bytes(&core->encoded));
    peer->parked = peer->due = false;
    timer_cancel(&core->timers, &peer->beat);
    return true;
}

void peer_reply(struct coordinator *core, struct caller caller, const struct error *error,
                const struct payload *payload)
{
    struct result result = {.number = caller.number};
    if (journal_is_failing(core) && !(payload && payload->kind == PAYLOAD_STATUS)) {
        bool undecided = error && error->code == ERROR_UNDECIDED;
        result.refusal = (struct refusal){undecided ? ERROR_UNDECIDED : ERROR_UNAVAILABLE,
                                          core->journal.failure.message};
    } else if (payload && payload->kind != PAYLOAD_RESIZED &&
               caller.peer->results.size > MAX_UNREAD_BYTES) {
        result.refusal =
            (struct refusal){ERROR_UNAVAILABLE, "too many results are waiting to be read"};
    } else {
        result.payload = (struct payload *)payload;
        if (error)
            result.refusal = (struct refusal){error->code, error->message};
    }
    if (result.payload && payload->kind != PAYLOAD_ANSWER)
        journal_hurry(core);
    outbox_push(&caller.peer->results, &result_schema, &result);
    peer_wake(core, caller.peer);
}

static void send_results(struct coordinator *core, struct peer *peer)
{
    if (!peer->due && !peer->results.items.count)
        return;
    struct message message = {MESSAGE_RESULTS,
                              .results = {.poll = peer->poll, .revision = core->counters.revision}};
    struct result_list *items = &message.results.items;
    items->items =
        outbox_peek(&peer->results, &result_schema, UINT32_MAX, &core->scratch, &items->count);
    if (!peer_answer(core, peer, &message)) {
        /* Only an item that is alone in its batch can be so large. */
        items->items[0].payload = NULL;
        items->items[0].refusal =
            (struct refusal){ERROR_REFUSED, "the result is past the limit of 16 MiB a message"};
        peer_answer(core, peer, &message);
    }
    outbox_drop(&peer->results, items->count);
}

void peers_send_early(struct coordinator *core)
{
    EACH_IN_CHAIN (peer, core->peers.active, struct peer, active)
        if (!peer->notice && peer->node)
            session_send_early(core, peer->node);
}

void peers_send(struct coordinator *core, bool stored)
{
    EACH (connection, core->peers.closing)
        core->io.close(core->io.context, *connection);
    core->peers.closing.count = 0;

    EACH_IN_CHAIN (peer, core->peers.active, struct peer, active) {
        if (peer->notice && !stored)
            continue;
        bool finished = stored;
        if (peer->notice) {
            peer_answer(core, peer, peer->notice);
            free(peer->notice);
            peer->notice = NULL;
        } else if (peer->node) {
            finished &= session_send(core, peer->node, stored);
        } else if (peer->parked && peer->owner) {
            send_results(core, peer);
        }
        if (finished)
            chain_remove(&core->peers.active, &peer->active);
    }
}

void peers_drop_results(struct coordinator *core)
{
    for (struct peer *peer = core->peers.by_connection, *next; peer; peer = next) {
        next = peer->hh.next;
        if (peer->results.items.count)
            peer_close(core, peer);
    }
}

void peers_free(struct coordinator *core)
{
    while (core->peers.by_connection)
        destroy(core, core->peers.by_connection);
    VECTOR_FREE(core->peers.closing);
}
