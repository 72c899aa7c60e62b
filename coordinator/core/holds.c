#include "coordinator/core/core.h"
#include "coordinator/core/sessions.h"

_Static_assert(sizeof(struct bundle_key) == 32, "a key is hashed whole, so it may have no padding");

struct hold *hold_find(const struct coordinator *core, const struct bundle_key *key)
{
    struct hold *hold;
    HASH_FIND(hh, core->holds.by_key, key, sizeof(*key), hold);
    return hold;
}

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
    claims_reconsider(core);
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
    struct ledger *books = &hold->node->host.ledger;
    /* Nobody is to earmark its room, or to evict others, in the belief that it is about to go. */
    chain_remove(&core->holds.releasing, &hold->releasing);
    claims_drop_on(core, hold->node, NULL);
    if (!hold->booked || !resources_check_request(&left->resources, NULL))
        return;
    hold_suppose_gone(core, hold, true);
    if (!ledger_take(books, &left->resources, &left->picks)) {
        hold_suppose_gone(core, hold, false);
        return;
    }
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
    queue_room_freed(core, hold->node);
}

void hold_gone(struct coordinator *core, struct hold *hold)
{
    assert(hold->state == HOLD_RELEASING);
    hold_suppose_gone(core, hold, true);
    queue_room_freed(core, hold->node);
    chain_remove(&hold->node->holds, &hold->of_node);
    chain_remove(&hold->node->leased, &hold->leased);
    hold->node->leases -= hold->leases;
    chain_remove(&core->holds.releasing, &hold->releasing);
    destroy(core, hold);
}

struct ledger *hold_ledger(struct hold *hold)
{
    if (!hold->ledger.items)
        hold->ledger = ledger_for_bundle(&hold->node->host.ledger, &hold->terms->resources,
                                         &hold->terms->picks);
    return &hold->ledger;
}

bool hold_is_drained(const struct hold *hold)
{
    return (hold->node->drained && hold->terms->resources.count) ||
           (hold->terms->picks.count &&
            ledger_uses_closed(&hold->node->host.ledger, &hold->terms->resources,
                               &hold->terms->picks));
}

void hold_suppose_gone(struct coordinator *core, struct hold *hold, bool gone)
{
    if (!hold->booked)
        return;
    struct host *host = &hold->node->host;
    (gone ? ledger_give : ledger_overdraw)(&host->ledger, &hold->terms->resources,
                                           &hold->terms->picks);
    fleet_touch(core->nodes.fleet, host);
}

void holds_free(struct coordinator *core)
{
    while (core->holds.by_key) {
        assert(!core->holds.by_key->hh.prev);
        destroy(core, core->holds.by_key);
    }
}
