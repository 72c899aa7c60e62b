/*
 * A node's states. SUSPECT, ALIVE and DRAINING follow from its session, its silence and its drains.
 * DEAD is final.
 */
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/cluster/blame.h"
#include "coordinator/core/cluster/drains.h"
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/state/state.h"

#include <stdio.h>

static void destroy(struct coordinator *core, struct entry *entry)
{
    struct node *node = AS_NODE(entry);
    if (entry_is_live(entry))
        fleet_remove(core->nodes.fleet, &node->host);
    ledger_free(&node->host.ledger);
    outbox_clear(&node->session.commands);
    outbox_clear(&node->session.queries);
    while (node->partings)
        node_drop_parting(node, node->partings);
    free(node->used);
    free(node->health);
    free(node->spared);
    free(node->spec);
    free(node);
}

void nodes_init(struct nodes *nodes)
{
    *nodes = (struct nodes){.catalog = {.noun = "node", .kind = RECORD_NODE, .destroy = destroy},
                            .fleet = fleet_new()};
}

static struct node *node_new(const struct coordinator *core, const struct node_spec *spec)
{
    struct node *node = NEW(struct node);
    node->spec = schema_must_clone(&node_spec_schema, spec);
    snprintf(node->address, sizeof(node->address), "%s", spec->address);
    snprintf(node->head_address, sizeof(node->head_address), "%s", spec->head_address);
    node->state = NODE_SUSPECT;
    node->state_since = core->now.wall_ms;
    node->heard_us = node->answered_us = core->now.steady_us;
    return node;
}

static void add_host(struct coordinator *core, struct node *node)
{
    node->host = (struct host){
        .serial = node->entry.stored.serial,
        .name = node->spec->name,
        .labels = node->spec->labels,
        .only_account = node->spec->switches_accounts ? NULL : node->spec->account,
        .ledger = ledger_for_node(&node->spec->capacity, &node->spec->devices),
    };
    node->used = must_allocate(node->host.ledger.count, sizeof(*node->used));
    fleet_add(core->nodes.fleet, &node->host);
    core->nodes.generation++;
    drains_apply(core, node);
}

struct node *node_add(struct coordinator *core, struct id id, const struct node_spec *spec)
{
    struct node *node = node_new(core, spec);
    node->progress.joined_at = core->now.wall_ms;
    catalog_add(core, &core->nodes.catalog, &node->entry, id, spec->name);
    add_host(core, node);
    drains_follow_gpus(core, node);
    return node;
}

struct node *node_restore(struct coordinator *core, int64_t serial,
                          const struct node_record *record)
{
    struct node *node = node_new(core, &record->spec);
    node->progress = record->progress;
    catalog_restore(core, &core->nodes.catalog, &node->entry, serial, &record->entry,
                    record->spec.name);
    if (!entry_is_live(&node->entry)) {
        node->state = NODE_DEAD;
        node->state_since = node->progress.died_at;
        return node;
    }
    EACH (parting, record->partings)
        node_add_parting(node, parting);
    /* The clock may have been set back past them. */
    for (struct parting *parting = node->partings; parting; parting = parting->hh.next)
        parting->record->began_at = MIN(parting->record->began_at, core->now.wall_ms);
    node->silent = node->away = node->awaited = true;
    core->nodes.awaited++;
    add_host(core, node);
    return node;
}

static void stop_awaiting(struct coordinator *core, struct node *node)
{
    if (node->awaited && --core->nodes.awaited == 0)
        RECORD(core, NODE_ACCOUNTED_FOR, .subject = &node->entry);
    node->awaited = false;
}

void node_returned(struct coordinator *core, struct node *node, const struct node_spec *spec)
{
    snprintf(node->address, sizeof(node->address), "%s", spec->address);
    snprintf(node->head_address, sizeof(node->head_address), "%s", spec->head_address);
    /* The head may be another machine by now. */
    node->spec->local = spec->local;
    node->spec->beside_head = spec->beside_head;
    if (!spec->local)
        memcpy(core->nodes.head_address, node->head_address, sizeof(node->head_address));
    stop_awaiting(core, node);
}

const char *node_reason(const struct coordinator *core, const struct node *node)
{
    if (!entry_is_live(&node->entry))
        return node->entry.note ? node->entry.note : "";
    if (node->other_version)
        return SCRATCH_TEXT(
            core,
            "its agent speaks protocol %lld and the coordinator %d: upgrade Gangway "
            "on %s",
            (long long)node->other_version, PROTOCOL_VERSION,
            node->other_version < PROTOCOL_VERSION ? "that node" : "the head");
    if (node->awaited)
        return "it has not been heard since the coordinator started";
    if (node->silent)
        return SCRATCH_TEXT(
            core, "it has been silent for %s",
            duration_text((core->now.steady_us - node->heard_us) / MILLISECOND_US).text);
    if (!node->session.reconciled)
        return node->session.peer ? "it is joining" : "its connection closed";
    return node->drained ? drains_reason(core, node) : blame_reason(core, node);
}

void node_announce(struct coordinator *core, const struct node *node, const char *news)
{
    event_add(core, &node->entry,
              (struct event){.kind = EVENT_NODE,
                             .state = node_state_names.items[node->state],
                             .reason = news});
}

static void set_state(struct coordinator *core, struct node *node, enum node_state state)
{
    assert(node->state != NODE_DEAD && node->state != state);
    node->state = state;
    node->state_since = core->now.wall_ms;
    node_announce(core, node, node_reason(core, node));
}

void node_set_benched(struct coordinator *core, struct node *node, bool benched)
{
    node->benched = benched;
    node->host.open = node->state == NODE_ALIVE && !benched;
    fleet_touch(core->nodes.fleet, &node->host);
}

void node_refresh(struct coordinator *core, struct node *node)
{
    enum node_state state = !node_is_reachable(node) ? NODE_SUSPECT
                            : node->drained          ? NODE_DRAINING
                                                     : NODE_ALIVE;
    if (!entry_is_live(&node->entry) || state == node->state)
        return;
    set_state(core, node, state);
    node_set_benched(core, node, node->benched);
    if (state != NODE_ALIVE)
        RECORD(core, NODE_CLOSED, .subject = &node->entry);
    if (state != NODE_SUSPECT)
        RECORD(core, NODE_BECAME_REACHABLE, .subject = &node->entry);
}

void node_die(struct coordinator *core, struct node *node, bool vacated, const char *reason)
{
    if (vacated && !node->progress.vacated) {
        node->progress.vacated = true;
        journal_change(core, &node->entry.stored);
        RECORD(core, NODE_ACCOUNTED_FOR, .subject = &node->entry);
    }
    if (!entry_is_live(&node->entry))
        return;

    node->progress.died_at = core->now.wall_ms;
    entry_set_note(&node->entry, reason);
    catalog_end(core, &core->nodes.catalog, &node->entry);
    node->host.open = false;
    set_state(core, node, NODE_DEAD);
    stop_awaiting(core, node);
    session_dismiss_dead(core, node);

    RECORD(core, NODE_CLOSED, .subject = &node->entry);
    RECORD(core, NODE_DIED, .subject = &node->entry);
}

void node_leave_fleet(struct coordinator *core, struct node *node)
{
    assert(node->state == NODE_DEAD && !node->allocations.count);
    fleet_remove(core->nodes.fleet, &node->host);
    ledger_free(&node->host.ledger);
    core->nodes.generation++;
}

void node_remove(struct coordinator *core, struct node *node)
{
    node->progress.removed = true;
    journal_change(core, &node->entry.stored);
    node_die(core, node, true, "it was removed by an operator");
}

void nodes_forget_surplus(struct coordinator *core)
{
    struct nodes *nodes = &core->nodes;
    for (struct entry *entry; (entry = catalog_surplus(core, &nodes->catalog));) {
        nodes->forgotten_answered_us =
            MAX(nodes->forgotten_answered_us, AS_NODE(entry)->answered_us);
        catalog_forget(core, &nodes->catalog, entry);
    }
}
