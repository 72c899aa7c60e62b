/* The core's life, its turn, and the ways in and out for commands and reports. */
#define SCHEMA_TABLES
#include "agent/core/state.h"

#include "agent/core/attempt_memory.h"
#include "common/log.h"
#include "common/memory.h"

#include <assert.h>
#include <sys/param.h>

static const char *keep_text(struct arena *arena, const char *text)
{
    return text ? arena_copy(arena, text, strlen(text)) : "";
}

static void keep_settings(struct agent *agent, const struct agent_options *options)
{
    struct arena *arena = &agent->settings.arena;
    struct text_list *environment = &agent->settings.environment;
    environment->items = ARENA_NEW(arena, const char *, options->environment.count);
    EACH (variable, options->environment)
        environment->items[environment->count++] = keep_text(arena, *variable);
    agent->settings.coordinator_address = keep_text(arena, options->coordinator_address);
    agent->settings.token_file = keep_text(arena, options->token_file);
    agent->settings.token = keep_text(arena, options->token);
}

struct agent *agent_new(const struct agent_options *options, const struct agent_io *io)
{
    struct agent *agent = NEW(struct agent);
    agent->io = *io;
    agent->spec = schema_must_clone(&node_spec_schema, &options->spec);
    agent->ledger = ledger_for_node(&agent->spec->capacity, &agent->spec->devices);
    agent->status.node = io->new_id(io->context);
    agent->contact_us = INT64_MIN;
    keep_settings(agent, options);
    identity_load(agent, &options->identity);
    uplink_init(&agent->uplink);
    return agent;
}

static void free_holdings(struct agent *agent)
{
    held_leases_free_all(agent);
    attempt_memories_prune(agent);
    while (agent->bundles)
        held_bundle_free(agent, agent->bundles);
}

void agent_drop_holdings(struct agent *agent)
{
    assert(agent->processes == 0);
    held_leases_stop_all(agent, true);
    free_holdings(agent);
}

void agent_free(struct agent *agent)
{
    if (!agent)
        return;
    free_holdings(agent);
    inquiries_drop(agent);
    outbox_clear(&agent->uplink.reports);
    ledger_free(&agent->ledger);
    arena_clear(&agent->settings.arena);
    free(agent->leaving);
    free(agent->spec);
    free(agent);
}

void agent_apply(struct agent *agent, struct instant now, const struct command *command)
{
    switch (command->kind) {
    case COMMAND_PREPARE:
        held_bundle_prepare(agent, &command->prepare);
        break;
    case COMMAND_COMMIT:
        held_bundle_commit(agent, &command->commit);
        break;
    case COMMAND_ABORT:
        held_bundle_release(agent, &command->abort);
        break;
    case COMMAND_RELEASE:
        held_bundle_release(agent, &command->release);
        break;
    case COMMAND_LEASE:
        held_lease_grant(agent, &command->lease);
        break;
    case COMMAND_START:
        held_round_start(agent, now, &command->start);
        break;
    case COMMAND_STOP:
        held_round_stop(agent, &command->stop, false);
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

void agent_report(struct agent *agent, const struct report *report)
{
    if (agent->status.in_session)
        outbox_push(&agent->uplink.reports, &report_schema, report);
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

void agent_report_inventory(struct agent *agent)
{
    struct arena arena = {0};
    struct agent_books books = agent_books(agent, &arena);
    EACH (bundle, books.bundles)
        agent_report(agent, &(struct report){REPORT_BUNDLE, .bundle = *bundle});
    EACH (lease, books.leases)
        if (!lease->forgotten)
            agent_report(agent, &(struct report){REPORT_LEASE, .lease = lease->report});
    struct by_id_list kept =
        agent->io.list_kept(agent->io.context, agent->identity.seen.cluster, &arena);
    EACH (job, kept)
        agent_report(agent, &(struct report){REPORT_KEPT, .kept = *job});
    agent_report(agent, &(struct report){REPORT_LISTED, .listed = {books.bundles.count}});
    arena_clear(&arena);
}

void agent_leave(struct agent *agent, const char *reason, bool at_once)
{
    if (!agent->leaving) {
        log_info("leaving the cluster: %s", reason);
        agent->leaving = must_copy_text(reason);
        agent->leaving[strnlen(reason, MAX_NAME_BYTES)] = '\0';
        text_make_printable(agent->leaving);
    }
    held_leases_stop_all(agent, at_once);
}

int64_t agent_turn(struct agent *agent, struct instant now)
{
    if (agent->status.finished)
        return NEVER_US;
    held_leases_launch(agent, now);
    inquiries_expire(agent, now);
    int64_t uplink_due_us = uplink_turn(agent, now);
    int64_t inquiry_due_us = inquiries_expire(agent, now);
    return agent->starts.count ? now.steady_us : MIN(uplink_due_us, inquiry_due_us);
}

const struct agent_status *agent_status(const struct agent *agent)
{
    return &agent->status;
}
