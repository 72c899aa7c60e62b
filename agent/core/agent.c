/* Makes and frees the core, and runs its turn. */
#define SCHEMA_TABLES
#include "agent/core/state.h"

#include "common/memory.h"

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
    agent->settings.coordinator_address = options->coordinator_address ?: "";
    agent->settings.token_file = keep_text(arena, options->token_file);
    agent->settings.token = keep_text(arena, options->token);
}

struct agent *agent_make(const struct agent_options *options, const struct agent_io *io,
                         struct id node)
{
    struct agent *agent = NEW(struct agent);
    agent->io = *io;
    agent->spec = schema_must_clone(&node_spec_schema, &options->spec);
    agent->ledger = ledger_for_node(&agent->spec->capacity, &agent->spec->devices);
    agent->status.node = node;
    agent->contact_us = INT64_MIN;
    keep_settings(agent, options);
    identity_load(agent, &options->identity);
    health_init(agent, &options->health);
    uplink_init(&agent->uplink);
    return agent;
}

struct agent *agent_new(const struct agent_options *options, const struct agent_io *io)
{
    return agent_make(options, io, io->new_id(io->context));
}

void agent_free(struct agent *agent)
{
    if (!agent)
        return;
    holdings_free(agent);
    health_free(agent);
    inquiries_drop(agent);
    outbox_clear(&agent->uplink.reports);
    ledger_free(&agent->ledger);
    arena_clear(&agent->settings.arena);
    free(agent->leaving);
    free(agent->spec);
    free(agent);
}

int64_t agent_turn(struct agent *agent, struct instant now)
{
    if (agent->status.finished)
        return NEVER_US;
    held_leases_launch(agent, now);
    int64_t health_due_us = health_turn(agent, now);
    inquiries_expire(agent, now);
    int64_t uplink_due_us = uplink_turn(agent, now);
    int64_t inquiry_due_us = inquiries_expire(agent, now);
    int64_t due_us = MIN(uplink_due_us, inquiry_due_us);
    return held_leases_can_launch(agent) ? now.steady_us : MIN(due_us, health_due_us);
}

const struct agent_status *agent_status(const struct agent *agent)
{
    return &agent->status;
}
