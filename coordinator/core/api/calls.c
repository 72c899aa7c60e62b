/* A client's polls may be repeated or overtake each other. Each is served at most once. */
#include "coordinator/core/api/calls.h"
#include "coordinator/core/api/connections.h"
#include "coordinator/core/api/owners.h"
#include "coordinator/core/state/state.h"

/* False if this poll has been served, or is so late that it may have been. */
static bool take_number(struct peer *peer, int64_t number)
{
    uint64_t distance = number > peer->poll ? (uint64_t)number - (uint64_t)peer->poll
                                            : (uint64_t)peer->poll - (uint64_t)number;
    bool is_near = distance < sizeof(peer->polls_served) * NBBY;
    if (number > peer->poll) {
        peer->polls_served = (is_near ? peer->polls_served << distance : 0) | 1;
        peer->poll = number;
        return true;
    }
    if (!is_near || peer->polls_served >> distance & 1)
        return false;
    peer->polls_served |= UINT64_C(1) << distance;
    return true;
}

bool calls_accept_poll(struct coordinator *core, struct peer *peer, struct id client,
                       const struct client_poll *poll, bool *is_newest)
{
    bool is_first = !peer->owner;
    *is_newest = is_first || poll->number > peer->poll;
    owner_heard(core, client, peer);
    if (poll->calls.count + peer->held.items.count + peer->waits.count + peer->results.items.count >
        MAX_CALLS_IN_FLIGHT) {
        peer_close(core, peer);
        return false;
    }
    peer_park(core, peer, is_first ? 0 : CLIENT_HEARTBEAT_MS * MILLISECOND_US);
    /* A call that was refused must not get a second chance from a copy of its poll. */
    return take_number(peer, poll->number);
}
