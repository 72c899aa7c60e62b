#include "coordinator/core/core.h"
#include "protocol/checks.h"

static void destroy(struct coordinator *core, struct entry *entry)
{
    struct group *group = AS_GROUP(entry);
    core->groups.counts[group->state]--;
    VECTOR_FREE(group->refusers);
    VECTOR_FREE(group->changed);
    free(group->bundles.items);
    free(group->spec);
    free(group);
}

void groups_init(struct groups *groups)
{
    groups->catalog = (struct catalog){.noun = "group", .kind = RECORD_GROUP, .destroy = destroy};
}

const struct bundle_run *bundle_run(const struct group *group, const struct bundle *bundle)
{
    return &group->spec->bundles.items[bundle->run];
}

void group_set_spec(struct group *group, const struct group_spec *spec)
{
    struct group_spec *previous = group->spec;
    group->spec = schema_must_clone(&group_spec_schema, spec);
    free(previous);

    const struct bundle_run_list *runs = &group->spec->bundles;
    group->bundles.items =
        must_resize(group->bundles.items, bundle_runs_count(runs), sizeof(struct bundle));
    for (uint32_t run = 0, end = 0; run < runs->count; run++)
        for (end += runs->items[run].count; group->bundles.count < end; group->bundles.count++)
            group->bundles.items[group->bundles.count] =
                (struct bundle){.run = run, .added = previous != NULL};
}

bool group_asks_nothing(const struct group *group)
{
    return group->spec->bundles.items[0].resources.count == 0;
}

bool group_check_new(const struct coordinator *core, const struct group_spec *spec,
                     struct error *error)
{
    EACH (run, spec->bundles)
        if (!nodes_check_instances(core, &run->resources, error))
            return false;
    return catalog_admits(&core->groups.catalog, spec->name, MAX_LIVE_GROUPS, error);
}

void group_announce(struct coordinator *core, struct group *group)
{
    struct event event = {.kind = EVENT_GROUP,
                          .state = group_state_names.items[group->state],
                          .group = group->entry.id,
                          .reason = group->entry.note};
    event.bundles.items = ARENA_NEW(&core->scratch, struct moved_bundle, group->changed.count);
    EACH (index, group->changed) {
        const struct hold *hold = group->bundles.items[*index].hold;
        event.bundles.items[event.bundles.count++] =
            (struct moved_bundle){*index, hold ? hold->node->entry.name : NULL};
    }
    VECTOR_FREE(group->changed);
    event_add(core, &group->entry, event);
}

static void set_state(struct coordinator *core, struct group *group, enum group_state state)
{
    core->groups.counts[group->state]--;
    core->groups.counts[state]++;
    core->metrics.reschedules += state == GROUP_RESCHEDULING && group->state != state;
    group->state = state;
}

struct group *group_create(struct coordinator *core, struct id id, const struct group_spec *spec)
{
    struct group *group = NEW(struct group);
    group_set_spec(group, spec);
    catalog_add(core, &core->groups.catalog, &group->entry, id, spec->name);
    group->progress.created_at = core->now.wall_ms;
    group->progress.queued_serial = group->entry.stored.serial;
    group->created_us = core->now.steady_us;
    core->groups.counts[GROUP_PENDING]++;
    group_announce(core, group);
    group_touch(core, group);
    return group;
}

struct group *group_restore(struct coordinator *core, int64_t serial,
                            const struct group_record *record)
{
    struct group *group = NEW(struct group);
    group_set_spec(group, &record->spec);
    catalog_restore(core, &core->groups.catalog, &group->entry, serial, &record->entry,
                    record->spec.name);
    group->progress = record->progress;
    group->progress.was_committed |= record->placed.count > 0;
    group->created_us = core_steady_us(core, group->progress.created_at);

    size_t present = record->placed.count + record->added.count + record->dropped.count;
    group->state = !entry_is_live(&group->entry)    ? GROUP_REMOVED
                   : !group->progress.was_committed ? GROUP_PENDING
                   : present < group->bundles.count ? GROUP_RESCHEDULING
                                                    : GROUP_CREATED;
    core->groups.counts[group->state]++;
    if (entry_is_live(&group->entry))
        group_touch(core, group);
    return group;
}

/*
 * A placement is stored while its prepares travel. A move is stored only once it is prepared, for
 * after a restart the old place is released and the new one could still be refused.
 */
static const struct hold *stored_hold(const struct group *group, const struct bundle *bundle)
{
    bool moving = group->want == WANT_MOVE && group->phase == ATTEMPT_PREPARING;
    return bundle->next && !moving ? bundle->next : bundle->hold;
}

struct group_record group_to_record(const struct group *group, struct arena *arena)
{
    uint32_t count = group->bundles.count;
    struct group_record record = {
        .entry = entry_to_record(&group->entry),
        .spec = *group->spec,
        .progress = group->progress,
        .placed.items = ARENA_NEW(arena, struct placed_bundle, count),
        .added.items = ARENA_NEW(arena, uint32_t, count),
        .dropped.items = ARENA_NEW(arena, uint32_t, count),
    };
    for (uint32_t index = 0; index < count; index++) {
        const struct bundle *bundle = &group->bundles.items[index];
        const struct hold *hold = stored_hold(group, bundle);
        if (hold)
            record.placed.items[record.placed.count++] = (struct placed_bundle){
                index, hold->node->entry.stored.serial, hold->terms->key.epoch,
                hold->terms->key.number, hold->terms->picks};
        else if (bundle->dropped)
            record.dropped.items[record.dropped.count++] = index;
        else if (bundle->added)
            record.added.items[record.added.count++] = index;
    }
    return record;
}

void group_touch(struct coordinator *core, struct group *group)
{
    queue_leave(core, group);
    chain_append(&core->groups.touched, &group->touched);
}

static void release_all(struct coordinator *core, struct group *group)
{
    attempt_cancel(core, group);
    EACH (bundle, group->bundles) {
        if (bundle->hold)
            hold_release(core, bundle->hold);
        bundle->hold = NULL;
    }
    chain_remove(&core->groups.placed, &group->placed);
    chain_remove(&core->groups.evictable, &group->evictable);
}

void group_remove(struct coordinator *core, struct group *group, const char *reason)
{
    if (!entry_is_live(&group->entry))
        return;
    entry_set_note(&group->entry, reason);
    catalog_end(core, &core->groups.catalog, &group->entry);
    jobs_lose_group(core, group);
    release_all(core, group);
    queue_leave(core, group);
    queue_end_back_off(core, group);
    chain_remove(&core->groups.touched, &group->touched);

    group->want = WANT_NOTHING;
    group->changed.count = 0;
    set_state(core, group, GROUP_REMOVED);
    group_announce(core, group);
    waits_check(core, &group->entry);
}

static void note_loss(struct coordinator *core, struct group *group, const char *reason)
{
    if (group->state != GROUP_RESCHEDULING)
        group->progress.queued_serial = ++core->counters.serial;
    entry_set_note(&group->entry, reason);
    journal_change(core, &group->entry.stored);
    group_touch(core, group);
}

void group_lose_hold(struct coordinator *core, struct hold *hold, enum stop_cause cause,
                     const char *reason)
{
    struct group *group = hold->group;
    uint32_t index = hold->terms->key.index;
    struct bundle *bundle = &group->bundles.items[index];
    if (hold == bundle->next) {
        attempt_leave_out(core, group, bundle);
        if (bundle->hold)
            return;
    } else {
        bundle->hold = NULL;
        jobs_lose_hold(core, hold, cause, reason);
        hold_release(core, hold);
    }
    group->progress.recovering = true;
    VECTOR_PUSH(group->changed, index);
    note_loss(core, group, reason);
}

void group_evict(struct coordinator *core, struct group *group, const char *reason)
{
    EACH (bundle, group->bundles) {
        if (bundle->hold) {
            VECTOR_PUSH(group->changed, (uint32_t)(bundle - group->bundles.items));
            jobs_lose_hold(core, bundle->hold, STOP_DISPLACED, reason);
        }
    }
    release_all(core, group);
    note_loss(core, group, reason);
}

bool bundle_is_wanted(const struct bundle *bundle, enum want want)
{
    if (bundle->dropped)
        return false;
    if (want == WANT_MOVE)
        return bundle->hold && !bundle->hold->leases && hold_is_drained(bundle->hold);
    return !bundle->hold && bundle->added == (want == WANT_ADDED);
}

bool group_wants(const struct group *group, enum want want)
{
    EACH (bundle, group->bundles)
        if (bundle_is_wanted(bundle, want))
            return true;
    return false;
}

static enum group_state derive_state(const struct group *group)
{
    if (!group->progress.was_committed)
        return group->phase == ATTEMPT_COMMITTING ? GROUP_PREPARED : GROUP_PENDING;
    return group_wants(group, WANT_MISSING) ? GROUP_RESCHEDULING : GROUP_CREATED;
}

static void update_chains(struct coordinator *core, struct group *group)
{
    bool holds = false;
    EACH (bundle, group->bundles)
        holds |= bundle->hold || bundle->next;
    bool may_yield = group->state == GROUP_RESCHEDULING && group->spec->on_loss == ON_LOSS_YIELD;
    if (holds && (group->spec->preemptible || may_yield)) {
        chain_append(&core->groups.evictable, &group->evictable);
        claims_reconsider(core);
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
            claims_reconsider(core);
        group->progress.recovering = false;
        if (!group->retry_delay_ms)
            entry_set_note(&group->entry, NULL);
    }
    if (state != group->state || group->changed.count) {
        set_state(core, group, state);
        group_announce(core, group);
    }
    update_chains(core, group);

    if (group->phase == ATTEMPT_NONE) {
        group->want = WANT_MISSING;
        while (group->want != WANT_NOTHING && !group_wants(group, group->want))
            group->want = group->want == WANT_MOVE ? WANT_NOTHING : group->want + 1;
        if (group->want == WANT_NOTHING)
            queue_end_back_off(core, group);
        else if (!timer_is_set(&group->retry))
            queue_enter(core, group, false);
    }
    waits_check(core, &group->entry);
    jobs_wake(core, group);
}

void groups_settle(struct coordinator *core)
{
    while (core->groups.touched.first) {
        struct group *group = CONTAINER_OF(core->groups.touched.first, struct group, touched);
        chain_remove(&core->groups.touched, &group->touched);
        settle(core, group);
    }
}

struct queue_order group_order(const struct group *group)
{
    return (struct queue_order){(int32_t)group->spec->priority, group->progress.recovering,
                                group->entry.stored.serial};
}

static struct placement_request make_request(const struct group *group, const struct bundle *only,
                                             struct arena *arena)
{
    struct placement_request request = {
        .strategy = group->spec->strategy,
        .selectors = &group->spec->selectors,
        .same = group->spec->same,
        .wanted.items = ARENA_NEW(arena, struct wanted_bundle, group->bundles.count),
        .survivors.items = ARENA_NEW(arena, struct survivor, group->bundles.count),
    };
    for (uint32_t index = 0; index < group->bundles.count; index++) {
        const struct bundle *bundle = &group->bundles.items[index];
        const struct bundle_run *run = bundle_run(group, bundle);
        if (only ? bundle == only : bundle_is_wanted(bundle, group->want))
            request.wanted.items[request.wanted.count++] =
                (struct wanted_bundle){index, &run->resources, &run->selectors};
        else if (bundle->hold)
            request.survivors.items[request.survivors.count++] = (struct survivor){
                &bundle->hold->node->host, &run->resources, bundle->hold->terms->picks};
    }
    return request;
}

struct placement_request group_request(const struct group *group, struct arena *arena)
{
    return make_request(group, NULL, arena);
}

struct placement_request group_request_move(const struct group *group, const struct bundle *bundle,
                                            struct arena *arena)
{
    return make_request(group, bundle, arena);
}
