/* The only place where a node's ledger gains or loses a bundle. */
#include "coordinator/core/groups/allocations.h"
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/groups/partings.h"
#include "coordinator/core/state/state.h"

_Static_assert(sizeof(struct bundle_key) == 32, "a key is hashed whole, so it may have no padding");

static struct allocation *add(struct coordinator *core, struct node *node,
                              const struct prepare_command *terms, bool booked)
{
    struct allocation *allocation = NEW(struct allocation);
    allocation->terms = schema_must_clone(&prepare_command_schema, terms);
    allocation->node = node;
    allocation->booked = booked;
    allocation->listed = BUNDLE_GONE;
    HASH_ADD_KEYPTR(hh, core->allocations.by_key, &allocation->terms->key, sizeof(terms->key),
                    allocation);
    chain_append(&node->allocations, &allocation->of_node);
    fleet_touch(core->nodes.fleet, &node->host);
    return allocation;
}

struct allocation *allocation_new(struct coordinator *core, struct node *node, struct group *group,
                                  const struct prepare_command *terms)
{
    if (!ledger_take(&node->host.ledger, &terms->resources, &terms->picks))
        return NULL;
    struct allocation *allocation = add(core, node, terms, true);
    allocation->group = group;
    return allocation;
}

static void set_releasing(struct coordinator *core, struct allocation *allocation)
{
    allocation->state = ALLOCATION_RELEASING;
    allocation->group = NULL;
    chain_append(&core->allocations.releasing, &allocation->releasing);
    RECORD(core, NODE_ROOM_RELEASING, .subject = &allocation->node->entry);
}

struct allocation *allocation_adopt_orphan(struct coordinator *core, struct node *node,
                                           const struct bundle_report *report)
{
    struct prepare_command terms = {report->key, report->resources, report->picks};
    bool booked = resources_check_request(&terms.resources, NULL) &&
                  ledger_take(&node->host.ledger, &terms.resources, &terms.picks);
    struct allocation *allocation = add(core, node, &terms, booked);
    set_releasing(core, allocation);
    return allocation;
}

void allocation_send_prepare(struct coordinator *core, struct allocation *allocation)
{
    session_command(core, allocation->node,
                    &(struct command){COMMAND_PREPARE, .prepare = *allocation->terms});
}

void allocation_send_commit(struct coordinator *core, struct allocation *allocation)
{
    session_command(core, allocation->node,
                    &(struct command){COMMAND_COMMIT, .commit = allocation->terms->key});
}

void allocation_release(struct coordinator *core, struct allocation *allocation)
{
    assert(allocation->state != ALLOCATION_RELEASING);
    struct command abort = {COMMAND_ABORT, .abort = allocation->terms->key};
    struct command release = {COMMAND_RELEASE, .release = allocation->terms->key};
    session_command(core, allocation->node,
                    allocation->state < ALLOCATION_COMMITTING ? &abort : &release);
    parting_begin(core, allocation);
    set_releasing(core, allocation);
}

static void destroy(struct coordinator *core, struct allocation *allocation)
{
    HASH_DELETE(hh, core->allocations.by_key, allocation);
    ledger_free(&allocation->ledger);
    free(allocation->terms);
    free(allocation);
}

void allocation_shrink(struct coordinator *core, struct allocation *allocation,
                       const struct bundle_report *left)
{
    assert(allocation->state == ALLOCATION_RELEASING);
    struct ledger *books = &allocation->node->host.ledger;
    /* Nobody is to earmark its room, or to evict others, in the belief that it is about to go. */
    chain_remove(&core->allocations.releasing, &allocation->releasing);
    parting_end(core, allocation);
    RECORD(core, NODE_ROOM_STUCK, .subject = &allocation->node->entry);
    if (!allocation->booked || !resources_check_request(&left->resources, NULL))
        return;
    struct ledger trial = ledger_copy(books, &core->work->scratch);
    ledger_give(&trial, &allocation->terms->resources, &allocation->terms->picks);
    if (!ledger_take(&trial, &left->resources, &left->picks))
        return;
    ledger_give(books, &allocation->terms->resources, &allocation->terms->picks);
    ledger_overdraw(books, &left->resources, &left->picks);
    fleet_touch(core->nodes.fleet, &allocation->node->host);
    /* The names in its own ledger were borrowed from the terms that go. */
    EACH (account, *allocation_ledger(allocation))
        account->name = ledger_account(books, account->name)->name;
    struct prepare_command *whole = allocation->terms;
    HASH_DELETE(hh, core->allocations.by_key, allocation);
    allocation->terms =
        schema_must_clone(&prepare_command_schema,
                          &(struct prepare_command){whole->key, left->resources, left->picks});
    HASH_ADD_KEYPTR(hh, core->allocations.by_key, &allocation->terms->key, sizeof(whole->key),
                    allocation);
    free(whole);
    RECORD(core, NODE_ROOM_FREED, .subject = &allocation->node->entry);
}

void allocation_gone(struct coordinator *core, struct allocation *allocation)
{
    assert(allocation->state == ALLOCATION_RELEASING);
    parting_end(core, allocation);
    if (allocation->booked)
        ledger_give(&allocation->node->host.ledger, &allocation->terms->resources,
                    &allocation->terms->picks);
    fleet_touch(core->nodes.fleet, &allocation->node->host);
    RECORD(core, NODE_ROOM_FREED, .subject = &allocation->node->entry);
    chain_remove(&allocation->node->allocations, &allocation->of_node);
    allocation_count_leases(allocation, -1);
    chain_remove(&core->allocations.releasing, &allocation->releasing);
    destroy(core, allocation);
}

void allocations_free(struct coordinator *core)
{
    while (core->allocations.by_key) {
        assert(!core->allocations.by_key->hh.prev);
        destroy(core, core->allocations.by_key);
    }
}

void allocation_take_away(struct coordinator *core, struct allocation *allocation,
                          enum stop_cause cause, const char *reason)
{
    if (allocation->leases)
        RECORD(core, GROUP_LOST_BUNDLE, &allocation->group->entry, allocation->terms->key, cause,
               reason);
    allocation_release(core, allocation);
}
