/* Arrays and dependencies: asking for them, and the rules that they add. */
#include "coordinator/core/report/explain.h"
#include "coordinator/core/state/state.h"
#include "tests/sim/sim.h"

enum {
    MOST_MEMBERS = 4,
};

struct members {
    struct item *items;
    uint32_t count;
};

static struct members members_of(struct item *array)
{
    return (struct members){array + 1, array->members};
}

static struct item *choose_target(const struct item *item, struct by_id_list *list,
                                  struct arena *arena)
{
    struct item *target = chance(60) ? pick_item(true) : NULL;
    if (!target || target == item || target->is_lease)
        return NULL;
    *list = (struct by_id_list){ARENA_NEW(arena, struct by_id, 1), 1};
    list->items[0].id = target->id;
    return target;
}

static void make_array(struct item *item, struct job_spec *spec, struct arena *arena)
{
    item->id = array_id_from(item->id);
    struct item member = *item;
    member.array = item;
    member.made_owned = false;
    item->services = 0;
    item->members = (uint32_t)between(1, MOST_MEMBERS);
    item->limit = (uint32_t)between(0, 2);
    spec->array = ARENA_NEW(arena, struct array_spec, 1);
    *spec->array = (struct array_spec){{ARENA_NEW(arena, uint32_t, 2), 2}, .limit = item->limit};
    spec->array->ranges.items[1] = item->members - 1;
    for (uint32_t index = 0; index < item->members; index++) {
        member.id = member_id(item->id, index);
        world.items.items[world.items.count++] = member;
    }
    for (uint32_t index = 0; spec->own_group && index < item->members; index++) {
        struct item group = *item_find(spec->group);
        group.id = member_group_id(member_id(item->id, index));
        world.items.items[world.items.count++] = group;
    }
}

void ties_choose(struct item *item, struct job_spec *spec, struct arena *arena)
{
    if (item->is_lease)
        return;
    struct dependencies *after = ARENA_NEW(arena, struct dependencies, 1);
    if (chance(25)) {
        item->after = choose_target(item, &after->succeeded, arena);
        item->after_any = choose_target(item, &after->ended, arena);
        spec->after = item->after || item->after_any ? after : NULL;
    }
    if (chance(15) && world.items.count + 2 * MOST_MEMBERS <= MOST_ITEMS)
        make_array(item, spec, arena);
}

void ties_cancel_part(struct client *client, struct item *array)
{
    uint32_t range[2];
    range[0] = (uint32_t)between(0, array->members - 1);
    range[1] = (uint32_t)between(range[0], array->members - 1);
    for (uint32_t index = range[0]; index <= range[1]; index++)
        members_of(array).items[index].end_requests++;
    client_call(
        client, array,
        &(struct operation){OPERATION_ARRAY_CANCEL, .array_cancel = {array->id, {range, 2}}});
}

void ties_check_start(const struct item *job)
{
    coverage.dependents_started += job->after || job->after_any;
    coverage.members_started += job->array != NULL;
    if (job->lost)
        return;
    require(!job->after || job->after->lost || job->after->forgotten ||
                job->after->progress.state == JOB_SUCCEEDED,
            "%s starts before the success that it waits for is on disk", NAME(job->id));
    require(!job->after_any || job->after_any->lost || job->after_any->ended,
            "%s starts before the end that it waits for is on disk", NAME(job->id));
    if (!job->array || !job->array->limit)
        return;
    uint32_t running = 0;
    EACH (member, members_of(job->array))
        running += !member->ended && member->progress.state == JOB_RUNNING;
    require(running <= job->array->limit, "array %s is past its limit", NAME(job->array->id));
}

void ties_check_stored(struct item *item, const struct job_record *record)
{
    require(!record->progress.held || !record->round, "%s is held, and has leases", NAME(item->id));
    const struct array_record *array = record->array;
    if (!array)
        return;
    EACH (member, members_of(item)) {
        if (member->key || member->ended ||
            !ranges_hold(&array->cancelled, member_index(member->id)))
            continue;
        coverage.members_skipped++;
        member->ended = true;
        member->progress =
            (struct job_progress){.state = JOB_CANCELLED, .exit_code = {true, EXIT_LOST}};
    }
    uint32_t ended =
        array->succeeded + ranges_count(&array->failed) + ranges_count(&array->cancelled);
    require(item->ended == (ended == item->members), "array %s miscounts its jobs", NAME(item->id));
    require((record->progress.state == JOB_SUCCEEDED) <= (array->succeeded == item->members),
            "array %s succeeded, and not all its jobs did", NAME(item->id));
}

/* Those that were never made are known only through it. */
void ties_deleted(struct item *item)
{
    EACH (member, members_of(item))
        if (!member->key)
            member->ended = member->forgotten = true;
}

static bool any_is_live(const struct by_id_list *ids)
{
    EACH (each, *ids) {
        const struct job *job = job_find(world.head.core, each->id);
        if (job && entry_is_live(&job->entry))
            return true;
    }
    return false;
}

void ties_check_at_rest(const struct job *job)
{
    const struct item *item = item_find(job->entry.id);
    const struct array *array = job_array(job_parent(job) ?: job);
    if (job_parent(job) && job_parent(job)->progress.held)
        return;
    if (!job->progress.held || job_parent(job)) {
        uint32_t active = array->members.count - array->held;
        require(array->record.waiting.count ? active == (item->array ?: item)->limit : active > 0,
                "rule 9: array %s has stalled", NAME(item->id));
        return;
    }
    require(any_is_live(&job->spec->after->succeeded) || any_is_live(&job->spec->after->ended),
            "rule 9: %s is held for nothing", NAME(item->id));
    require(*view_job_reason(world.head.core, job), "rule 9: a held job does not say why");
}
