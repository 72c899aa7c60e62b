/* Results wait in the client's outbox, and go out as the answer to its parked poll. */
#include "coordinator/core/api/results.h"
#include "coordinator/core/api/access.h"
#include "coordinator/core/state/state.h"

enum {
    /* Past this, a client that does not read is told to ask again rather than sent more views. */
    MAX_UNREAD_BYTES = 32 << 20,
};

/* Such a result is small, and to refuse it would deny what has been done. */
static bool tells_of_change(const struct payload *payload)
{
    return payload->kind == PAYLOAD_RESIZED || payload->kind == PAYLOAD_USER ||
           payload->kind == PAYLOAD_NEW_USER;
}

static bool shows_records(const struct payload *payload)
{
    return payload->kind != PAYLOAD_ANSWER && payload->kind != PAYLOAD_EVENTS;
}

void peer_reply(struct coordinator *core, struct caller caller, const struct error *error,
                const struct payload *payload)
{
    struct result result = {.number = caller.number};
    if (journal_is_failing(core) && !(payload && payload->kind == PAYLOAD_STATUS)) {
        bool undecided = error && error->code == ERROR_UNDECIDED;
        result.refusal = (struct refusal){undecided ? ERROR_UNDECIDED : ERROR_UNAVAILABLE,
                                          core->journal.failure.message};
    } else if (payload && !tells_of_change(payload) &&
               caller.peer->results.size > MAX_UNREAD_BYTES) {
        result.refusal =
            (struct refusal){ERROR_UNAVAILABLE, "too many results are waiting to be read"};
    } else {
        if (payload)
            result.payload =
                (struct payload *)access_hide_output(core, caller.peer->principal, payload);
        if (error)
            result.refusal = (struct refusal){error->code, error->message};
    }
    if (result.payload && shows_records(result.payload))
        journal_hurry(core);
    /* A deposed leader's books are old, and only a write shows that this is not one. */
    core->journal.urgent |= error && core->options.overlap_us;
    journal_end_rest(core);
    outbox_push(&caller.peer->results, &result_schema, &result);
    peer_wake(core, caller.peer);
}

bool peer_send_results(struct coordinator *core, struct peer *peer)
{
    /* While the store fails, all that is here is a refusal or the status. */
    bool failing = journal_is_failing(core);
    uint32_t ready = (uint32_t)gate_update(core, &peer->results_gate, peer->results.items.count);
    if (failing)
        ready = peer->results.items.count;
    /*
     * A first answer waits a heartbeat at most for the store: to carry the first results, and to
     * name a revision by which the client's calls can be told from repeats.
     */
    bool early =
        core->counters.revision < peer->opened_revision || (!ready && peer->results.items.count);
    if (early && !failing &&
        core->now.steady_us < peer->opened_us + CLIENT_HEARTBEAT_MS * MILLISECOND_US)
        return false;
    if (!peer->parked || (!peer->due && !ready))
        return !peer->parked || !peer->results.items.count;
    struct message message = {MESSAGE_RESULTS,
                              .results = {.poll = peer->poll, .revision = core->counters.revision}};
    struct result_list *items = &message.results.items;
    items->items =
        outbox_peek(&peer->results, &result_schema, ready, &core->work->scratch, &items->count);
    if (!peer_answer(core, peer, &message)) {
        /* Only an item that is alone in its batch can be so large. */
        items->items[0].payload = NULL;
        items->items[0].refusal =
            (struct refusal){ERROR_REFUSED, "the result is past the limit of 16 MiB a message"};
        peer_answer(core, peer, &message);
    }
    outbox_drop(&peer->results, items->count);
    gate_pass(&peer->results_gate, items->count);
    return true;
}
