/* The end of a connection ends what it carried: a session, an owner's presence, waits. */
#include "coordinator/core/api/connections.h"
#include "coordinator/core/api/owners.h"
#include "coordinator/core/api/results.h"
#include "coordinator/core/api/waits.h"
#include "coordinator/core/cluster/liveness.h"
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/state/state.h"

static void destroy(struct coordinator *core, struct peer *peer)
{
    waits_drop(core, peer);
    timer_cancel(&core->timers, &peer->beat);
    chain_remove(&core->peers.active, &peer->active);
    HASH_DELETE(hh, core->peers.by_connection, peer);
    chain_remove(&core->history.askers, &peer->asking);
    outbox_clear(&peer->results);
    outbox_clear(&peer->held);
    free(peer->search);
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

/*
 * A node that comes back must not be silenced by a busy store. A request to rejoin tells of nothing
 * stored, and a welcome only of the epoch and the node. Other verdicts wait their turn.
 */
static bool notice_may_go(const struct coordinator *core, struct peer *peer)
{
    const struct message *notice = peer->notice;
    int64_t needed = core->loaded_revision + 1;
    if (notice->kind == MESSAGE_WELCOME && peer->node)
        needed = MAX(needed, peer->node->entry.made_revision);
    else if (notice->kind != MESSAGE_DISMISSAL || notice->dismissal.verdict != VERDICT_REJOIN)
        return gate_update(core, &peer->notice_gate, 1);
    return core->counters.revision >= needed && !journal_is_failing(core);
}

/* False if something is left for a later turn. */
static bool send_to(struct coordinator *core, struct peer *peer)
{
    if (!peer->notice)
        return peer->node ? session_send(core, peer->node)
                          : !peer->owner || peer_send_results(core, peer);
    if (!notice_may_go(core, peer))
        return false;
    peer_answer(core, peer, peer->notice);
    free(peer->notice);
    peer->notice = NULL;
    return true;
}

void peers_send(struct coordinator *core)
{
    EACH (connection, core->peers.closing)
        core->io.close(core->io.context, *connection);
    core->peers.closing.count = 0;
    EACH_IN_CHAIN (peer, core->peers.active, struct peer, active)
        if (send_to(core, peer))
            chain_remove(&core->peers.active, &peer->active);
}

void peers_drop_results(struct coordinator *core)
{
    for (struct peer *peer = core->peers.by_connection, *next; peer; peer = next) {
        next = peer->hh.next;
        if (peer->results.items.count || peer->held.items.count)
            peer_close(core, peer);
    }
}

void peers_free(struct coordinator *core)
{
    while (core->peers.by_connection)
        destroy(core, core->peers.by_connection);
    VECTOR_FREE(core->peers.closing);
}
