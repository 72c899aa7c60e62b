/* What follows from a group's bundles: what it wants, and what placement is asked for it. */
#include "coordinator/core/state/groups.h"
#include "coordinator/core/state/state.h"

const struct bundle_run *bundle_run(const struct group *group, const struct bundle *bundle)
{
    return &group->spec->bundles.items[bundle->run];
}

bool group_is_held(const struct group *group)
{
    const struct job *own = group_own_job(group);
    return (own && own->progress.held) || group_is_shelved(group);
}

bool group_is_shelved(const struct group *group)
{
    return group->tenant && group->tenant->revoked && group->state != GROUP_CREATED &&
           entry_is_live(&group->entry);
}

bool group_has_room(const struct group *group)
{
    EACH (bundle, group->bundles)
        if (bundle->allocation || bundle->next)
            return true;
    return false;
}

bool group_asks_nothing(const struct group *group)
{
    EACH (run, group->spec->bundles)
        if (run->resources.count)
            return false;
    return true;
}

const char *group_named_node(const struct group *group)
{
    EACH (selector, group->spec->selectors)
        if (!selector->negated && selector->values.count == 1 &&
            strcmp(selector->key, NODE_LABEL) == 0)
            return selector->values.items[0];
    return NULL;
}

bool group_is_leaving(const struct group *group)
{
    if (!id_is_set(group->departure.job))
        return false;
    EACH (bundle, group->bundles)
        if (bundle->allocation && bundle->allocation->leaving)
            return true;
    return false;
}

void group_touch(struct coordinator *core, struct group *group)
{
    if (group->line)
        RECORD(core, GROUP_CHANGED, .subject = &group->entry);
    chain_append(&core->groups.touched, &group->touched);
}

bool bundle_is_wanted(const struct bundle *bundle, enum want want)
{
    if (bundle->dropped)
        return false;
    if (want == WANT_MOVE)
        return bundle->allocation && !bundle->allocation->leases &&
               (bundle->allocation->leaving || allocation_is_drained(bundle->allocation));
    return !bundle->allocation && bundle->added == (want == WANT_ADDED);
}

bool group_wants(const struct group *group, enum want want)
{
    EACH (bundle, group->bundles)
        if (bundle_is_wanted(bundle, want))
            return true;
    return false;
}

struct queue_order group_order(const struct group *group)
{
    int32_t standing = group->tenant ? group->tenant->standing : 0;
    return (struct queue_order){.priority = (int32_t)group->spec->priority,
                                .recovering = group->progress.recovering,
                                .serial =
                                    group->progress.requeued_serial ?: group->entry.stored.serial,
                                .guaranteed = group->guaranteed,
                                .standing = group->progress.was_dated ? -1 : standing};
}

static struct placement_request make_request(const struct group *group, const struct bundle *only,
                                             struct arena *arena)
{
    struct placement_request request = {
        .strategy = group->spec->strategy,
        .selectors = &group->spec->selectors,
        .same = group->spec->same,
        .account = *group->spec->account ? group->spec->account : NULL,
        .wanted.items = ARENA_NEW(arena, struct wanted_bundle, group->bundles.count),
        .survivors.items = ARENA_NEW(arena, struct survivor, group->bundles.count),
    };
    for (uint32_t index = 0; index < group->bundles.count; index++) {
        const struct bundle *bundle = &group->bundles.items[index];
        const struct bundle_run *run = bundle_run(group, bundle);
        if (only ? bundle == only : bundle_is_wanted(bundle, group->want))
            request.wanted.items[request.wanted.count++] =
                (struct wanted_bundle){index, &run->resources, &run->selectors};
        else if (bundle->allocation)
            request.survivors.items[request.survivors.count++] = (struct survivor){
                &bundle->allocation->node->host, &run->resources, bundle->allocation->terms->picks};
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
