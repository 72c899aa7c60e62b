/* Parking a peer's request, and answering it. */
#include "coordinator/core/state/peers.h"
#include "coordinator/core/state/state.h"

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
    peer->opened_revision = journal_needed_revision(core);
    peer->opened_us = core->now.steady_us;
    HASH_ADD(hh, core->peers.by_connection, connection, sizeof(connection), peer);
    return peer;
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
    peer->notice_gate = (struct gate){0};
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
