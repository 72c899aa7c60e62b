/*
 * The agent's half of the two-phase commit.
 *
 *     prepare -> PREPARED -> commit -> COMMITTED
 *     abort or release -> RELEASING, while a lease still has processes -> gone
 *
 * A RELEASING bundle whose processes cannot be killed shrinks to the room that those use.
 */
#include "agent/core/state.h"

#include "common/memory.h"

#include <assert.h>

static void report(struct agent *agent, const struct bundle_key *key, enum bundle_status status)
{
    agent_report(agent, &(struct report){REPORT_BUNDLE, .bundle = {.key = *key, .status = status}});
}

struct held_bundle *held_bundle_find(const struct agent *agent, const struct bundle_key *key)
{
    struct held_bundle *bundle;
    HASH_FIND(hh, agent->bundles, key, sizeof(*key), bundle);
    return bundle;
}

static struct held_group *find_group(const struct agent *agent, const struct id *id)
{
    struct held_group *group;
    HASH_FIND(hh, agent->groups, id, sizeof(*id), group);
    return group;
}

static void expose(struct agent *agent, struct held_bundle *bundle)
{
    struct held_group *group = find_group(agent, &bundle->terms->key.group);
    if (!group) {
        group = NEW(struct held_group);
        group->id = bundle->terms->key.group;
        HASH_ADD(hh, agent->groups, id, sizeof(group->id), group);
    }
    chain_append(&group->bundles, &bundle->in_group);
}

static void withdraw(struct agent *agent, struct held_bundle *bundle)
{
    if (bundle->status != BUNDLE_COMMITTED)
        return;
    struct held_group *group = find_group(agent, &bundle->terms->key.group);
    assert(group);
    chain_remove(&group->bundles, &bundle->in_group);
    if (group->bundles.count == 0) {
        HASH_DEL(agent->groups, group);
        free(group);
    }
}

static bool reserve(struct agent *agent, const struct prepare_command *prepare)
{
    if (agent->leaving || !resources_check_request(&prepare->resources, NULL) ||
        !ledger_take(&agent->ledger, &prepare->resources, &prepare->picks))
        return false;
    struct held_bundle *bundle = NEW(struct held_bundle);
    struct prepare_command *terms = schema_must_clone(&prepare_command_schema, prepare);
    bundle->terms = terms;
    bundle->status = BUNDLE_PREPARED;
    bundle->ledger = ledger_for_bundle(&agent->ledger, &terms->resources, &terms->picks);
    HASH_ADD_KEYPTR(hh, agent->bundles, &terms->key, sizeof(terms->key), bundle);
    return true;
}

bool held_bundle_take_over(struct agent *agent, const struct handed_bundle *handed)
{
    if (held_bundle_find(agent, &handed->terms.key) || !reserve(agent, &handed->terms))
        return false;
    struct held_bundle *bundle = held_bundle_find(agent, &handed->terms.key);
    if (handed->status == BUNDLE_COMMITTED)
        expose(agent, bundle);
    bundle->status = handed->status;
    return true;
}

void held_bundle_prepare(struct agent *agent, const struct prepare_command *prepare)
{
    const struct held_bundle *bundle = held_bundle_find(agent, &prepare->key);
    bool held = bundle ? bundle->status != BUNDLE_RELEASING : reserve(agent, prepare);
    report(agent, &prepare->key, held ? BUNDLE_PREPARED : BUNDLE_REFUSED);
}

void held_bundle_commit(struct agent *agent, const struct bundle_key *key)
{
    struct held_bundle *bundle = held_bundle_find(agent, key);
    if (!bundle || bundle->status == BUNDLE_RELEASING) {
        report(agent, key, BUNDLE_REFUSED);
        return;
    }
    expose(agent, bundle);
    bundle->status = BUNDLE_COMMITTED;
    report(agent, key, BUNDLE_COMMITTED);
}

void held_bundle_free(struct agent *agent, struct held_bundle *bundle)
{
    withdraw(agent, bundle);
    ledger_give(&agent->ledger, &bundle->terms->resources, &bundle->terms->picks);
    HASH_DEL(agent->bundles, bundle);
    ledger_free(&bundle->ledger);
    free(bundle->terms);
    free(bundle);
}

static bool has_only_stuck_leases(const struct held_bundle *bundle)
{
    EACH_IN_CHAIN (lease, bundle->leases, struct held_lease, in_bundle)
        if (!lease->report.stuck_pid)
            return false;
    return true;
}

/* Gives back all that its leases do not use. A device that they use at all stays whole. */
static void shrink(struct agent *agent, struct held_bundle *bundle)
{
    struct prepare_command *terms = bundle->terms;
    ledger_give(&agent->ledger, &terms->resources, &terms->picks);
    terms->resources.count = terms->picks.count = 0;
    EACH (account, bundle->ledger) {
        int64_t used = account->instances.count ? 0 : account->total - account->free;
        EACH (instance, account->instances) {
            if (instance->free < instance->total) {
                terms->picks.items[terms->picks.count++] = instance->index;
                used += instance->total;
            }
        }
        if (used)
            terms->resources.items[terms->resources.count++] =
                (struct resource){account->name, used};
    }
    ledger_overdraw(&agent->ledger, &terms->resources, &terms->picks);
    agent_report(agent,
                 &(struct report){REPORT_BUNDLE, .bundle = {terms->key, BUNDLE_RELEASING,
                                                            terms->resources, terms->picks}});
}

void held_bundle_settle(struct agent *agent, struct held_bundle *bundle)
{
    if (bundle->status != BUNDLE_RELEASING || !has_only_stuck_leases(bundle))
        return;
    if (bundle->leases.count) {
        shrink(agent, bundle);
        return;
    }
    report(agent, &bundle->terms->key, BUNDLE_GONE);
    held_bundle_free(agent, bundle);
}

void held_bundle_release(struct agent *agent, const struct bundle_key *key)
{
    struct held_bundle *bundle = held_bundle_find(agent, key);
    if (!bundle) {
        report(agent, key, BUNDLE_GONE);
        return;
    }
    withdraw(agent, bundle);
    bundle->status = BUNDLE_RELEASING;
    held_bundle_settle(agent, bundle);
}
