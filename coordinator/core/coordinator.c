/* The core's entry points, and the order of a turn. */
#include "coordinator/core/calls.h"
#include "coordinator/core/core.h"
#include "coordinator/core/lineage.h"
#include "coordinator/core/sessions.h"
#include "coordinator/core/stuck.h"
#include "coordinator/core/wall_clock.h"

/* Agents have their ranks' grace time and this much more to say goodbye. */
#define SHUT_DOWN_PATIENCE_US (10 * SECOND_US)

/* After they have left, for the callers of jobs that this ended to learn of it. */
#define PARTING_US SECOND_US

struct bytes core_encode(struct coordinator *core, const struct schema *schema, const void *value)
{
    if (!codec_encode(schema, value, &core->encoded, NULL))
        out_of_memory();
    return buffer_bytes(&core->encoded);
}

int64_t core_steady_us(const struct coordinator *core, int64_t wall_ms)
{
    return core->now.steady_us + (wall_ms - core->now.wall_ms) * MILLISECOND_US;
}

struct store_mark core_mark(const struct coordinator *core)
{
    return (struct store_mark){core->cluster->id, core->cluster->epoch, core->counters.revision};
}

struct coordinator *coordinator_new(const struct coordinator_options *options,
                                    const struct coordinator_io *io, struct instant now)
{
    struct coordinator *core = NEW(struct coordinator);
    core->options = *options;
    if (!options->remembered)
        core->options.remembered = MAX_REMEMBERED;
    core->io = *io;
    core->now = now;
    core->random = options->seed;
    nodes_init(&core->nodes);
    groups_init(&core->groups);
    jobs_init(&core->jobs);
    return core;
}

void coordinator_free(struct coordinator *core)
{
    if (!core)
        return;
    peers_free(core);
    queue_free(core);
    holds_free(core);
    catalog_free(core, &core->jobs.catalog);
    catalog_free(core, &core->jobs.bare_leases);
    catalog_free(core, &core->groups.catalog);
    catalog_free(core, &core->nodes.catalog);
    fleet_free(core->nodes.fleet);
    drains_free(core);
    owners_free(core);
    events_free(core);
    VECTOR_FREE(core->loaded_nodes);
    VECTOR_FREE(core->journal.deleted);
    VECTOR_FREE(core->timers.heap);
    buffer_free(&core->encoded);
    arena_clear(&core->scratch);
    arena_clear(&core->received);
    free(core->cluster);
    free(core);
}

static int64_t placed_serial(struct chain_link *link)
{
    return CONTAINER_OF(link, struct group, placed)->progress.placed_serial;
}

void coordinator_begin(struct coordinator *core, struct instant now)
{
    core->now = core->started = now;
    core->loaded_revision = core->counters.revision;
    core->loaded_serial = core->counters.serial;
    VECTOR_FREE(core->loaded_nodes);
    lineage_begin(core);
    events_begin(core);
    liveness_begin(core);
    catalog_begin(&core->nodes.catalog);
    catalog_begin(&core->groups.catalog);
    catalog_begin(&core->jobs.catalog);
    catalog_begin(&core->jobs.bare_leases);
    groups_settle(core);
    chain_sort(&core->groups.placed, placed_serial);
    log_info("cluster %s, epoch %lld: %u nodes, %u groups and %u jobs resume",
             id_text(core->cluster->id).text, (long long)core->cluster->epoch,
             core->nodes.catalog.live.count, core->groups.catalog.live.count,
             core->jobs.catalog.live.count);
}

static void advance(struct coordinator *core, struct instant now)
{
    liveness_check_for_pause(core, now);
    wall_clock_check_for_jump(core, now);
    core->now = now;
}

static void refuse_version(struct coordinator *core, struct peer *peer,
                           const struct envelope *envelope)
{
    peer->incompatible = envelope->sender;
    liveness_set_incompatible(core, envelope->sender, envelope->version ? envelope->version : -1);
    peer_notify(core, peer, &(struct message){.kind = MESSAGE_NONE});
}

/* False if it is no message for a coordinator. */
static bool dispatch(struct coordinator *core, struct peer *peer, const struct envelope *envelope)
{
    const struct message *body = &envelope->body;
    if (!id_is_set(envelope->sender))
        return false;
    switch (body->kind) {
    case MESSAGE_JOIN:
        session_join(core, peer, envelope->sender, &body->join);
        return true;
    case MESSAGE_AGENT_POLL:
        session_poll(core, peer, envelope->sender, &body->agent_poll);
        return true;
    case MESSAGE_GOODBYE:
        session_goodbye(core, peer, envelope->sender, &body->goodbye);
        return true;
    case MESSAGE_CLIENT_POLL:
        calls_serve(core, peer, envelope->sender, &body->client_poll);
        return true;
    default:
        return false;
    }
}

void coordinator_receive(struct coordinator *core, struct instant now, uint32_t connection,
                         struct bytes bytes)
{
    advance(core, now);
    if (peer_is_closing(core, connection))
        return;
    struct peer *peer = peer_get(core, connection);
    struct envelope envelope;
    struct error error = {ERROR_INVALID, "it is not for a coordinator"};
    bool decoded = message_decode(bytes, &core->received, &envelope, &error);
    if (error.code == ERROR_VERSION) {
        refuse_version(core, peer, &envelope);
    } else if (!decoded || !dispatch(core, peer, &envelope)) {
        log_warning("a connection is closed for a bad message: %s", error.message);
        peer_close(core, peer);
    }
    arena_clear(&core->received);
    arena_clear(&core->scratch);
}

void coordinator_disconnected(struct coordinator *core, struct instant now, uint32_t connection,
                              bool by_peer)
{
    advance(core, now);
    struct peer *peer = peer_find(core, connection);
    if (peer)
        peer_forget(core, peer, by_peer);
}

void coordinator_set_lack_of_room(struct coordinator *core, const char *cause)
{
    struct error *lack = &core->journal.lack_of_room;
    if (!cause && lack->code)
        log_info("the store has room again");
    if (cause && !lack->code)
        log_warning("no new work is taken: %s", cause);
    lack->code = ERROR_NONE;
    if (cause)
        error_set(lack, ERROR_UNAVAILABLE, "the coordinator takes no new work: %s", cause);
}

void coordinator_doubt_store(struct coordinator *core)
{
    core->journal.urgent = true;
}

bool core_schedule(struct coordinator *core)
{
    stuck_free_other_room(core);
    groups_settle(core);
    if (core->exit_us || journal_is_failing(core))
        return true;
    bool finished = queue_serve(core);
    jobs_serve(core);
    groups_settle(core);
    return finished;
}

bool core_shut_down(struct coordinator *core, bool force, struct error *error)
{
    struct sentence running = {0};
    int64_t grace_ms = 0;
    EACH_IN_CHAIN (job, core->jobs.catalog.live, struct job, entry.in_catalog) {
        if (job_has_active_round(job)) {
            sentence_add(&running, "%s%s (%u rank%s)", running.length ? ", " : "",
                         entry_title(&job->entry).text, job->round->unended,
                         plural(job->round->unended));
            grace_ms = MAX(grace_ms, job->spec->launch.grace_ms);
        }
    }
    if (running.length && !force)
        return fail(error, ERROR_REFUSED, "that would end running jobs, so it needs --force: %s",
                    running.text);
    if (core->exit_us)
        return true;

    log_info("the cluster is shutting down");
    core->exit_us = core->now.steady_us + grace_ms * MILLISECOND_US + SHUT_DOWN_PATIENCE_US;
    core->parting_us = running.length ? PARTING_US : 0;
    core->liveness.beacon_us = 0;
    EACH_LIVE_NODE (node, core)
        if (node->session.peer && node->session.peer->parked)
            peer_park(core, node->session.peer, 0);
    return true;
}

static void exit_once_agents_have_left(struct coordinator *core)
{
    EACH_LIVE_NODE (node, core)
        if (!node->silent)
            return;
    core->exit_us = MIN(core->exit_us, core->now.steady_us + core->parting_us);
}

bool coordinator_finished(const struct coordinator *core)
{
    return core->exit_us && core->now.steady_us >= core->exit_us;
}

int64_t coordinator_turn(struct coordinator *core, struct instant now)
{
    advance(core, now);
    /* Before the timers, so that a wait that runs out gives the real reason; and for what they do.
     */
    core_schedule(core);
    timers_fire(&core->timers, core, now.steady_us);
    bool scheduled = core_schedule(core);
    nodes_forget_surplus(core);
    catalog_forget_surplus(core, &core->groups.catalog);
    jobs_forget_surplus(core);

    bool was_failing = journal_is_failing(core);
    if (core->journal.urgent && !was_failing)
        peers_send_early(core);
    bool stored = journal_commit(core);
    if (!stored && !was_failing)
        peers_drop_results(core);
    peers_send(core, stored);
    if (stored) {
        events_publish(core);
        liveness_publish_beacon(core);
    }
    if (core->exit_us)
        exit_once_agents_have_left(core);
    arena_clear(&core->scratch);
    return !scheduled || (stored && was_failing) ? now.steady_us : timers_next_us(&core->timers);
}
