/* Adding bundles to a group and dropping them. Indices never shift and are never used again. */
#include "coordinator/core/groups/resize.h"
#include "coordinator/core/groups/allocations.h"
#include "coordinator/core/groups/groups.h"
#include "coordinator/core/groups/two_phase_commit.h"
#include "coordinator/core/state/state.h"
#include "protocol/checks.h"

static bool check_drops(const struct group *group, const struct index_list *drops,
                        struct arena *arena, struct error *error)
{
    bool *dropping = ARENA_NEW(arena, bool, group->bundles.count);
    EACH (index, *drops) {
        if (*index >= group->bundles.count)
            return fail(error, ERROR_REFUSED, "group %s has no bundle %u: its last is %u",
                        entry_title(&group->entry).text, *index, group->bundles.count - 1);
        dropping[*index] = true;
    }
    EACH (bundle, group->bundles)
        if (!bundle->dropped && !bundle->added && !dropping[bundle - group->bundles.items])
            return true;
    return fail(error, ERROR_INVALID,
                "that would leave group %s without bundles: add others first, or remove it",
                entry_title(&group->entry).text);
}

static struct group_spec grown_spec(const struct group *group, const struct bundle_run_list *added,
                                    struct arena *arena)
{
    struct group_spec spec = *group->spec;
    spec.bundles = (struct bundle_run_list){
        ARENA_NEW(arena, struct bundle_run, spec.bundles.count + added->count), 0};
    EACH (run, group->spec->bundles)
        spec.bundles.items[spec.bundles.count++] = *run;
    EACH (run, *added)
        spec.bundles.items[spec.bundles.count++] = *run;
    return spec;
}

static bool check(struct coordinator *core, const struct group *group,
                  const struct resize_group *resize, const struct group_spec *spec,
                  struct error *error)
{
    if (!entry_is_live(&group->entry))
        return fail(error, ERROR_GONE, "group %s was removed", entry_title(&group->entry).text);
    if (id_is_set(group->progress.job))
        return fail(error, ERROR_REFUSED, "group %s was made for job %s, whose ranks are fixed",
                    entry_title(&group->entry).text, id_short_text(group->progress.job).text);
    if (!resize->add.count && !resize->drop.count)
        return fail(error, ERROR_INVALID, "a resize needs bundles to add or to drop");
    if (!bundle_runs_check(&spec->bundles, error))
        return false;
    if (resize->add.count && schema_clone_size(&group_spec_schema, spec) > MAX_MESSAGE_BYTES)
        return fail(error, ERROR_INVALID,
                    "the group's bundles and their selectors would be past the limit of %d MiB",
                    MAX_MESSAGE_BYTES >> 20);
    EACH (run, resize->add)
        if (!nodes_check_instances(core, &run->resources, error))
            return false;
    return check_drops(group, &resize->drop, &core->work->scratch, error);
}

static void drop(struct coordinator *core, struct group *group, uint32_t index)
{
    struct bundle *bundle = &group->bundles.items[index];
    if (bundle->next && group->phase == ATTEMPT_PREPARING)
        attempt_cancel(core, group);
    else if (bundle->next)
        attempt_leave_out(core, group, bundle);

    struct allocation *allocation = bundle->allocation;
    *bundle = (struct bundle){.run = bundle->run, .dropped = true};
    if (allocation)
        allocation_take_away(core, allocation, STOP_CANCELLED,
                             SCRATCH_TEXT(core, "bundle %u was dropped", index));
}

bool group_resize(struct coordinator *core, struct group *group, const struct resize_group *resize,
                  struct error *error)
{
    struct group_spec spec = grown_spec(group, &resize->add, &core->work->scratch);
    if (!check(core, group, resize, &spec, error))
        return false;

    group_touch(core, group);
    struct group_progress *progress = &group->progress;
    progress->last_resize = resize->change;
    progress->resized_revision = journal_next_revision(core);
    progress->first_added = group->bundles.count;
    if (group->want == WANT_NOTHING)
        progress->queued_serial = ++core->counters.serial;
    group_set_spec(core, group, &spec);
    /* A group that holds nothing yet is placed whole, with its new bundles. */
    if (!progress->was_committed && group->phase == ATTEMPT_NONE)
        EACH (bundle, group->bundles)
            bundle->added = false;
    EACH (index, resize->drop)
        drop(core, group, *index);
    RECORD(core, GROUP_RESIZED, .subject = &group->entry);
    journal_change(core, &group->entry.stored);
    return true;
}
