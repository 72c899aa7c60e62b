/* An array's counts and indices, its members that were never made, and why a job is held. */
#include "coordinator/core/report/ties.h"
#include "coordinator/core/report/explain.h"
#include "coordinator/core/report/views.h"

#include <stdio.h>

enum {
    BYTES_FOR_AN_INDEX = 11,
    NAMED_DEPENDENCIES = 3,
};

static const char *ranges_text(const struct coordinator *core, const struct index_list *ranges)
{
    char *text = arena_allocate(&core->work->scratch, ranges->count + 1, BYTES_FOR_AN_INDEX);
    char *end = text;
    EACH_RANGE (range, *ranges) {
        end += sprintf(end, "%s%u", end > text ? "," : "", range[0]);
        if (range[1] > range[0])
            end += sprintf(end, "-%u", range[1]);
    }
    core->work->steps += ranges->count;
    return text;
}

static struct array_view *view_array(const struct coordinator *core, const struct job *job)
{
    const struct array *array = job_array(job);
    const struct array_spec *spec = job->spec->array;
    struct index_list running = {0};
    EACH_IN_CHAIN (ties, array->members, struct job_ties, of_array)
        if (ties->job->progress.state == JOB_RUNNING)
            ranges_add(&running, member_index(ties->job->entry.id));
    core->work->steps += array->members.count;
    struct array_view *view = ARENA_NEW(&core->work->scratch, struct array_view, 1);
    *view = (struct array_view){
        .indices = ranges_text(core, &spec->ranges),
        .limit = {spec->limit > 0, spec->limit},
        .ranks = job->spec->ranks,
        .total = ranges_count(&spec->ranges),
        .pending = array_unmade(array) + array->members.count - ranges_count(&running),
        .running = ranges_count(&running),
        .succeeded = array->record.succeeded,
        .failed = ranges_count(&array->record.failed),
        .cancelled = ranges_count(&array->record.cancelled),
        .running_indices = ranges_text(core, &running),
        .failed_indices = ranges_text(core, &array->record.failed),
        .cancelled_indices = ranges_text(core, &array->record.cancelled),
    };
    free(running.items);
    return view;
}

const char *view_array_remark(const struct coordinator *core, const struct job *job)
{
    return SCRATCH_TEXT(core, "%s",
                        array_remark(view_array(core, job), view_job_reason(core, job)).text);
}

static struct text_list ids_text(const struct coordinator *core, const struct by_id_list *ids)
{
    struct text_list texts = {ARENA_NEW(&core->work->scratch, const char *, ids->count), 0};
    EACH (each, *ids)
        texts.items[texts.count++] = SCRATCH_TEXT(core, "%s", id_text(each->id).text);
    return texts;
}

static void view_membership(struct job_view *view)
{
    view->array_id = member_array_id(view->id);
    view->array_index = (struct maybe_int){true, member_index(view->id)};
}

void view_ties(const struct coordinator *core, const struct job *job, struct job_view *view)
{
    if (job->spec->after) {
        view->after = ids_text(core, &job->spec->after->succeeded);
        view->after_any = ids_text(core, &job->spec->after->ended);
    }
    if (spec_is_member(job->spec))
        view_membership(view);
    if (job_array(job)) {
        view->array = view_array(core, job);
        view->group = job_group_id(job);
        view->ranks.count = 0;
    }
}

static void explain_turn(const struct job *job, struct sentence *why)
{
    sentence_add(why, "it waits for its turn in array %s", entry_title(&job->entry).text);
    if (job->spec->array->limit)
        sentence_add(why, ", which runs at most %u at once", job->spec->array->limit);
}

struct job_view view_unmade(const struct coordinator *core, const struct job *job, struct id id)
{
    struct job_view view = view_job(core, job);
    bool waits = ranges_hold(&job_array(job)->record.waiting, member_index(id));
    struct sentence why = {0};
    if (waits)
        explain_turn(job, &why);
    view.id = id;
    view.name = SCRATCH_TEXT(core, "%s.%u", entry_title(&job->entry).text, member_index(id));
    view.state = waits ? JOB_PENDING : JOB_CANCELLED;
    view.exit_code = (struct maybe_int){!waits, waits ? 0 : EXIT_LOST};
    view.reason = waits ? SCRATCH_TEXT(core, "%s", why.text) : "it was cancelled before its turn";
    view.started_at = view.estimated_start = 0;
    view.ended_at = waits ? 0 : view.ended_at ?: view.created_at;
    view.after.count = view.after_any.count = 0;
    view.array = NULL;
    view.failure = NULL;
    view.ranks.count = job->spec->ranks;
    EACH (rank, view.ranks)
        rank->state = waits ? RANK_PENDING : RANK_STOPPED;
    view_membership(&view);
    return view;
}

static void explain_dependencies(const struct job *job, struct sentence *why)
{
    uint32_t named = 0;
    EACH (dependency, job->ties->dependencies) {
        const struct job *target = dependency->target;
        if (!target || named == NAMED_DEPENDENCIES)
            continue;
        sentence_add(why, "%s %s %s (%s) to %s", named++ ? ", for" : "it waits for",
                     job_array(target) ? "array" : "job", job_title(target).text,
                     job_state_names.items[target->progress.state],
                     dependency->needs_success ? "succeed" : "end");
    }
    if (job->ties->unmet > named)
        sentence_add(why, ", and for %u more", job->ties->unmet - named);
}

const char *view_shelved_reason(const struct coordinator *core, const struct entry *entry)
{
    return SCRATCH_TEXT(core, "user %s is revoked, so it waits until they are added again",
                        entry_user(entry));
}

void explain_ties(const struct coordinator *core, const struct job *job, struct sentence *why)
{
    const struct array *array = job_array(job);
    if (job->shelved && job->progress.cause == STOP_NONE) {
        sentence_add(why, "%s", view_shelved_reason(core, &job->entry));
    } else if (!array && job_parent(job)) {
        explain_turn(job_parent(job), why);
    } else if (job->progress.cause != STOP_NONE) {
        sentence_add(why, "%s; its jobs are being stopped", job->entry.note ?: "");
    } else if (!array || job->progress.held) {
        explain_dependencies(job, why);
    } else if (array->crowded) {
        sentence_add(why,
                     "its next job waits: the cluster is at its limit of %d live jobs or groups",
                     MAX_LIVE_JOBS);
    } else if (array->queued.count && array->queued.count + array->held == array->members.count) {
        const struct job *first = CHAIN_ITEM(array->queued.first, struct job_ties, queued)->job;
        sentence_add(why, "its next job, %s, waits: %s", job_title(first).text,
                     view_job_reason(core, first));
    }
}

const uint32_t *view_job_counts(const struct coordinator *core)
{
    uint32_t *counts = ARENA_NEW(&core->work->scratch, uint32_t, COUNT_OF(core->jobs.counts));
    memcpy(counts, core->jobs.counts, sizeof(core->jobs.counts));
    EACH_IN_CHAIN (ties, core->jobs.arrays, struct job_ties, among_arrays) {
        counts[ties->job->progress.state]--;
        counts[JOB_PENDING] += array_unmade(ties->array);
    }
    return counts;
}
