/* The node's bundles and leases as a whole: the commands that change them, and their inventory. */
#include "agent/core/attempt_memory.h"
#include "agent/core/state.h"

#include <assert.h>

/* The leases go first, so that none of them frees the bundle under this loop. */
static void release(struct agent *agent, const struct bundle_key *key)
{
    const struct held_bundle *bundle = held_bundle_find(agent, key);
    if (bundle) {
        EACH_IN_CHAIN (lease, bundle->leases, struct held_lease, in_bundle)
            held_lease_stop(agent, lease, END_STOPPED, false);
    }
    held_bundle_release(agent, key);
}

void holdings_apply(struct agent *agent, struct instant now, const struct command *command)
{
    switch (command->kind) {
    case COMMAND_PREPARE:
        held_bundle_prepare(agent, &command->prepare);
        break;
    case COMMAND_COMMIT:
        held_bundle_commit(agent, &command->commit);
        break;
    case COMMAND_ABORT:
        release(agent, &command->abort);
        break;
    case COMMAND_RELEASE:
        release(agent, &command->release);
        break;
    case COMMAND_LEASE:
        held_lease_grant(agent, &command->lease);
        break;
    case COMMAND_START:
        held_round_start(agent, now, &command->start);
        break;
    case COMMAND_LISTEN:
        held_round_listen(agent, now, &command->listen);
        break;
    case COMMAND_SIGNAL:
        attempt_send_signal(agent, &command->signal, &(struct answer){0});
        break;
    case COMMAND_STOP:
        held_round_stop(agent, &command->stop, false);
        break;
    case COMMAND_EXAMINE:
        held_round_note_failure(agent, &command->examine);
        break;
    case COMMAND_VERDICTS:
        gpus_take_verdicts(agent, &command->verdicts);
        break;
    case COMMAND_FORGET:
        held_round_stop(agent, &command->forget, true);
        attempt_memories_prune(agent);
        break;
    case COMMAND_PURGE:
        agent->io.purge(agent->io.context, agent->identity.seen.cluster, command->purge.id);
        break;
    case COMMAND_NONE:
        break;
    }
}

struct agent_books agent_books(const struct agent *agent, struct arena *arena)
{
    struct agent_books books = {
        .ledger = &agent->ledger,
        .bundles.items = ARENA_NEW(arena, struct bundle_report, HASH_COUNT(agent->bundles)),
        .leases.items = ARENA_NEW(arena, struct agent_lease, HASH_COUNT(agent->leases)),
    };
    for (const struct held_bundle *bundle = agent->bundles; bundle; bundle = bundle->hh.next)
        books.bundles.items[books.bundles.count++] = (struct bundle_report){
            bundle->terms->key, bundle->status, bundle->terms->resources, bundle->terms->picks};
    for (const struct held_lease *lease = agent->leases; lease; lease = lease->hh.next)
        books.leases.items[books.leases.count++] =
            (struct agent_lease){lease->terms, lease->report, lease->forgotten};
    return books;
}

void holdings_report(struct agent *agent)
{
    struct arena arena = {0};
    struct agent_books books = agent_books(agent, &arena);
    findings_report(agent);
    EACH (bundle, books.bundles)
        agent_report(agent, &(struct report){REPORT_BUNDLE, .bundle = *bundle});
    EACH (lease, books.leases)
        if (!lease->forgotten)
            agent_report(agent, &(struct report){REPORT_LEASE, .lease = lease->report});
    agent_report(agent, &(struct report){REPORT_LISTED, .listed = {books.bundles.count}});
    /* There may be many of these, and the node is of use without them. */
    struct by_id_list kept =
        agent->io.list_kept(agent->io.context, agent->identity.seen.cluster, &arena);
    EACH (job, kept)
        agent_report(agent, &(struct report){REPORT_KEPT, .kept = *job});
    arena_clear(&arena);
}

void holdings_free(struct agent *agent)
{
    held_leases_free_all(agent);
    attempt_memories_prune(agent);
    while (agent->bundles)
        held_bundle_free(agent, agent->bundles);
}

void holdings_drop(struct agent *agent)
{
    assert(agent->processes == 0);
    held_leases_stop_all(agent, true);
    holdings_free(agent);
}
