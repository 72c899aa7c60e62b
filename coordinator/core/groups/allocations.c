/* The only place where a node's ledger gains or loses a bundle. */
#include "coordinator/core/groups/allocations.h"
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/state/state.h"

_Static_assert(sizeof(struct bundle_key) == 32, "a key is hashed whole, so it may have no padding");

static struct hold *add(struct coordinator *core, struct node *node,
                        const struct prepare_command *terms, bool booked)
{
    struct hold *hold = NEW(struct hold);
    hold->terms = schema_must_clone(&prepare_command_schema, terms);
    hold->node = node;
    hold->booked = booked;
    hold->listed = BUNDLE_GONE;
    HASH_ADD_KEYPTR(hh, core->holds.by_key, &hold->terms->key, sizeof(terms->key), hold);
    chain_append(&node->holds, &hold->of_node);
    fleet_touch(core->nodes.fleet, &node->host);
    return hold;
}

struct hold *hold_new(struct coordinator *core, struct node *node, struct group *group,
                      const struct prepare_command *terms)
{
    if (!ledger_take(&node->host.ledger, &terms->resources, &terms->picks))
        return NULL;
    struct hold *hold = add(core, node, terms, true);
    hold->group = group;
    return hold;
}

static void set_releasing(struct coordinator *core, struct hold *hold)
{
    hold->state = HOLD_RELEASING;
    hold->group = NULL;
    chain_append(&core->holds.releasing, &hold->releasing);
    RECORD(core, NODE_ROOM_RELEASING, .subject = &hold->node->entry);
}

struct hold *hold_adopt_orphan(struct coordinator *core, struct node *node,
                               const struct bundle_report *report)
{
    struct prepare_command terms = {report->key, report->resources, report->picks};
    bool booked = resources_check_request(&terms.resources, NULL) &&
                  ledger_take(&node->host.ledger, &terms.resources, &terms.picks);
    struct hold *hold = add(core, node, &terms, booked);
    set_releasing(core, hold);
    return hold;
}

void hold_send_prepare(struct coordinator *core, struct hold *hold)
{
    session_command(core, hold->node, &(struct command){COMMAND_PREPARE, .prepare = *hold->terms});
}

void hold_send_commit(struct coordinator *core, struct hold *hold)
{
    session_command(core, hold->node,
                    &(struct command){COMMAND_COMMIT, .commit = hold->terms->key});
}

void hold_release(struct coordinator *core, struct hold *hold)
{
    assert(hold->state != HOLD_RELEASING);
    struct command abort = {COMMAND_ABORT, .abort = hold->terms->key};
    struct command release = {COMMAND_RELEASE, .release = hold->terms->key};
    session_command(core, hold->node, hold->state < HOLD_COMMITTING ? &abort : &release);
    set_releasing(core, hold);
}

static void destroy(struct coordinator *core, struct hold *hold)
{
    HASH_DELETE(hh, core->holds.by_key, hold);
    ledger_free(&hold->ledger);
    free(hold->terms);
    free(hold);
}

void hold_shrink(struct coordinator *core, struct hold *hold, const struct bundle_report *left)
{
    assert(hold->state == HOLD_RELEASING);
    struct ledger *books = &hold->node->host.ledger;
    /* Nobody is to earmark its room, or to evict others, in the belief that it is about to go. */
    chain_remove(&core->holds.releasing, &hold->releasing);
    RECORD(core, NODE_ROOM_STUCK, .subject = &hold->node->entry);
    if (!hold->booked || !resources_check_request(&left->resources, NULL))
        return;
    struct ledger trial = ledger_copy(books, &core->work->scratch);
    ledger_give(&trial, &hold->terms->resources, &hold->terms->picks);
    if (!ledger_take(&trial, &left->resources, &left->picks))
        return;
    ledger_give(books, &hold->terms->resources, &hold->terms->picks);
    ledger_overdraw(books, &left->resources, &left->picks);
    fleet_touch(core->nodes.fleet, &hold->node->host);
    /* The names in its own ledger were borrowed from the terms that go. */
    EACH (account, *hold_ledger(hold))
        account->name = ledger_account(books, account->name)->name;
    struct prepare_command *whole = hold->terms;
    HASH_DELETE(hh, core->holds.by_key, hold);
    hold->terms =
        schema_must_clone(&prepare_command_schema,
                          &(struct prepare_command){whole->key, left->resources, left->picks});
    HASH_ADD_KEYPTR(hh, core->holds.by_key, &hold->terms->key, sizeof(whole->key), hold);
    free(whole);
    RECORD(core, NODE_ROOM_FREED, .subject = &hold->node->entry);
}

void hold_gone(struct coordinator *core, struct hold *hold)
{
    assert(hold->state == HOLD_RELEASING);
    if (hold->booked)
        ledger_give(&hold->node->host.ledger, &hold->terms->resources, &hold->terms->picks);
    fleet_touch(core->nodes.fleet, &hold->node->host);
    RECORD(core, NODE_ROOM_FREED, .subject = &hold->node->entry);
    chain_remove(&hold->node->holds, &hold->of_node);
    chain_remove(&hold->node->leased, &hold->leased);
    hold->node->leases -= hold->leases;
    chain_remove(&core->holds.releasing, &hold->releasing);
    destroy(core, hold);
}

void holds_free(struct coordinator *core)
{
    while (core->holds.by_key) {
        assert(!core->holds.by_key->hh.prev);
        destroy(core, core->holds.by_key);
    }
}

void hold_take_away(struct coordinator *core, struct hold *hold, enum stop_cause cause,
                    const char *reason)
{
    if (hold->leases)
        RECORD(core, GROUP_LOST_BUNDLE, &hold->group->entry, hold->terms->key, cause, reason);
    hold_release(core, hold);
}
