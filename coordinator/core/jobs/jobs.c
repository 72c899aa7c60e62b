/*
 * A job is stopped for a cause. When its launch is over, the strongest cause decides whether it
 * ends or is launched again.
 */
#include "coordinator/core/jobs/jobs.h"
#include "coordinator/core/cluster/liveness.h"
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/cluster/track_records.h"
#include "coordinator/core/groups/groups.h"
#include "coordinator/core/jobs/evidence.h"
#include "coordinator/core/jobs/launches.h"
#include "coordinator/core/jobs/leases.h"
#include "coordinator/core/jobs/limits.h"
#include "coordinator/core/jobs/reruns.h"
#include "coordinator/core/jobs/restarts.h"
#include "coordinator/core/state/state.h"
#include "protocol/checks.h"

enum {
    KEPT_ATTEMPTS = 100,
};

static bool is_bare_lease(const struct job_spec *spec)
{
    return spec->launch.command.count == 0;
}

static struct catalog *catalog_of(struct coordinator *core, const struct job_spec *spec)
{
    return is_bare_lease(spec) ? &core->jobs.bare_leases : &core->jobs.catalog;
}

/* That of every job which has yet to start. It is never changed. */
static struct job_history no_history;

static void free_history(struct job_history *history)
{
    if (history != &no_history)
        free(history);
}

static void destroy(struct coordinator *core, struct entry *entry)
{
    struct job *job = AS_JOB(entry);
    core->jobs.counts[job->progress.state] -= !is_bare_lease(job->spec);
    job_lines_leave(core, job);
    job_ties_free(job);
    launch_free(job->launch);
    free_history(job->history);
    free(job->spec);
    shared_release(&core->shared, job->common);
    free(job);
}

void jobs_init(struct jobs *jobs)
{
    jobs->catalog = (struct catalog){.noun = "job", .kind = RECORD_JOB, .destroy = destroy};
    jobs->bare_leases = jobs->catalog;
    jobs->bare_leases.noun = "lease";
}

static void set_state(struct coordinator *core, struct job *job, enum job_state state)
{
    enum job_state previous = job->progress.state;
    assert(previous <= JOB_RUNNING && (state != JOB_RUNNING || previous == JOB_PENDING));
    job->progress.state = state;
    journal_change(core, &job->entry.stored);
    if (!is_bare_lease(job->spec)) {
        core->jobs.counts[previous]--;
        core->jobs.counts[state]++;
        event_add(core, &job->entry,
                  (struct event){.kind = EVENT_JOB,
                                 .state = job_state_names.items[state],
                                 .group = job_group_id(job),
                                 .reason = job->entry.note});
    }
    if (job->ties)
        RECORD(core, JOB_WITH_TIES_CHANGED, .subject = &job->entry);
    RECORD(core, STATE_CHANGED, .subject = &job->entry);
}

static void set_history(struct job *job, const struct job_history *history)
{
    struct job_history *previous = job->history;
    job->history = history->attempts.count || history->failure
                       ? schema_must_clone(&job_history_schema, history)
                       : &no_history;
    free_history(previous);
}

/* The parts in which the jobs of a sweep seldom differ. */
static void copy_common_parts(struct job_spec *to, const struct job_spec *from)
{
    to->user = from->user;
    to->launch.account = from->launch.account;
    to->own_group = from->own_group;
    to->resources = from->resources;
    to->launch.directory = from->launch.directory;
    to->launch.limits = from->launch.limits;
}

static void set_spec(struct coordinator *core, struct job *job, const struct job_spec *spec)
{
    struct job_spec *previous = job->spec;
    const struct job_spec *previous_common = job->common;
    struct job_spec common = {0};
    struct job_spec own = *spec;
    own.launch.environment.count = 0;
    copy_common_parts(&own, &common);
    copy_common_parts(&common, spec);
    job->common = shared_take(&core->shared, &job_spec_schema, &common);
    job->spec = schema_must_clone(&job_spec_schema, &own);
    copy_common_parts(job->spec, job->common);
    if (job->environment)
        job->spec->launch.environment = job->environment->variables;
    free(previous);
    shared_release(&core->shared, previous_common);
}

static struct job *job_new(struct coordinator *core, const struct job_spec *spec,
                           struct environment *environment, const struct job_progress *progress,
                           const struct job_history *history)
{
    struct job *job = NEW(struct job);
    job->environment = environment;
    set_spec(core, job, spec);
    set_history(job, history);
    job->progress = *progress;
    job->program = program_of(spec);
    core->jobs.counts[progress->state] += !is_bare_lease(spec);
    if (progress->state == JOB_PENDING || progress->state == JOB_RUNNING)
        liveness_note_fence(core, spec->launch.fence_after_ms);
    return job;
}

static void join_group(struct coordinator *core, struct job *job, struct group *group)
{
    job->group = group;
    chain_append(&group->jobs, &job->of_group);
    job_lines_place(core, job);
    RECORD(core, GROUP_LEASING_CHANGED, .subject = &group->entry);
}

/* A job without a group stands by itself, for the group and the nodes may leave memory first. */
static void name_devices(struct coordinator *core, struct job *job)
{
    struct job_launch *launch = job->launch;
    if (!launch)
        return;
    EACH (rank, launch->record->ranks)
        rank->devices = rank_devices(core, job, rank);
    launch->named = schema_must_clone(&launch_record_schema, launch->record);
    for (uint32_t i = 0; i < launch->record->ranks.count; i++)
        launch->record->ranks.items[i].devices = launch->named->ranks.items[i].devices;
}

static void part_from_group(struct coordinator *core, struct job *job)
{
    name_devices(core, job);
    job_lines_leave(core, job);
    struct group *group = job->group;
    job->group = NULL;
    chain_remove(&group->jobs, &job->of_group);
    if (!group->jobs.count || job->earmark.until_us)
        RECORD(core, GROUP_LEASING_CHANGED, .subject = &group->entry);
}

/* A group that was made for the job goes with it. */
static void leave_group(struct coordinator *core, struct job *job)
{
    struct group *group = job->group;
    if (!group)
        return;
    part_from_group(core, job);
    if (id_equal(group->progress.job, job->entry.id))
        jobs_remove_group(core, group, "its job ended");
}

/* A member goes by its array's name and its index, and leaves that name free for others. */
static const char *listed_name(const struct job_spec *spec)
{
    return spec_is_member(spec) ? "" : spec->name;
}

/* Whether the group that the job will run in is there, or can be made, and could hold it. */
static bool check_group(struct coordinator *core, struct job_spec *spec, struct error *error)
{
    if (spec->own_group) {
        if (catalog_find(&core->groups.catalog, spec->group))
            return fail(error, ERROR_INVALID, "the id of the job's own group is taken");
        spec->own_group->detached = spec->detached;
        return group_check_new(core, spec->own_group, error) && leases_check_own_group(spec, error);
    }
    struct group *group = AS_GROUP(catalog_get(&core->groups.catalog, spec->group, error));
    if (group && !entry_is_live(&group->entry))
        return fail(error, ERROR_GONE, "group %s was removed", entry_title(&group->entry).text);
    return group && leases_check_possible(spec, group, error);
}

struct job *job_make(struct coordinator *core, struct id id, struct job_spec spec, bool held,
                     struct error *error)
{
    struct catalog *catalog = catalog_of(core, &spec);
    if (!nodes_check_instances(core, &spec.resources, error) ||
        !catalog_admits(catalog, listed_name(&spec), MAX_LIVE_JOBS, error) ||
        !check_group(core, &spec, error))
        return NULL;
    struct group *group = AS_GROUP(catalog_find(&core->groups.catalog, spec.group));
    if (spec.own_group && !spec_is_array(&spec)) {
        group = group_create(core, spec.group, spec.own_group);
        group->progress.job = id;
    }

    struct job_progress progress = {.created_at = core->now.wall_ms, .held = held};
    struct job *job = job_new(core, &spec, environment_take(core, &spec.launch.environment),
                              &progress, &(struct job_history){0});
    catalog_add(core, catalog, &job->entry, id, listed_name(&spec));
    job->shelved = user_is_revoked(user_of(core, &job->entry));
    if (spec_is_array(&spec))
        array_attach(core, job, &(struct array_record){.waiting = spec.array->ranges});
    if (group)
        join_group(core, job, group);
    job_set_limit(core, job);
    set_state(core, job, JOB_PENDING);
    return job;
}

void job_release(struct coordinator *core, struct job *job)
{
    assert(job->progress.held && job->progress.state == JOB_PENDING);
    job->progress.held = false;
    journal_change(core, &job->entry.stored);
    struct group *group = job->group;
    if (job_array(job)) {
        RECORD(core, JOB_WITH_TIES_CHANGED, .subject = &job->entry);
    } else if (job->spec->own_group) {
        /* Those that were placed while it was held have not passed it. */
        group->progress.queued_serial = ++core->counters.serial;
        group->created_us = core->now.steady_us;
        journal_change(core, &group->entry.stored);
        group_touch(core, group);
    } else {
        job_lines_place(core, job);
        RECORD(core, GROUP_LEASING_CHANGED, .subject = &group->entry);
    }
}

struct job *job_restore(struct coordinator *core, int64_t serial, const struct job_record *record)
{
    struct environment *environment = environment_find(core, record->environment);
    if (environment)
        environment->users++;
    struct job *job =
        job_new(core, &record->spec, environment, &record->progress, &record->history);
    catalog_restore(core, catalog_of(core, job->spec), &job->entry, serial, &record->entry,
                    listed_name(job->spec));
    if (record->array)
        array_attach(core, job, record->array);
    if (record->round)
        launch_restore(core, job, record->round);
    if (!entry_is_live(&job->entry))
        return job;
    struct entry *group = catalog_find(&core->groups.catalog, job->spec->group);
    if (group && entry_is_live(group) && id_is_set(job_group_id(job)))
        join_group(core, job, AS_GROUP(group));
    job_set_limit(core, job);
    return job;
}

void job_migrate(struct coordinator *core, struct job *job, const struct text_list *variables)
{
    if (entry_is_live(&job->entry)) {
        job->environment = environment_take(core, variables);
        set_spec(core, job, job->spec);
    }
    if (!job->group)
        name_devices(core, job);
    journal_delete(
        core, &(struct stored){.kind = RECORD_FORMAT_1_JOB, .serial = job->entry.stored.serial});
    journal_change(core, &job->entry.stored);
}

void job_change_spec(struct coordinator *core, struct job *job, const struct job_spec *spec)
{
    set_spec(core, job, spec);
    journal_change(core, &job->entry.stored);
}

void job_detach(struct coordinator *core, struct job *job)
{
    if (!entry_is_live(&job->entry))
        return;
    job->spec->detached = true;
    owner_release(&job->entry);
    journal_change(core, &job->entry.stored);
    if (job->group && job->spec->own_group) {
        job->group->detached = true;
        journal_change(core, &job->group->entry.stored);
    }
}

void job_set_unattended(struct coordinator *core, struct job *job, bool unattended)
{
    if (job->progress.unattended == unattended)
        return;
    job->progress.unattended = unattended;
    journal_change(core, &job->entry.stored);
    log_info("job %s is %s", entry_title(&job->entry).text,
             unattended ? "detached while its caller is silent" : "attached again");
}

void job_end(struct coordinator *core, struct job *job, enum job_state state)
{
    timer_cancel(&core->timers, &job->wake);
    timer_cancel(&core->timers, &job->limit);
    job->progress.ended_at = core->now.wall_ms;
    catalog_end(core, catalog_of(core, job->spec), &job->entry);
    leave_group(core, job);

    /* An environment may hold secrets, and is not kept longer than it is needed. */
    struct job_spec spec = *job->spec;
    rerun_withhold_values(&spec, &core->work->scratch);
    environment_release(core, job->environment);
    job->environment = NULL;
    set_spec(core, job, &spec);
    set_state(core, job, state);
}

static void end_as_stopped(struct coordinator *core, struct job *job)
{
    job_end(core, job, job->progress.cause == STOP_CANCELLED ? JOB_CANCELLED : JOB_FAILED);
}

void job_stop(struct coordinator *core, struct job *job, enum stop_cause cause, int exit_code,
              const char *reason)
{
    struct job_progress *progress = &job->progress;
    if (cause == STOP_FAILURE && progress->state != JOB_RUNNING)
        cause = STOP_DISPLACED;
    if (!entry_is_live(&job->entry) || cause <= progress->cause)
        return;
    bool was_stopping = progress->cause != STOP_NONE;
    progress->cause = cause;
    progress->exit_code = (struct maybe_int){true, exit_code};
    entry_set_note(&job->entry, reason);
    if (cause == STOP_CANCELLED)
        entry_note_ender(core, &job->entry);
    journal_change(core, &job->entry.stored);
    job_set_limit(core, job);
    if (job_array(job))
        RECORD(core, JOB_WITH_TIES_CHANGED, .subject = &job->entry);
    else if (!job_has_active_launch(job))
        end_as_stopped(core, job);
    else if (!was_stopping)
        launch_stop(core, job->launch);
}

void job_record_failure(struct job *job, const struct rank_failure *failure)
{
    set_history(job, &(struct job_history){job->history->attempts, (struct rank_failure *)failure});
}

void job_launch_started(struct coordinator *core, struct job *job)
{
    const struct site_record_list *sites = &job->launch->record->sites;
    struct attempt_view attempt = {.attempt = job->progress.attempt,
                                   .started_at = core->now.wall_ms,
                                   .nodes.items =
                                       ARENA_NEW(&core->work->scratch, const char *, sites->count)};
    EACH (site, *sites)
        attempt.nodes.items[attempt.nodes.count++] = site->name;

    const struct attempt_view_list *past = &job->history->attempts;
    struct attempt_view_list attempts = {
        ARENA_NEW(&core->work->scratch, struct attempt_view, KEPT_ATTEMPTS), 0};
    for (uint32_t i = past->count - MIN(past->count, KEPT_ATTEMPTS - 1U); i < past->count; i++)
        attempts.items[attempts.count++] = past->items[i];
    attempts.items[attempts.count++] = attempt;
    set_history(job, &(struct job_history){.attempts = attempts});

    if (!job->progress.started_at) {
        job->progress.started_at = core->now.wall_ms;
        if (!is_bare_lease(job->spec))
            histogram_add(&core->metrics.job_wait,
                          (core->now.wall_ms - job->progress.created_at) * MILLISECOND_US);
    }
    job->launch->setbacks.withdrawals = 0;
    entry_set_note(&job->entry, NULL);
    set_state(core, job, JOB_RUNNING);
    job_set_limit(core, job);
    evidence_launch_started(core, job);
}

void job_array_started(struct coordinator *core, struct job *job)
{
    job->progress.started_at = core->now.wall_ms;
    set_state(core, job, JOB_RUNNING);
    job_set_limit(core, job);
}

static void record_outcome(const struct coordinator *core, struct job *job)
{
    struct attempt_view_list *attempts = &job->history->attempts;
    attempts->items[attempts->count - 1].ended_at = core->now.wall_ms;
    attempts->items[attempts->count - 1].outcome =
        job->entry.note ? job->entry.note : "it succeeded";
    set_history(job, job->history);
}

static bool may_go_again(const struct job *job)
{
    const struct job_progress *progress = &job->progress;
    if (progress->last_attempt || (is_bare_lease(job->spec) && progress->state == JOB_RUNNING))
        return false;
    return progress->cause == STOP_DISPLACED ||
           (progress->cause == STOP_FAILURE && progress->restarts < job->spec->max_restarts &&
            !restart_is_pointless(job, progress->exit_code.value));
}

static void leave_group_early(struct coordinator *core, struct job *job)
{
    struct job_progress *progress = &job->progress;
    if (progress->cause == STOP_FAILURE && !may_go_again(job))
        progress->cause = STOP_FAILED;
    if (progress->cause < STOP_FAILED)
        return;
    journal_change(core, &job->entry.stored);
    leave_group(core, job);
}

void jobs_free_room_beside_stuck(struct coordinator *core)
{
    EACH_IN_CHAIN (launch, core->jobs.stuck, struct job_launch, among_stuck)
        if (launch->job->group && launch->job->spec->own_group)
            leave_group_early(core, launch->job);
}

static void check_it_can_fit(struct coordinator *core, struct job *job)
{
    struct error error;
    if (!job->spec->own_group && !leases_check_possible(job->spec, job->group, &error))
        job_stop(core, job, STOP_FAILED, EXIT_LOST, error.message);
}

/* Behind all that wait now, and without the room of its own group. */
static void requeue(struct coordinator *core, struct job *job)
{
    struct group *group = job->group;
    job->progress.requeued_serial = ++core->counters.serial;
    if (job->spec->own_group)
        group_requeue(core, group, "its job was requeued");
}

static void go_again(struct coordinator *core, struct job *job)
{
    struct job_progress *progress = &job->progress;
    bool ran = progress->state == JOB_RUNNING;
    job->launch->setbacks.pause_us = 0;
    if (!ran) {
        job->launch->setbacks.pause_us = restart_after_withdrawal(job);
    } else if (progress->cause == STOP_FAILURE) {
        progress->restarts++;
        job->launch->setbacks.pause_us = restart_prepare(core, job);
    } else {
        job->launch->setbacks.quick_failures = 0;
    }
    if (job_is_being_requeued(job))
        requeue(core, job);
    job->launch->setbacks.not_before_us = core->now.steady_us + job->launch->setbacks.pause_us;
    progress->cause = STOP_NONE;
    progress->exit_code = (struct maybe_int){0};
    if (ran) {
        progress->attempt++;
        set_state(core, job, JOB_PENDING);
    }
    job_resume_waiting(core, job);
    check_it_can_fit(core, job);
}

void job_launch_over(struct coordinator *core, struct job *job)
{
    /* Ranks that all finished by themselves have done their work, even if a stop was on its way. */
    bool succeeded = job->progress.cause <= STOP_DISPLACED && launch_succeeded(job->launch);
    chain_remove(&core->jobs.stuck, &job->launch->among_stuck);
    evidence_launch_over(core, job, succeeded);
    if (succeeded)
        entry_set_note(&job->entry, NULL);
    if (job->progress.state == JOB_RUNNING)
        record_outcome(core, job);
    journal_change(core, &job->entry.stored);

    if (succeeded) {
        job->progress.exit_code = (struct maybe_int){true, 0};
        job_end(core, job, JOB_SUCCEEDED);
    } else if (may_go_again(job)) {
        go_again(core, job);
    } else {
        end_as_stopped(core, job);
    }
}

void jobs_lose_bundle(struct coordinator *core, const struct group *group,
                      const struct bundle_key *bundle, enum stop_cause cause, const char *reason)
{
    EACH_IN_CHAIN (job, group->jobs, struct job, of_group) {
        bool stopping = job->progress.cause != STOP_NONE;
        if ((!stopping || cause >= STOP_FAILED) && job_has_active_launch(job) &&
            launch_uses(job->launch, bundle))
            job_stop(core, job, cause, EXIT_LOST, reason);
    }
}

void jobs_remove_group(struct coordinator *core, struct group *group, const char *reason)
{
    if (!entry_is_live(&group->entry))
        return;
    EACH_IN_CHAIN (job, group->jobs, struct job, of_group) {
        part_from_group(core, job);
        job_stop(core, job, STOP_CANCELLED, EXIT_LOST,
                 SCRATCH_TEXT(core, "its group was removed%s%s", reason ? ": " : "",
                              reason ? reason : ""));
    }
    group_remove(core, group, reason);
}

void jobs_check_they_can_fit(struct coordinator *core, struct group *group)
{
    EACH_IN_CHAIN (job, group->jobs, struct job, of_group)
        if (!job_has_active_launch(job))
            check_it_can_fit(core, job);
}

void jobs_write_off(struct coordinator *core, const char *reason)
{
    struct catalog *catalogs[] = {&core->jobs.catalog, &core->jobs.bare_leases};
    for (size_t i = 0; i < COUNT_OF(catalogs); i++) {
        for (struct entry *entry = catalogs[i]->by_id; entry; entry = entry->by_id.next) {
            if (!entry_is_live(entry) || job_asked_serial(AS_JOB(entry)) > core->loaded_serial)
                continue;
            AS_JOB(entry)->progress.last_attempt = true;
            journal_change(core, &entry->stored);
            if (AS_JOB(entry)->progress.state == JOB_PENDING)
                job_stop(core, AS_JOB(entry), STOP_FAILED, EXIT_LOST, reason);
        }
    }
}

static void purge_output(struct coordinator *core, const struct job *job)
{
    EACH (attempt, job->history->attempts) {
        EACH (name, attempt->nodes) {
            struct entry *node = catalog_find_live_name(&core->nodes.catalog, *name);
            if (node)
                session_command(core, AS_NODE(node),
                                &(struct command){COMMAND_PURGE, .purge = {job->entry.id}});
        }
    }
}

bool job_forget(struct coordinator *core, struct job *job, struct error *error)
{
    if (entry_is_live(&job->entry))
        return fail(error, ERROR_REFUSED, "job %s is still %s: wait for its end, or cancel it",
                    entry_title(&job->entry).text, job_state_names.items[job->progress.state]);
    purge_output(core, job);
    catalog_forget(core, catalog_of(core, job->spec), &job->entry);
    return true;
}

void job_resume_waiting(struct coordinator *core, struct job *job)
{
    assert(!job_has_active_launch(job));
    (job->shelved ? job_lines_leave : job_lines_place)(core, job);
    if (job->shelved && job->spec->own_group && group_has_room(job->group))
        group_evict(core, job->group, SHELVED_REASON);
    RECORD(core, GROUP_LEASING_CHANGED, .subject = &job->group->entry);
}
