/*
 * An array is one record, and a job without ranks. Its members are ordinary jobs, which it makes in
 * the order of their indices, so that a few always wait for room. When one of those gets some, the
 * next is made within the same pass of the queue, so that work of a lower priority cannot slip in.
 *
 * An array ends after its last member. Members have no owner, and are stopped with their array.
 */
#include "coordinator/core/jobs/arrays.h"
#include "coordinator/core/jobs/jobs.h"

#define CROWDED_PAUSE_US SECOND_US

enum {
    MOST_QUEUED = 32,
};

static bool waits_for_room(const struct job *member)
{
    const struct group *group = member->group;
    if (!group || member->progress.held || job_has_active_launch(member))
        return false;
    return !member->spec->own_group ||
           (group->phase == ATTEMPT_NONE && group->state != GROUP_CREATED);
}

static void note_whether_queued(struct job *member)
{
    struct chain *queued = &job_array(job_parent(member))->queued;
    (waits_for_room(member) ? chain_append : chain_remove)(queued, &member->ties->queued);
}

static void adopt(struct job *job, struct job *member)
{
    struct job_ties *ties = job_ties(member);
    ties->parent = job;
    ties->before_turn = member->progress.held;
    job_array(job)->held += ties->before_turn;
    chain_append(&job_array(job)->members, &ties->of_array);
    note_whether_queued(member);
}

bool array_restore_member(struct coordinator *core, struct job *member)
{
    struct job *job = job_find(core, member_array_id(member->entry.id));
    if (!job || !job_array(job) || !entry_is_live(&job->entry) || member->spec->after ||
        member->progress.held !=
            ranges_hold(&job_array(job)->record.waiting, member_index(member->entry.id)))
        return false;
    adopt(job, member);
    return true;
}

bool arrays_check_room(const struct coordinator *core, uint32_t jobs, struct error *error)
{
    return (core->jobs.catalog.live.count + jobs <= MAX_LIVE_JOBS &&
            core->groups.catalog.live.count + jobs <= MAX_LIVE_GROUPS) ||
           fail(error, ERROR_REFUSED, "the cluster is at its limit of %d live jobs or groups",
                MAX_LIVE_JOBS);
}

/* If the cluster cannot take one member, as after a resize of their group, it can take none. */
static struct job *make_member(struct coordinator *core, struct job *job, uint32_t index, bool held)
{
    struct id id = member_id(job->entry.id, index);
    struct job_spec spec = *job->spec;
    struct group_spec own_group;
    spec.name = SCRATCH_TEXT(core, "%s.%u", entry_title(&job->entry).text, index);
    spec.after = NULL;
    spec.timeout_ms = (struct maybe_int){0};
    spec.array = &(struct array_spec){{(uint32_t[]){index, index}, 2}, .is_member = true};
    if (spec.own_group) {
        own_group = *spec.own_group;
        own_group.name = "";
        spec.own_group = &own_group;
        spec.group = member_group_id(id);
    }
    struct error error = {ERROR_REFUSED, "its id is taken"};
    struct job *member = job_find(core, id) ? NULL : job_make(core, id, spec, held, &error);
    if (member)
        adopt(job, member);
    else
        job_stop(core, job, STOP_FAILED, EXIT_LOST,
                 SCRATCH_TEXT(core, "job %s cannot be made: %s", spec.name, error.message));
    return member;
}

static void end_wait_for_turn(struct array *array, struct job *member)
{
    array->held -= member->ties->before_turn;
    member->ties->before_turn = false;
    ranges_remove(&array->record.waiting, member_index(member->entry.id));
}

static void try_again(struct coordinator *core, struct timer *timer)
{
    RECORD(core, JOB_WITH_TIES_CHANGED, .subject = &CONTAINER_OF(timer, struct job, wake)->entry);
}

/* False if there is no more to do for now. */
static bool queue_next(struct coordinator *core, struct job *job)
{
    struct array *array = job_array(job);
    uint32_t limit = job->spec->array->limit ?: UINT32_MAX;
    array->crowded = false;
    if (job->progress.held || job->shelved || job->progress.cause != STOP_NONE ||
        !array->record.waiting.count || array->queued.count >= MOST_QUEUED ||
        array->members.count - array->held >= limit)
        return false;
    uint32_t index = array->record.waiting.items[0];
    struct job *member = job_find(core, member_id(job->entry.id, index));
    array->crowded = !member && !arrays_check_room(core, 1, NULL);
    if (array->crowded)
        timer_set(&core->timers, &job->wake, core->now.steady_us + CROWDED_PAUSE_US, try_again);
    else if (!member || job_parent(member) != job)
        member = make_member(core, job, index, false);
    else if (entry_is_live(&member->entry))
        job_release(core, member);
    if (!member)
        return false;
    end_wait_for_turn(array, member);
    note_whether_queued(member);
    journal_change(core, &job->entry.stored);
    return true;
}

static void cancel_part(struct coordinator *core, struct job *job, const struct index_list *part,
                        const char *reason)
{
    struct array *array = job_array(job);
    EACH_IN_CHAIN (ties, array->members, struct job_ties, of_array) {
        if (!ranges_hold(part, member_index(ties->job->entry.id)))
            continue;
        end_wait_for_turn(array, ties->job);
        job_stop(core, ties->job, STOP_CANCELLED, EXIT_LOST, reason);
    }
    ranges_move(&array->record.waiting, part, &array->record.cancelled);
    journal_change(core, &job->entry.stored);
}

void array_cancel(struct coordinator *core, struct job *job, const struct index_list *part)
{
    if (!entry_is_live(&job->entry))
        return;
    cancel_part(core, job, part, "it was cancelled");
    RECORD(core, JOB_WITH_TIES_CHANGED, .subject = &job->entry);
}

void arrays_begin(struct coordinator *core)
{
    EACH_IN_CHAIN (ties, core->jobs.arrays, struct job_ties, among_arrays)
        RECORD(core, JOB_WITH_TIES_CHANGED, .subject = &ties->job->entry);
}

void arrays_write_off(struct coordinator *core)
{
    EACH_IN_CHAIN (ties, core->jobs.arrays, struct job_ties, among_arrays) {
        if (!ties->job->progress.last_attempt)
            continue;
        struct index_list waiting = ranges_copy(&ties->array->record.waiting);
        cancel_part(core, ties->job, &waiting, "its array starts no more jobs");
        free(waiting.items);
        RECORD(core, JOB_WITH_TIES_CHANGED, .subject = &ties->job->entry);
    }
}

static void finish(struct coordinator *core, struct job *job)
{
    const struct array_record *record = &job_array(job)->record;
    struct job_progress *progress = &job->progress;
    uint32_t total = ranges_count(&job->spec->array->ranges);
    uint32_t cancelled = ranges_count(&record->cancelled);
    enum job_state state = JOB_SUCCEEDED;
    if (progress->cause != STOP_NONE) {
        state = progress->cause == STOP_CANCELLED ? JOB_CANCELLED : JOB_FAILED;
    } else if (record->failed.count) {
        state = JOB_FAILED;
        progress->exit_code = record->first_exit_code;
        entry_set_note(&job->entry,
                       SCRATCH_TEXT(core, "%u of its %u jobs failed; %s",
                                    ranges_count(&record->failed), total, job->entry.note ?: ""));
    } else if (cancelled) {
        state = JOB_CANCELLED;
        progress->exit_code = (struct maybe_int){true, EXIT_LOST};
        entry_set_note(&job->entry, SCRATCH_TEXT(core, "%u of its %u jobs %s cancelled", cancelled,
                                                 total, cancelled == 1 ? "was" : "were"));
    } else {
        progress->exit_code = (struct maybe_int){true, 0};
    }
    chain_remove(&core->jobs.arrays, &job->ties->among_arrays);
    job_end(core, job, state);
}

static void advance(struct coordinator *core, struct job *job)
{
    struct array *array = job_array(job);
    if (!entry_is_live(&job->entry))
        return;
    while (queue_next(core, job))
        continue;
    if (job->progress.cause != STOP_NONE && !array->members_stopped) {
        array->members_stopped = true;
        cancel_part(core, job, &job->spec->array->ranges,
                    SCRATCH_TEXT(core, "its array was stopped: %.1000s", job->entry.note ?: ""));
    }
    if (!array->members.count && !array->record.waiting.count)
        finish(core, job);
}

struct job *array_make_early(struct coordinator *core, struct id id, struct error *error)
{
    struct job *job = array_of_unmade(core, id);
    if (!job || !ranges_hold(&job_array(job)->record.waiting, member_index(id)) ||
        !arrays_check_room(core, 1, error))
        return NULL;
    struct job *member = make_member(core, job, member_index(id), true);
    if (!member)
        advance(core, job);
    return member;
}

static void count_end(struct coordinator *core, struct job *job, struct job *member)
{
    struct array *array = job_array(job);
    struct array_record *record = &array->record;
    enum job_state state = member->progress.state;
    end_wait_for_turn(array, member);
    chain_remove(&array->members, &member->ties->of_array);
    member->ties->parent = NULL;
    if (state == JOB_SUCCEEDED)
        record->succeeded++;
    else
        ranges_add(state == JOB_FAILED ? &record->failed : &record->cancelled,
                   member_index(member->entry.id));
    if (state == JOB_FAILED && !record->first_exit_code.set && job->progress.cause == STOP_NONE) {
        record->first_exit_code = member->progress.exit_code;
        job_record_failure(job, member->history->failure);
        entry_set_note(&job->entry, SCRATCH_TEXT(core, "the first to fail was %s: %.1000s",
                                                 job_title(member).text, member->entry.note ?: ""));
    }
    journal_change(core, &job->entry.stored);
}

void arrays_follow_job(struct coordinator *core, struct job *job)
{
    struct job *parent = job_parent(job);
    if (parent) {
        note_whether_queued(job);
        if (job->progress.started_at && parent->progress.state == JOB_PENDING)
            job_array_started(core, parent);
        if (!entry_is_live(&job->entry))
            count_end(core, parent, job);
    }
    if (parent || job_array(job))
        advance(core, parent ?: job);
}

void arrays_follow_group(struct coordinator *core, const struct group *group)
{
    struct job *own = group_own_job(group);
    if (own && job_parent(own))
        arrays_follow_job(core, own);
}

void array_detach(struct coordinator *core, struct job *job)
{
    job = job_parent(job) ?: job;
    job_detach(core, job);
    if (job_array(job))
        EACH_IN_CHAIN (ties, job_array(job)->members, struct job_ties, of_array)
            job_detach(core, ties->job);
}
