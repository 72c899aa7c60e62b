/*
 * The judge of what callers were told. Every refusal, acknowledgement and result that a client saw
 * must agree with the disk and the process table, when it is told and ever after.
 */
#include "protocol/checks.h"
#include "tests/sim/sim.h"

/* The head's clock may be this much faster than the world's. */
#define EARLIEST(duration_us) ((duration_us)*97 / 100)

/* A resize, update or drain, which can be told from all others when it is stored. */
struct change {
    struct id id;
    bool stored;
    bool refused;
};

static VECTOR(struct change) changes;

static struct change *change_of(struct id id)
{
    EACH (change, changes)
        if (id_equal(change->id, id))
            return change;
    VECTOR_PUSH(changes, (struct change){.id = id});
    return &changes.items[changes.count - 1];
}

/* Either may come first. */
static void note_change(struct id id, bool refused)
{
    struct change *change = change_of(id);
    *(refused ? &change->refused : &change->stored) = true;
    require(!change->refused || !change->stored, "change %s was refused, and was made", NAME(id));
}

/* A drain has its id for a reason. */
static void note_drain(const char *reason, bool refused)
{
    struct id id;
    if (id_parse(reason, &id))
        note_change(id, refused);
}

/* An update goes by its job and its time limit. */
static struct id update_id(struct id job, int64_t time_limit_ms)
{
    memcpy(job.bytes + sizeof(job.bytes) - sizeof(time_limit_ms), &time_limit_ms,
           sizeof(time_limit_ms));
    return job;
}

static void note_time_limit(struct item *item, int64_t time_limit_ms)
{
    /* A rerun begins with its original's. */
    if (item->was_stored && time_limit_ms != item->time_limit_ms) {
        struct id id = update_id(item->id, time_limit_ms);
        require(!change_of(id)->stored, "rule 5: an update of %s was made twice", NAME(item->id));
        note_change(id, false);
        coverage.jobs_updated++;
    }
    item->was_stored = true;
    item->time_limit_ms = time_limit_ms;
}

/* No two ranks share a bundle, and they follow the order that was given. */
static void check_per_bundle(const struct item *item, const struct job_record *record)
{
    const struct rank_record *ranks = record->round->ranks.items;
    const struct index_list *given = &record->spec.bundle_indices;
    for (uint32_t i = 0; i < record->round->ranks.count; i++)
        require(given->count ? ranks[i].bundle.index == given->items[i]
                             : !i || ranks[i].bundle.index > ranks[i - 1].bundle.index,
                "rank %u of %s is in the wrong bundle", i, NAME(item->id));
}

/* Services do not run on by themselves, and a job whose service failed does not succeed. */
static void check_services(const struct item *item, const struct job_record *record)
{
    bool working = false;
    bool failed = false;
    for (uint32_t i = 0; i < record->round->ranks.count; i++) {
        enum rank_state state = record->round->ranks.items[i].state;
        bool is_service = item->services >> i & 1;
        working |= !is_service && state != RANK_SUCCEEDED;
        failed |= is_service && (state == RANK_FAILED || state == RANK_SUCCEEDED);
    }
    bool succeeded = record->progress.state == JOB_SUCCEEDED;
    coverage.services_stopped += succeeded && item->progress.state != JOB_SUCCEEDED;
    require(record->round->over || record->progress.cause != STOP_NONE || (working && !failed),
            "%s goes on without its services, or with nothing else", NAME(item->id));
    require(!succeeded || !failed, "%s succeeded though a service ended first", NAME(item->id));
}

static bool may_expire(const struct item *item)
{
    const struct coordinator_options *options = &world.plan.options;
    return (item->is_lease ? options->remembered : options->kept) ||
           (options->keep_ms &&
            world.now_us >= item->asked_us + EARLIEST(options->keep_ms * MILLISECOND_US));
}

static void check_item(const struct item *item)
{
    require(!item->refused || !(item->key || item->forgotten), "%s was refused, and was made",
            NAME(item->id));
    require(!item->ended_on_request || item->end_requests,
            "%s was ended by a call that was refused", NAME(item->id));
    require(!item->was_detached || item->detach_requests,
            "%s was detached by a call that was refused", NAME(item->id));
    require(!item->forgotten || item->forget_requests || may_expire(item),
            "%s was forgotten unasked and early", NAME(item->id));
}

static void take_back_removal(struct id node)
{
    EACH (id, world.removed_nodes) {
        if (id_equal(*id, node)) {
            *id = (struct id){{0}};
            return;
        }
    }
}

static void take_refusal(struct item *item, const struct operation *operation)
{
    enum operation_kind kind = operation->kind;
    if (kind == OPERATION_GROUP_RESIZE)
        note_change(operation->group_resize.change, true);
    else if (kind == OPERATION_JOB_UPDATE)
        note_change(update_id(operation->job_update.id, operation->job_update.time_limit_ms.value),
                    true);
    else if (kind == OPERATION_NODE_DRAIN)
        note_drain(operation->node_drain.reason, true);
    else if (kind == OPERATION_NODE_REMOVE)
        take_back_removal(operation->node_remove.id);
    if (!item)
        return;
    item->refused |= kind == OPERATION_GROUP_CREATE || kind == OPERATION_JOB_SUBMIT ||
                     kind == OPERATION_JOB_RERUN;
    item->end_requests -= kind == OPERATION_GROUP_REMOVE || kind == OPERATION_JOB_CANCEL ||
                          kind == OPERATION_JOBS_CANCEL;
    item->detach_requests -= kind == OPERATION_JOB_DETACH;
    item->forget_requests -= kind == OPERATION_JOB_FORGET;
}

/* False if the disk does not bear it out. */
static bool take_acknowledgement(struct item *item, const struct pending_call *pending)
{
    const struct operation *operation = &pending->call->operation;
    item->acknowledged |= operation->kind != OPERATION_JOB_FORGET;
    switch (operation->kind) {
    case OPERATION_GROUP_REMOVE:
        return item->ended;
    case OPERATION_JOB_CANCEL:
    case OPERATION_JOBS_CANCEL:
        item->told_cancelled = true;
        return item->ended || item->progress.cause == STOP_CANCELLED;
    case OPERATION_JOB_DETACH:
        return item->ended || item->detached;
    case OPERATION_JOB_FORGET:
        return item->forgotten || !pending->was_acknowledged;
    case OPERATION_GROUP_RESIZE:
        return item->forgotten || item->bundles >= bundle_runs_count(&operation->group_resize.add);
    default:
        return item->key || item->forgotten || (item->array && item->ended);
    }
}

static void check_shown_job(const struct job_view *view)
{
    struct item *item = item_find(view->id);
    require(!item->refused || item->lost, "%s was refused, and is shown", NAME(item->id));
    usage_check_shown(view);
    if (item->lost || view->state <= JOB_RUNNING)
        return;
    require(item->forgotten || (item->ended && item->progress.state == view->state &&
                                item->progress.exit_code.value == view->exit_code.value),
            "a client was told of an end of %s that is not on disk", NAME(item->id));
    require(view->exit_code.set && (view->exit_code.value == 0) == (view->state == JOB_SUCCEEDED),
            "the exit code of %s does not tell whether it succeeded", NAME(item->id));
    require(view->state != JOB_SUCCEEDED || item->misjudged ||
                (item->attempt == view->attempt && (item->ranks_succeeded | item->services) ==
                                                       (UINT64_C(1) << view->ranks.count) - 1),
            "a client was told that %s succeeded, and not all its ranks did", NAME(item->id));
    EACH (machine, world.machines)
        EACH_IN_CHAIN (process, machine->processes, struct process, link)
            require(process->gone || !id_equal(process->key.round.job, item->id) ||
                        view->state != JOB_SUCCEEDED || process->attempt != view->attempt ||
                        (item->services >> process->key.rank & 1 &&
                         view->ranks.items[process->key.rank].state == RANK_LOST),
                    "a client was told that %s succeeded while a rank runs", NAME(item->id));
}

static void check_shown_group(const struct group_view *view)
{
    const struct item *item = item_find(view->id);
    require(item->lost || (!item->refused && (item->key || item->forgotten)),
            "%s is shown, and is not on disk", NAME(item->id));
    require(item->lost || view->state != GROUP_REMOVED || item->ended,
            "a client was told of a removal of %s that is not on disk", NAME(item->id));
}

static void check_payload(const struct payload *payload)
{
    if (payload->kind == PAYLOAD_JOB)
        check_shown_job(&payload->job);
    else if (payload->kind == PAYLOAD_GROUP)
        check_shown_group(&payload->group);
    else if (payload->kind == PAYLOAD_JOBS)
        EACH (job, payload->jobs.items)
            check_shown_job(job);
    else if (payload->kind == PAYLOAD_GROUPS)
        EACH (group, payload->groups.items)
            check_shown_group(group);
}

void told_result(const struct pending_call *pending, const struct result *result)
{
    struct item *item = pending->item;
    const struct operation *operation = &pending->call->operation;
    enum error_code code = result->refusal.code;
    coverage.stale_refusals += code == ERROR_STALE;
    require(code == ERROR_NONE || *result->refusal.message, "a refusal gives no reason");
    if (result->payload)
        check_payload(result->payload);
    if (item && item->lost)
        return;
    if (item && operation->kind == OPERATION_NODE_ASK) {
        if (result->payload)
            questions_check_answer(pending, &result->payload->answer);
        return;
    }
    if (code == ERROR_NONE) {
        require(!item || take_acknowledgement(item, pending),
                "rule 4: a client was told of a change to %s that is not on disk", NAME(item->id));
        return;
    }
    /* These two say that it is no longer known what an earlier sending did. */
    bool is_open = pending->call->repeated &&
                   (code == ERROR_STALE || (code == ERROR_NOT_FOUND && (!item || item->forgotten)));
    if (!is_open)
        take_refusal(item, operation);
    if (!item)
        return;
    require(code != ERROR_NOT_FOUND || !pending->was_acknowledged || item->forgotten ||
                operation->kind == OPERATION_JOB_SUBMIT,
            "rule 4: %s was acknowledged and is gone", NAME(item->id));
    check_item(item);
}

static void check_it_was_time(const char *note, const char *words, int64_t since_us,
                              int64_t duration_ms)
{
    require(!strstr(note, words) || world.head.clock_misled ||
                world.now_us >= since_us + EARLIEST(duration_ms * MILLISECOND_US),
            "it was too early for this: %s", note);
}

void told_of_deadline(const char *line)
{
    check_it_was_time(line, "the deadline for draining", world.first_deadline_us, 0);
}

void told_stored_group(struct item *item, const struct group_record *record)
{
    item->bundles = bundle_runs_count(&record->spec.bundles);
    item->ended_on_request |= item->ended && !*record->entry.note;
    if (id_is_set(record->progress.last_resize))
        note_change(record->progress.last_resize, false);
    check_item(item);
}

void told_stored_job(struct item *item, const struct job_record *record)
{
    const char *note = record->entry.note;
    require(!item->told_cancelled || record->progress.rounds == item->progress.rounds,
            "%s went on after its cancellation was acknowledged", NAME(item->id));
    require(item->progress.state <= JOB_RUNNING || item->progress.state == record->progress.state,
            "%s ended in two ways", NAME(item->id));
    require(!record->progress.outlives_silence || !strstr(note, "its owner was silent") ||
                strstr(note, "its group") || item->abandoned || !world.plan.head_faults_only,
            "%s was cancelled for the silence of a caller that only followed it", NAME(item->id));
    limits_check_stored(item, record);
    ties_check_stored(item, record);
    note_time_limit(item, record->spec.time_limit_ms.value);
    if (record->spec.per_bundle && record->round)
        check_per_bundle(item, record);
    if (item->services && record->round)
        check_services(item, record);
    item->progress = record->progress;
    item->detached = record->spec.detached;
    item->was_detached |= item->detached && item->made_owned;
    item->ended_on_request |= strcmp(note, "it was cancelled") == 0;
    check_it_was_time(note, "did not start within", item->asked_us, record->spec.timeout_ms.value);
    check_it_was_time(note, "its time limit", item->asked_us, record->spec.time_limit_ms.value);
    check_item(item);
}

void told_stored_drains(const struct drains_record *record)
{
    EACH (drain, record->drains)
        note_drain(drain->reason, false);
}

void told_deleted(const struct item *item)
{
    coverage.expiries += !item->forget_requests;
    check_item(item);
}

void told_free(void)
{
    VECTOR_FREE(changes);
}
