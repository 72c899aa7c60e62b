/* Changes to a group only touch it. Its state is worked out from its bundles when it is settled. */
#include "coordinator/core/groups/groups.h"
#include "coordinator/core/groups/allocations.h"
#include "coordinator/core/groups/holdings.h"
#include "coordinator/core/groups/two_phase_commit.h"
#include "coordinator/core/state/state.h"
#include "protocol/checks.h"

static void destroy(struct coordinator *core, struct entry *entry)
{
    struct group *group = AS_GROUP(entry);
    core->groups.counts[group->state]--;
    holding_free(group);
    job_lines_free(group);
    VECTOR_FREE(group->refusers);
    VECTOR_FREE(group->changed);
    free(group->bundles.items);
    shared_release(&core->shared, group->spec);
    free(group);
}

void groups_init(struct groups *groups)
{
    groups->catalog = (struct catalog){.noun = "group", .kind = RECORD_GROUP, .destroy = destroy};
}

void group_set_spec(struct coordinator *core, struct group *group, const struct group_spec *spec)
{
    const struct group_spec *previous = group->spec;
    if (previous && entry_is_live(&group->entry)) {
        mix_remove(fleet_mix(core->nodes.fleet), previous);
        mix_add(fleet_mix(core->nodes.fleet), spec);
    }
    group->spec = shared_take(&core->shared, &group_spec_schema, spec);
    shared_release(&core->shared, previous);
    group->detached |= spec->detached;

    const struct bundle_run_list *runs = &group->spec->bundles;
    group->bundles.items =
        must_resize(group->bundles.items, bundle_runs_count(runs), sizeof(struct bundle));
    for (uint32_t run = 0, end = 0; run < runs->count; run++)
        for (end += runs->items[run].count; group->bundles.count < end; group->bundles.count++)
            group->bundles.items[group->bundles.count] =
                (struct bundle){.run = run, .added = previous != NULL};
}

bool group_check_new(const struct coordinator *core, const struct group_spec *spec,
                     struct error *error)
{
    EACH (run, spec->bundles)
        if (!nodes_check_instances(core, &run->resources, error))
            return false;
    return catalog_admits(&core->groups.catalog, spec->name, MAX_LIVE_GROUPS, error);
}

/* Tells watchers of its state, and of the bundles that have changed. */
static void group_announce(struct coordinator *core, struct group *group)
{
    struct event event = {.kind = EVENT_GROUP,
                          .state = group_state_names.items[group->state],
                          .group = group->entry.id,
                          .reason = group->entry.note};
    event.bundles.items =
        ARENA_NEW(&core->work->scratch, struct moved_bundle, group->changed.count);
    EACH (index, group->changed) {
        const struct allocation *allocation = group->bundles.items[*index].allocation;
        event.bundles.items[event.bundles.count++] =
            (struct moved_bundle){*index, allocation ? allocation->node->entry.name : NULL};
    }
    VECTOR_FREE(group->changed);
    event_add(core, &group->entry, event);
}

static void set_state(struct coordinator *core, struct group *group, enum group_state state)
{
    assert(group->state != GROUP_REMOVED);
    core->groups.counts[group->state]--;
    core->groups.counts[state]++;
    core->metrics.reschedules += state == GROUP_RESCHEDULING && group->state != state;
    group->state = state;
}

struct group *group_create(struct coordinator *core, struct id id, const struct group_spec *spec)
{
    struct group *group = NEW(struct group);
    group_set_spec(core, group, spec);
    catalog_add(core, &core->groups.catalog, &group->entry, id, spec->name);
    group->progress.created_at = core->now.wall_ms;
    group->progress.queued_serial = group->entry.stored.serial;
    group->created_us = core->now.steady_us;
    core->groups.counts[GROUP_PENDING]++;
    mix_add(fleet_mix(core->nodes.fleet), group->spec);
    group_announce(core, group);
    group_touch(core, group);
    return group;
}

struct group *group_restore(struct coordinator *core, int64_t serial,
                            const struct group_record *record)
{
    struct group *group = NEW(struct group);
    group_set_spec(core, group, &record->spec);
    catalog_restore(core, &core->groups.catalog, &group->entry, serial, &record->entry,
                    record->spec.name);
    group->progress = record->progress;
    group->progress.was_committed |= record->placed.count > 0;
    group->created_us = core_steady_us(core, group->progress.created_at);

    if (record->placed.count)
        holding_restore(group, record->holding);

    size_t present = record->placed.count + record->added.count + record->dropped.count;
    group->state = !entry_is_live(&group->entry)    ? GROUP_REMOVED
                   : !group->progress.was_committed ? GROUP_PENDING
                   : present < group->bundles.count ? GROUP_RESCHEDULING
                                                    : GROUP_CREATED;
    core->groups.counts[group->state]++;
    if (entry_is_live(&group->entry)) {
        mix_add(fleet_mix(core->nodes.fleet), group->spec);
        group_touch(core, group);
    }
    return group;
}

static void release_all(struct coordinator *core, struct group *group)
{
    attempt_cancel(core, group);
    EACH (bundle, group->bundles) {
        if (bundle->allocation)
            allocation_release(core, bundle->allocation);
        bundle->allocation = NULL;
    }
    chain_remove(&core->groups.placed, &group->placed);
    chain_remove(&core->groups.evictable, &group->evictable);
}

void group_remove(struct coordinator *core, struct group *group, const char *reason)
{
    assert(!group->jobs.count);
    entry_set_note(&group->entry, reason);
    entry_note_ender(core, &group->entry);
    catalog_end(core, &core->groups.catalog, &group->entry);
    mix_remove(fleet_mix(core->nodes.fleet), group->spec);

    release_all(core, group);
    holding_update(core, group);
    if (group->line)
        RECORD(core, GROUP_CHANGED, .subject = &group->entry);
    attempt_end_back_off(core, group);
    chain_remove(&core->groups.touched, &group->touched);

    group->want = WANT_NOTHING;
    group->changed.count = 0;
    set_state(core, group, GROUP_REMOVED);
    group_announce(core, group);
    RECORD(core, STATE_CHANGED, .subject = &group->entry);
}

static void note_loss(struct coordinator *core, struct group *group, const char *reason)
{
    if (group->state != GROUP_RESCHEDULING)
        group->progress.queued_serial = ++core->counters.serial;
    entry_set_note(&group->entry, reason);
    journal_change(core, &group->entry.stored);
    group_touch(core, group);
}

static bool may_hold_both(const struct group_spec *spec, const struct node *a, const struct node *b)
{
    return spec->strategy != (a == b ? STRATEGY_STRICT_SPREAD : STRATEGY_STRICT_PACK) &&
           (!*spec->same || strcmp(labels_get(&a->spec->labels, spec->same),
                                   labels_get(&b->spec->labels, spec->same)) == 0);
}

/* Whether a bundle that cannot move after all may keep its place, while the others move on. */
static bool may_stay_behind(const struct group *group, const struct bundle *bundle)
{
    EACH (other, group->bundles)
        if (other->next && other != bundle && entry_is_live(&other->next->node->entry) &&
            !may_hold_both(group->spec, bundle->allocation->node, other->next->node))
            return false;
    return true;
}

void group_lose_allocation(struct coordinator *core, struct allocation *allocation,
                           enum stop_cause cause, const char *reason)
{
    struct group *group = allocation->group;
    uint32_t index = allocation->terms->key.index;
    struct bundle *bundle = &group->bundles.items[index];
    if (allocation == bundle->next) {
        bool stays = bundle->allocation && may_stay_behind(group, bundle);
        attempt_leave_out(core, group, bundle);
        if (stays)
            return;
        allocation = bundle->allocation;
    }
    if (allocation) {
        bundle->allocation = NULL;
        allocation_take_away(core, allocation, cause, reason);
    }
    group->progress.recovering = true;
    VECTOR_PUSH(group->changed, index);
    note_loss(core, group, reason);
}

void group_evict(struct coordinator *core, struct group *group, const char *reason)
{
    EACH (bundle, group->bundles) {
        if (bundle->allocation) {
            VECTOR_PUSH(group->changed, (uint32_t)(bundle - group->bundles.items));
            allocation_take_away(core, bundle->allocation, STOP_DISPLACED, reason);
            bundle->allocation = NULL;
        }
    }
    release_all(core, group);
    note_loss(core, group, reason);
}

void group_requeue(struct coordinator *core, struct group *group, const char *reason)
{
    group_evict(core, group, reason);
    group->progress.recovering = false;
    group->progress.queued_serial = group->progress.requeued_serial = ++core->counters.serial;
}

static enum group_state derive_state(const struct group *group)
{
    if (!group->progress.was_committed)
        return group->phase == ATTEMPT_COMMITTING ? GROUP_PREPARED : GROUP_PENDING;
    return group_wants(group, WANT_MISSING) ? GROUP_RESCHEDULING : GROUP_CREATED;
}

static void update_chains(struct coordinator *core, struct group *group)
{
    bool holds = group_has_room(group);
    bool may_yield = group->state == GROUP_RESCHEDULING && group->spec->on_loss == ON_LOSS_YIELD;
    if (holds && (group->spec->preemptible || may_yield)) {
        chain_append(&core->groups.evictable, &group->evictable);
        RECORD(core, GROUP_MAY_HAVE_PASSED, .subject = &group->entry);
    } else {
        chain_remove(&core->groups.evictable, &group->evictable);
    }
    (holds ? chain_append : chain_remove)(&core->groups.placed, &group->placed);
}

static void settle(struct coordinator *core, struct group *group)
{
    enum group_state state = derive_state(group);
    if (state == GROUP_CREATED) {
        group->progress.was_created = true;
        /* Back at its own place in the order, it may have passed groups that wait. */
        if (group->progress.recovering)
            RECORD(core, GROUP_MAY_HAVE_PASSED, .subject = &group->entry);
        group->progress.recovering = false;
        if (!group->retry_delay_ms)
            entry_set_note(&group->entry, NULL);
    }
    if (state != group->state || group->changed.count) {
        set_state(core, group, state);
        group_announce(core, group);
    }
    update_chains(core, group);
    holding_update(core, group);
    if (group->holding && core->shares.guarantees)
        RECORD(core, GROUP_MAY_HAVE_PASSED, .subject = &group->entry);

    if (group->phase == ATTEMPT_NONE) {
        group->want = group_is_held(group) ? WANT_NOTHING : WANT_MISSING;
        while (group->want != WANT_NOTHING && !group_wants(group, group->want))
            group->want = group->want == WANT_MOVE ? WANT_NOTHING : group->want + 1;
        if (group->want == WANT_NOTHING)
            attempt_end_back_off(core, group);
    }
    RECORD(core, STATE_CHANGED, .subject = &group->entry);
    RECORD(core, GROUP_LEASING_CHANGED, .subject = &group->entry);
}

struct group *groups_settle_next(struct coordinator *core)
{
    struct group *group = CHAIN_ITEM(core->groups.touched.first, struct group, touched);
    if (group) {
        chain_remove(&core->groups.touched, &group->touched);
        settle(core, group);
    }
    return group;
}
