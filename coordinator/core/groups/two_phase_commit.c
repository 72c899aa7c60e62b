/*
 * One attempt to reserve a group's wanted bundles, all or nothing.
 *
 * 1. The room is deducted, and the prepares go out while the placement is stored.
 * 2. When all are prepared the commits go out. Like everything but a prepare, they wait for the
 * store.
 * 3. Until then any trouble aborts the attempt. After that it is never aborted: a node that dies
 * only loses its bundles, and the group goes round again when the attempt has finished.
 *
 * An attempt for one bundle has no others to agree with. Its commit follows its prepare in one
 * message, after the store, and the agent refuses both or neither. A move is the exception, since
 * it is stored only once it is prepared.
 */
#include "coordinator/core/groups/two_phase_commit.h"
#include "common/random.h"
#include "coordinator/core/groups/allocations.h"
#include "coordinator/core/state/state.h"

enum {
    FIRST_RETRY_DELAY_MS = 100,
    LONGEST_RETRY_DELAY_MS = 1000,
};

void attempt_start(struct coordinator *core, struct group *group,
                   const struct placement_request *request, const struct spot *spots)
{
    assert(group->phase == ATTEMPT_NONE);
    group_touch(core, group);
    group->phase = ATTEMPT_PREPARING;
    group->unanswered = request->wanted.count;
    group->commit_sent = request->wanted.count == 1 && group->want != WANT_MOVE;
    group->attempt_us = core->now.steady_us;
    group->earmark.until_us = 0;
    group->progress.stats.scheduling_attempt++;
    group->progress.placed_serial = ++core->counters.serial;
    group->progress.long_lived &= request->survivors.count > 0;
    chain_remove(&core->groups.placed, &group->placed);
    chain_append(&core->groups.placed, &group->placed);
    core->shares.covered_known = false;
    /* The bundles that it already had have now passed the waiting groups too. */
    if (request->survivors.count)
        RECORD(core, GROUP_MAY_HAVE_PASSED, .subject = &group->entry);
    journal_change(core, &group->entry.stored);

    struct bundle_key key = {group->entry.id, core->cluster->epoch, ++core->groups.attempts, 0};
    for (uint32_t i = 0; i < request->wanted.count; i++) {
        key.index = request->wanted.items[i].index;
        struct prepare_command terms = {key, *request->wanted.items[i].resources, spots[i].picks};
        struct allocation *allocation =
            allocation_new(core, NODE_OF_HOST(spots[i].host), group, &terms);
        assert(allocation);
        group->bundles.items[key.index].next = allocation;
        allocation_send_prepare(core, allocation);
        if (group->commit_sent)
            allocation_send_commit(core, allocation);
    }
}

void attempt_prepared(struct coordinator *core, struct allocation *allocation)
{
    struct group *group = allocation->group;
    if (allocation->state != ALLOCATION_PREPARING)
        return;
    assert(group->phase == ATTEMPT_PREPARING);
    allocation->state = ALLOCATION_PREPARED;
    if (--group->unanswered > 0)
        return;

    group->phase = ATTEMPT_COMMITTING;
    EACH (bundle, group->bundles) {
        if (!bundle->next)
            continue;
        bundle->next->state = ALLOCATION_COMMITTING;
        if (!group->commit_sent)
            allocation_send_commit(core, bundle->next);
        group->unanswered++;
    }
    if (group->want == WANT_MOVE)
        journal_change(core, &group->entry.stored);
    group_touch(core, group);
}

static double elapsed_ms(const struct coordinator *core, int64_t since_us)
{
    return (double)MAX(core->now.steady_us - since_us, 0) / MILLISECOND_US;
}

static void finish(struct coordinator *core, struct group *group)
{
    assert(group->phase == ATTEMPT_COMMITTING && !group->unanswered);
    struct group_progress *progress = &group->progress;
    EACH (bundle, group->bundles) {
        if (!bundle->next)
            continue;
        if (bundle->allocation)
            allocation_release(core, bundle->allocation);
        if (progress->was_committed)
            VECTOR_PUSH(group->changed, bundle->next->terms->key.index);
        *bundle = (struct bundle){.allocation = bundle->next, .run = bundle->run};
    }
    if (!progress->was_committed) {
        progress->stats.end_to_end_creation_latency_ms = elapsed_ms(core, group->created_us);
        histogram_add(&core->metrics.group_creation, core->now.steady_us - group->created_us);
        histogram_add(&core->metrics.group_wait, group->attempt_us - group->created_us);
    }
    progress->stats.scheduling_latency_ms = elapsed_ms(core, group->attempt_us);
    progress->was_committed = true;
    progress->expired_earmarks = 0;
    group->phase = ATTEMPT_NONE;
    group->retry_delay_ms = 0;
    VECTOR_FREE(group->refusers);
    /* The stored placement already counts as committed; only the figures are new. */
    journal_postpone(core, &group->entry.stored);
    group_touch(core, group);
}

void attempt_committed(struct coordinator *core, struct allocation *allocation)
{
    struct group *group = allocation->group;
    if (allocation->state != ALLOCATION_COMMITTING)
        return;
    allocation->state = ALLOCATION_COMMITTED;
    if (allocation != group->bundles.items[allocation->terms->key.index].next)
        RECORD(core, GROUP_LEASING_CHANGED, .subject = &group->entry);
    else if (--group->unanswered == 0)
        finish(core, group);
}

void attempt_leave_out(struct coordinator *core, struct group *group, struct bundle *bundle)
{
    assert(group->phase == ATTEMPT_COMMITTING);
    bool answered = bundle->next->state == ALLOCATION_COMMITTED;
    allocation_release(core, bundle->next);
    bundle->next = NULL;
    bundle->added = false;
    journal_change(core, &group->entry.stored);
    if (!answered && --group->unanswered == 0)
        finish(core, group);
}

void attempt_cancel(struct coordinator *core, struct group *group)
{
    if (group->phase == ATTEMPT_NONE)
        return;
    EACH (bundle, group->bundles) {
        if (bundle->next)
            allocation_release(core, bundle->next);
        bundle->next = NULL;
    }
    group->phase = ATTEMPT_NONE;
    journal_change(core, &group->entry.stored);
    group_touch(core, group);
}

void attempt_end_back_off(struct coordinator *core, struct group *group)
{
    chain_remove(&core->groups.backing_off, &group->backing_off);
    timer_cancel(&core->timers, &group->retry);
    group->retry_delay_ms = 0;
}

static void back_off_passed(struct coordinator *core, struct timer *timer)
{
    struct group *group = CONTAINER_OF(timer, struct group, retry);
    chain_remove(&core->groups.backing_off, &group->backing_off);
    group_touch(core, group);
}

void attempt_abort(struct coordinator *core, struct group *group, const struct node *node,
                   const char *what)
{
    assert(group->phase == ATTEMPT_PREPARING);
    attempt_cancel(core, group);
    core->metrics.failed_attempts++;
    entry_set_note(&group->entry, SCRATCH_TEXT(core, "node %s %s", node->entry.name, what));
    if (group->refusers.count == KEPT_REFUSERS)
        memmove(group->refusers.items, group->refusers.items + 1,
                --group->refusers.count * sizeof(struct id));
    VECTOR_PUSH(group->refusers, node->entry.id);

    uint32_t delay_ms = group->retry_delay_ms * 3 / 2;
    delay_ms = MIN(MAX(delay_ms, (uint32_t)FIRST_RETRY_DELAY_MS), (uint32_t)LONGEST_RETRY_DELAY_MS);
    struct group_stats *stats = &group->progress.stats;
    stats->highest_retry_delay_ms = MAX(stats->highest_retry_delay_ms, delay_ms);
    group->retry_delay_ms = delay_ms;
    int64_t delay_us = delay_ms * MILLISECOND_US;
    chain_append(&core->groups.backing_off, &group->backing_off);
    timer_set(&core->timers, &group->retry,
              core->now.steady_us + random_between(&core->random, delay_us * 9 / 10, delay_us),
              back_off_passed);
}
