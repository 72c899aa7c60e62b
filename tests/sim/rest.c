/* What must come true once the faults have ended. */
#include "coordinator/core/jobs/leases.h"
#include "coordinator/core/report/explain.h"
#include "coordinator/core/schedule/claims.h"
#include "coordinator/core/schedule/job_earmarks.h"
#include "coordinator/core/schedule/job_queue.h"
#include "coordinator/core/schedule/queue.h"
#include "coordinator/core/state/state.h"
#include "tests/sim/sim.h"

static const char *unsettled_machine(const struct machine *machine)
{
    const struct node *node =
        machine->agent ? node_find(world.head.core, machine->last_node) : NULL;
    if (!node || !node_is_reachable(node) || !agent_status(machine->agent)->alive)
        return "a machine has not joined";
    EACH_IN_CHAIN (allocation, node->allocations, struct allocation, of_node)
        if (allocation->state != ALLOCATION_COMMITTED)
            return "rule 6: a bundle is neither committed nor gone";
    return usage_unsettled(machine) ?: health_unsettled(machine, node);
}

static const char *unsettled_job(struct coordinator *core, const struct job *job)
{
    require(job->shelved == user_is_revoked(user_of(core, &job->entry)),
            "%s has not followed its user's revocation or return", NAME(job->entry.id));
    if (job->shelved && !job_wants_room(job)) {
        require(!job->spec->own_group || !job->group || !group_has_room(job->group),
                "%s waits for its user, and holds room", NAME(job->entry.id));
        require(*view_job_reason(core, job), "rule 9: a shelved job does not say why");
        return NULL;
    }
    if (!job_wants_room(job)) {
        ties_check_at_rest(job);
        return NULL;
    }
    if (job_has_active_launch(job))
        return job->progress.state == JOB_RUNNING && job->progress.cause == STOP_NONE
                   ? (job->spec->requeue ? NULL : limits_unsettled(job))
                   : "a job has neither started nor stopped";
    if (job_held_until_us(core, job, NULL) > core->now.steady_us)
        return "a job is held back";
    require(job_behind(core, job) || !leases_have_room(job, NULL),
            "rule 9: job %s has room and still waits", id_short_text(job->entry.id).text);
    require(*view_job_reason(core, job), "rule 9: a waiting job does not say why");
    return NULL;
}

static const char *unsettled_item(struct coordinator *core, const struct item *item)
{
    struct entry *entry = item_entry(item);
    require(entry || !item->key || item->filed || item->forgotten || item->lost,
            "rule 4: %s is on disk and not in the books", id_short_text(item->id).text);
    if (!entry || !entry_is_live(entry))
        return NULL;
    require(!item->refused, "%s was refused, and is in the books", NAME(item->id));
    const struct item *owned = item->array ?: item;
    bool runs_on = item->is_job && (owned->detached || owned->progress.unattended);
    if (item->abandoned && !runs_on)
        return "something has outlived its owner";
    if (item->is_job)
        return unsettled_job(core, AS_JOB(entry));

    const struct group *group = AS_GROUP(entry);
    if (group_is_leaving(group))
        return "rule 9: a group has neither left a node nor stayed";
    if (group->want == WANT_NOTHING)
        return NULL;
    if (!group->line)
        return "rule 9: a group's attempts do not succeed";
    require(strpbrk(view_group_reason(core, group), "0123456789"),
            "rule 9: a waiting group gives no numbers: %s", view_group_reason(core, group));
    return shares_unsettled(core, group);
}

const char *unsettled(void)
{
    struct coordinator *core = world.head.core;
    if (!core || world.head.batch || world.head.search || journal_is_failing(core) ||
        world.head.place.turn_us <= world.now_us + 1000)
        return "the coordinator is not at rest";
    const char *what = core->nodes.catalog.live.count == world.machines.count
                           ? NULL
                           : "a node is neither back nor dead";
    EACH (machine, world.machines)
        what = what ? what : unsettled_machine(machine);
    EACH (client, world.clients)
        what = what || ((client->alive || id_is_set(client->revoked_key)) && !client->pending.count)
                   ? what
                   : "a call has no result";
    EACH (item, world.items)
        what = what ? what : unsettled_item(core, item);
    return what;
}

const char *not_empty(void)
{
    const char *what = unsettled();
    if (what)
        return what;
    const struct coordinator *core = world.head.core;
    if (core->groups.catalog.live.count || core->jobs.catalog.live.count ||
        core->jobs.bare_leases.live.count)
        return "a group or job has not ended";
    if (core->allocations.by_key || core->queue->length || core->claims->all.count ||
        core->groups.placed.count || core->environments.by_text)
        return "rule 6: the coordinator's books are not empty";
    if (world.plan.watchers && !world.plan.standbys &&
        world.head.event_heard != core->counters.event)
        return "a watcher has not heard of every event";
    uint32_t filed =
        history_count(core, &core->jobs.catalog) + history_count(core, &core->groups.catalog);
    require(core->journal.urgent || filed == HASH_COUNT(world.head.disk.history),
            "the history is miscounted");
    EACH (machine, world.machines) {
        struct arena arena = {0};
        struct agent_books books = agent_books(machine->agent, &arena);
        if (books.bundles.count || books.leases.count || machine->processes.count || machine->ports)
            what = "rule 6: an agent's books are not empty";
        arena_clear(&arena);
    }
    return what;
}
