/*
 * A handler for each operation, and the table of them. A call that is refused changes nothing, and
 * one that is repeated does no harm.
 */
#include "coordinator/core/api/operations.h"
#include "coordinator/core/api/broadcasts.h"
#include "coordinator/core/api/owners.h"
#include "coordinator/core/api/results.h"
#include "coordinator/core/api/shutdown.h"
#include "coordinator/core/api/users.h"
#include "coordinator/core/api/waits.h"
#include "coordinator/core/cluster/blame.h"
#include "coordinator/core/cluster/drains.h"
#include "coordinator/core/cluster/health.h"
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/groups/groups.h"
#include "coordinator/core/groups/resize.h"
#include "coordinator/core/groups/teams.h"
#include "coordinator/core/jobs/arrays.h"
#include "coordinator/core/jobs/jobs.h"
#include "coordinator/core/jobs/reruns.h"
#include "coordinator/core/jobs/retention.h"
#include "coordinator/core/jobs/submissions.h"
#include "coordinator/core/jobs/updates.h"
#include "coordinator/core/report/explain.h"
#include "coordinator/core/report/shares.h"
#include "coordinator/core/report/status.h"
#include "coordinator/core/report/ties.h"
#include "coordinator/core/report/top.h"
#include "coordinator/core/report/views.h"
#include "coordinator/core/state/state.h"

#include "protocol/checks.h"

#include <stdio.h>

/* One call as it is being served. A handler that returns true has filled in `payload`, if any. */
struct serving {
    struct coordinator *core;
    struct caller caller;
    struct identity identity;
    enum rule rule;
    const struct operation *operation;
    int64_t since;
    bool first_sending; /* it cannot be a repeat */
    bool repeated;      /* the client says that it is one */
    bool deferred;      /* a wait will give the result */
    bool held;          /* it is to be served again, when the history has been searched */
    struct id subject;  /* what it has looked up last, for the log */
    struct payload payload;
    struct error *error;
};

/* True once what the search finds has been recalled. Until then the handler must change nothing. */
static bool recall(struct serving *call, struct history_search search)
{
    struct history *history = &call->core->history;
    /* What cannot be read may be the work of an earlier sending. */
    bool is_open = call->repeated && operation_changes(call->operation);
    if (history->found)
        return !history->found->failure.code ||
               fail(call->error, is_open ? ERROR_STALE : ERROR_FAILED, "%s",
                    history->found->failure.message);
    call->held = true;
    call->caller.peer->search = schema_must_clone(&history_search_schema, &search);
    chain_append(&history->askers, &call->caller.peer->asking);
    return false;
}

static bool recall_ids(struct serving *call, struct by_id_list ids)
{
    return recall(call, (struct history_search){SEARCH_IDS, .ids.ids = ids});
}

/* NULL if the operation's rule keeps the caller from it. */
static struct entry *guard(struct serving *call, struct entry *entry)
{
    if (entry)
        call->subject = entry->id;
    bool may = !entry || call->rule != RULE_OWNER ||
               access_check_owner(call->core, &call->identity, entry, call->error);
    return may ? entry : NULL;
}

static struct entry *get(struct serving *call, const struct catalog *catalog, struct id id)
{
    bool is_decided = catalog_find(catalog, id) || !history_count(call->core, catalog) ||
                      recall_ids(call, (struct by_id_list){&(struct by_id){id}, 1});
    return is_decided ? guard(call, catalog_get(catalog, id, call->error)) : NULL;
}

static struct entry *resolve(struct serving *call, const struct catalog *catalog,
                             const char *reference)
{
    struct history_search search = catalog_search_for(catalog, reference);
    bool is_decided = !search.kind || !history_count(call->core, catalog) || recall(call, search);
    return is_decided ? guard(call, catalog_resolve(catalog, reference, call->error)) : NULL;
}

static struct listing callers_listing(const struct serving *call, struct listing listing)
{
    if (listing.mine && call->identity.user)
        listing.user = identity_name(&call->identity);
    return listing;
}

static bool serve_list(struct serving *call, const struct catalog *catalog,
                       const struct listing *asked)
{
    struct listing listing = callers_listing(call, *asked);
    struct history_search search;
    return view_page_search(call->core, catalog, &listing, &search, call->error) &&
           (!search.kind || recall(call, search)) &&
           view_page(call->core, catalog, &listing, &call->payload, call->error);
}

/* Whether it may be a repeat from before the change at `revision`. */
static bool may_predate(const struct serving *call, int64_t revision)
{
    /* A revision that is still to come was seen in a store that has been lost. */
    return call->since > call->core->counters.revision ||
           (!call->first_sending && call->since < revision);
}

static bool is_recent(const struct serving *call, int64_t revision)
{
    return !may_predate(call, revision) ||
           fail(call->error, ERROR_STALE,
                "this may repeat a request too old to be recognised, so it was not run again");
}

static void add_id(struct by_id_list *ids, struct id id)
{
    EACH (known, *ids)
        if (id_equal(known->id, id))
            return;
    ids->items[ids->count++].id = id;
}

/* Adds them, and the arrays that they could be members of. False unless all are in memory. */
static bool add_job_ids(const struct serving *call, struct by_id_list *ids, struct by_id_list jobs)
{
    bool resident = true;
    EACH (job, jobs) {
        add_id(ids, job->id);
        if (id_is_a_members(job->id))
            add_id(ids, member_array_id(job->id));
        resident &= job_find(call->core, job->id) != NULL;
    }
    return resident;
}

/*
 * Recalls what a create or submit names, if that could be in the history. A user's id is not taken
 * on trust to be new: under that of another's job, they could read its output.
 */
static bool recall_named(struct serving *call, struct id id, struct id group,
                         const struct dependencies *after)
{
    struct coordinator *core = call->core;
    int64_t revision = core->counters.filed_revision;
    if (!revision)
        return true;
    uint32_t awaited = after ? after->succeeded.count + after->ended.count : 0;
    struct by_id_list ids = {ARENA_NEW(&core->work->scratch, struct by_id, 2 + 2 * awaited), 0};
    add_id(&ids, id);
    add_id(&ids, group);
    bool resident = !id_is_set(group) || catalog_find(&core->groups.catalog, group);
    if (after && awaited <= MAX_DEPENDENCIES) {
        resident &= add_job_ids(call, &ids, after->succeeded);
        resident &= add_job_ids(call, &ids, after->ended);
    }
    return (resident && call->identity.admin && !may_predate(call, revision)) ||
           recall_ids(call, ids);
}

/* The store's last room is kept for ending work, and for what becomes of the work that there is. */
static bool has_room_for_more(const struct serving *call)
{
    const struct error *lack = &call->core->journal.lack_of_room;
    return !lack->code || fail(call->error, lack->code, "%s", lack->message);
}

static bool check_new_id(const struct serving *call, struct id id)
{
    if (!id_is_set(id))
        return fail(call->error, ERROR_INVALID, "an id is missing");
    if (id_is_a_members(id))
        return fail(call->error, ERROR_INVALID, "that id is kept for the jobs of an array");
    return is_recent(call, call->core->counters.forgotten_revision) && has_room_for_more(call);
}

static bool serve_status(struct serving *call)
{
    call->payload = (struct payload){PAYLOAD_STATUS, .status = view_status(call->core)};
    return true;
}

static bool serve_events(struct serving *call)
{
    struct maybe_int after = call->operation->events.after;
    call->payload = (struct payload){
        PAYLOAD_EVENTS, .events = events_between(call->core, after.set ? after.value : INT64_MAX,
                                                 call->core->counters.event)};
    return true;
}

static bool serve_goodbye(struct serving *call)
{
    owner_end(call->core, call->caller.peer->owner, "left");
    return true;
}

static bool serve_shut_down(struct serving *call)
{
    return is_recent(call, call->core->loaded_revision + 1) &&
           core_shut_down(call->core, call->operation->shut_down.force, call->error);
}

static bool serve_whoami(struct serving *call)
{
    call->payload = (struct payload){PAYLOAD_USER, .user = view_identity(&call->identity)};
    return true;
}

static bool serve_user_list(struct serving *call)
{
    call->payload = (struct payload){PAYLOAD_USERS, .users = view_users(call->core)};
    return true;
}

static bool change_user(struct serving *call, const struct change_user *change,
                        bool (*make)(struct coordinator *, const struct change_user *,
                                     struct error *))
{
    if (!id_is_set(change->change))
        return fail(call->error, ERROR_INVALID, "an id is missing");
    const struct user *user = user_find(call->core, change->name);
    bool repeat = user && id_equal(user->record->last_change, change->change);
    if (!repeat && !((!user || is_recent(call, user->record->changed_revision)) &&
                     make(call->core, change, call->error)))
        return false;
    call->payload =
        (struct payload){PAYLOAD_USER, .user = view_user(user_find(call->core, change->name))};
    return true;
}

static bool serve_user_add(struct serving *call)
{
    const struct change_user *add = &call->operation->user_add;
    struct coordinator *core = call->core;
    const char *token =
        core->io.issue_token(core->io.context, (struct principal){PRINCIPAL_USER, add->change},
                             &core->work->scratch, call->error);
    if (!token || !change_user(call, add, user_add))
        return false;
    call->payload = (struct payload){PAYLOAD_NEW_USER, .new_user = {add->name, token}};
    return true;
}

static bool serve_user_set(struct serving *call)
{
    return change_user(call, &call->operation->user_set, user_set);
}

static bool serve_user_revoke(struct serving *call)
{
    return change_user(call, &call->operation->user_revoke, user_revoke);
}

static bool serve_node_list(struct serving *call)
{
    return serve_list(call, &call->core->nodes.catalog, &call->operation->node_list);
}

static bool serve_node_show(struct serving *call)
{
    struct entry *node = catalog_resolve(&call->core->nodes.catalog,
                                         call->operation->node_show.reference, call->error);
    if (node)
        call->payload =
            (struct payload){PAYLOAD_NODE, .node = view_node(call->core, AS_NODE(node))};
    return node;
}

static struct node *get_node(struct serving *call, struct id id)
{
    return AS_NODE(guard(call, catalog_get(&call->core->nodes.catalog, id, call->error)));
}

static bool serve_node_remove(struct serving *call)
{
    struct node *node = get_node(call, call->operation->node_remove.id);
    if (node)
        node_remove(call->core, node);
    return node;
}

static bool serve_drain_or_resume(struct serving *call)
{
    bool drain = call->operation->kind == OPERATION_NODE_DRAIN;
    const struct drain_node *terms =
        drain ? &call->operation->node_drain : &call->operation->node_resume;
    struct node *node = get_node(call, terms->id);
    if (!node)
        return false;
    bool done = is_recent(call, call->core->counters.drained_revision)
                    ? (drain ? drain_begin : drain_end)(call->core, node, terms, call->error)
                    : drain_is_done(call->core, node, terms, drain);
    if (done && !drain)
        blame_clear(call->core, node, "it was resumed by an operator");
    if (done)
        health_heed_operator(call->core, node->spec->name, drain ? NULL : terms);
    return done;
}

/* Recalls the array as well, if the id is a member's. */
static struct job *get_job(struct serving *call, struct id id)
{
    const struct catalog *catalog = &call->core->jobs.catalog;
    struct by_id_list ids = {ARENA_NEW(&call->core->work->scratch, struct by_id, 2), 0};
    if (!add_job_ids(call, &ids, (struct by_id_list){&(struct by_id){id}, 1}) &&
        history_count(call->core, catalog) && !recall_ids(call, ids))
        return NULL;
    struct job *job = job_find(call->core, id);
    return AS_JOB(guard(call, job ? &job->entry : catalog_get(catalog, id, call->error)));
}

static bool serve_node_ask(struct serving *call)
{
    struct ask_agent ask = call->operation->node_ask;
    if (!call->identity.admin && ask.question.kind != QUESTION_INSPECT) {
        const struct job *job = get_job(call, question_job(&ask.question));
        if (!job)
            return false;
        if (ask.question.kind == QUESTION_READ_OUTPUT)
            ask.question.read_output.account = job->spec->launch.account;
    }
    call->deferred = wait_for_answer(call->core, call->caller, &ask, call->error);
    return call->deferred;
}

static bool serve_group_create(struct serving *call)
{
    struct coordinator *core = call->core;
    const struct create_group *create = &call->operation->group_create;
    if (!catalog_find(&core->groups.catalog, create->id) &&
        !recall_named(call, create->id, (struct id){{0}}, NULL))
        return false;
    if (catalog_find(&core->groups.catalog, create->id))
        return true;
    struct group_spec spec = create->spec;
    if (!check_new_id(call, create->id) || !group_spec_check(&spec, call->error) ||
        !access_claim_group(&call->identity, &spec, call->error) ||
        !group_check_new(core, &spec, call->error))
        return false;
    struct group *group = group_create(core, create->id, &spec);
    if (!create->spec.detached)
        owner_adopt(call->caller.peer->owner, &group->entry);
    return true;
}

static bool serve_group_list(struct serving *call)
{
    return serve_list(call, &call->core->groups.catalog, &call->operation->group_list);
}

/* A job's name or id stands for its group, unless a group that has not ended has that name. */
static struct group *resolve_group(struct serving *call, const struct by_reference *by)
{
    const struct catalog *groups = &call->core->groups.catalog;
    const struct catalog *jobs = &call->core->jobs.catalog;
    struct id id;
    const struct entry *named = catalog_find_name(groups, by->reference);
    const struct entry *job = id_parse(by->reference, &id) ? catalog_find(jobs, id)
                                                           : catalog_find_name(jobs, by->reference);
    if (job && (!named || (!entry_is_live(named) && entry_is_live(job))))
        return AS_GROUP(get(call, groups, AS_JOB(job)->spec->group));
    struct entry *group = resolve(call, groups, by->reference);
    if (group || call->held || call->error->code != ERROR_NOT_FOUND)
        return AS_GROUP(group);
    /* Listings show only the start of a job's id. */
    job = catalog_resolve(jobs, by->reference, NULL);
    return job ? AS_GROUP(catalog_get(groups, AS_JOB(job)->spec->group, call->error)) : NULL;
}

static struct group *get_group(struct serving *call, struct id id)
{
    return AS_GROUP(get(call, &call->core->groups.catalog, id));
}

static bool serve_group_show(struct serving *call)
{
    struct group *group = resolve_group(call, &call->operation->group_show);
    if (group)
        call->payload = (struct payload){PAYLOAD_GROUP, .group = view_group(call->core, group)};
    return group;
}

static bool serve_group_explain(struct serving *call)
{
    struct group *group = resolve_group(call, &call->operation->group_explain);
    if (group)
        call->payload = (struct payload){PAYLOAD_EXPLANATION,
                                         .explanation = view_explanation(call->core, group)};
    return group;
}

static bool serve_group_wait(struct serving *call)
{
    const struct wait_group *terms = &call->operation->group_wait;
    if (terms->remove_on_timeout)
        call->rule = RULE_OWNER;
    struct group *group = get_group(call, terms->id);
    call->deferred = group && duration_check(terms->timeout_ms.value, "timeout", call->error);
    if (call->deferred)
        wait_for_group(call->core, call->caller, &group->entry, terms);
    return call->deferred;
}

static bool serve_group_resize(struct serving *call)
{
    const struct resize_group *resize = &call->operation->group_resize;
    struct group *group = get_group(call, resize->id);
    if (!group)
        return false;
    bool repeat =
        id_is_set(resize->change) && id_equal(resize->change, group->progress.last_resize);
    if (!repeat && !(is_recent(call, group->progress.resized_revision) &&
                     (!resize->add.count ||
                      access_check_priority(&call->identity, group->spec->priority, call->error)) &&
                     (!resize->add.count || has_room_for_more(call)) &&
                     group_resize(call->core, group, resize, call->error)))
        return false;
    call->payload = (struct payload){PAYLOAD_RESIZED, .resized = {group->progress.first_added}};
    return true;
}

static bool serve_group_remove(struct serving *call)
{
    struct group *group = get_group(call, call->operation->group_remove.id);
    if (group)
        jobs_remove_group(call->core, group, NULL);
    return group;
}

static bool serve_top(struct serving *call)
{
    struct listing listing = callers_listing(call, call->operation->top);
    call->payload = (struct payload){PAYLOAD_TOP, .top = view_top(call->core, &listing)};
    return true;
}

static bool claim_job(struct serving *call, struct job_spec *spec)
{
    struct entry *group = catalog_find(&call->core->groups.catalog, spec->group);
    return (!group || guard(call, group)) &&
           access_claim_job(&call->identity, spec, &call->core->work->scratch, call->error);
}

static bool serve_usage(struct serving *call)
{
    struct history_search search;
    if (!view_usage_search(call->core, &call->operation->usage, &search, call->error) ||
        !recall(call, search))
        return false;
    call->payload = (struct payload){PAYLOAD_USAGE, .usage = view_usage(call->core)};
    return true;
}

static bool serve_team_set(struct serving *call)
{
    const struct set_team *set = &call->operation->team_set;
    return team_is_as_set(call->core, set) ||
           (is_recent(call, call->core->counters.teams_revision) &&
            team_set(call->core, set, call->error));
}

static bool serve_team_list(struct serving *call)
{
    call->payload = (struct payload){PAYLOAD_TEAMS, .teams = view_teams(call->core)};
    return true;
}

static bool serve_team_remove(struct serving *call)
{
    const char *name = call->operation->team_remove.reference;
    const struct team *team = team_find(call->core, name);
    if (call->repeated && !(team && team->stored.serial))
        return true;
    return is_recent(call, call->core->counters.teams_revision) &&
           team_remove(call->core, name, call->error);
}

static bool serve_job_submit(struct serving *call)
{
    struct submit_job claimed = call->operation->job_submit;
    const struct submit_job *submit = &claimed;
    bool is_new = submit->spec.own_group && call->identity.admin;
    struct id group = is_new ? (struct id){{0}} : submit->spec.group;
    if (!job_find(call->core, submit->id) &&
        !recall_named(call, submit->id, group, submit->spec.after))
        return false;
    return job_find(call->core, submit->id) ||
           (check_new_id(call, submit->id) && claim_job(call, &claimed.spec) &&
            job_submit(call->core, call->caller.peer->owner, submit, call->error));
}

static bool serve_job_list(struct serving *call)
{
    return serve_list(call, &call->core->jobs.catalog, &call->operation->job_list);
}

/* After get_job has found none: the array in which that id is a member's that was never made. */
static struct job *get_unmade(struct serving *call, struct id id)
{
    if (call->held || call->error->code != ERROR_NOT_FOUND)
        return NULL;
    struct job *array = array_of_unmade(call->core, id);
    return array && guard(call, &array->entry) ? array : NULL;
}

static bool show_unmade(struct serving *call, struct id id)
{
    const struct job *array = get_unmade(call, id);
    if (array)
        call->payload = (struct payload){PAYLOAD_JOB, .job = view_unmade(call->core, array, id)};
    return array;
}

/* A member that was never made is not found, and `*id` is then its id. */
static struct job *resolve_job(struct serving *call, const struct by_reference *by, struct id *id)
{
    const struct catalog *catalog = &call->core->jobs.catalog;
    bool is_id = id_parse(by->reference, id);
    if (is_id && (job_find(call->core, *id) || id_is_a_members(*id)))
        return get_job(call, *id);
    *id = (struct id){{0}};
    return AS_JOB(resolve(call, catalog, by->reference));
}

/* A member that still waits for its turn is made. */
static struct job *get_or_make_job(struct serving *call, struct id id)
{
    return get_job(call, id) ?: get_unmade(call, id) ? array_make_early(call->core, id) : NULL;
}

static bool serve_job_show(struct serving *call)
{
    struct id id;
    struct job *job = resolve_job(call, &call->operation->job_show, &id);
    if (job)
        call->payload = (struct payload){PAYLOAD_JOB, .job = view_job(call->core, job)};
    return job || show_unmade(call, id);
}

static bool serve_job_explain(struct serving *call)
{
    struct id id;
    struct job *job = resolve_job(call, &call->operation->job_explain, &id);
    if (!job && !show_unmade(call, id))
        return false;
    const struct job_view *unmade = &call->payload.job;
    struct job_explanation explanation =
        job ? view_job_explanation(call->core, job)
            : (struct job_explanation){
                  .id = id, .name = unmade->name, .state = unmade->state, .reason = unmade->reason};
    call->payload = (struct payload){PAYLOAD_JOB_EXPLANATION, .job_explanation = explanation};
    return true;
}

/* Not even an administrator may, for a user's command would run with the administrator's rights. */
static bool may_rerun(struct serving *call, const struct job *job)
{
    const struct user *user = user_of(call->core, &job->entry);
    return !user || user == call->identity.user ||
           fail(call->error, ERROR_REFUSED, "job %s belongs to %s, and a rerun would run as you",
                entry_title(&job->entry).text, user->record->name);
}

static bool serve_job_rerun(struct serving *call)
{
    struct coordinator *core = call->core;
    const struct rerun_job *rerun = &call->operation->job_rerun;
    struct by_id named[] = {{rerun->id}, {rerun->original}, {rerun->own_group}};
    if (!job_find(core, rerun->id) && core->counters.filed_revision &&
        !recall_ids(call, (struct by_id_list){named, COUNT_OF(named)}))
        return false;
    if (job_find(core, rerun->id))
        return true;
    const struct job *original =
        check_new_id(call, rerun->id) ? get_job(call, rerun->original) : NULL;
    struct submit_job submit;
    return original && may_rerun(call, original) &&
           rerun_prepare(core, original, rerun, &core->work->scratch, &submit, call->error) &&
           claim_job(call, &submit.spec) &&
           job_submit(core, call->caller.peer->owner, &submit, call->error);
}

/* Anybody may lower their job's priority, even from one that an administrator gave it. */
static bool may_have_priority(struct serving *call, const struct job *job,
                              struct maybe_int priority)
{
    const struct group_spec *group = job->spec->own_group;
    return !priority.set || !group || priority.value <= group->priority ||
           access_check_priority(&call->identity, priority.value, call->error);
}

static bool serve_job_update(struct serving *call)
{
    const struct update_job *update = &call->operation->job_update;
    struct job *job = get_or_make_job(call, update->id);
    if (!job)
        return false;
    if (!is_recent(call, call->core->counters.updated_revision))
        return job_update_is_done(job, update);
    struct maybe_int limit_ms = update->time_limit_ms;
    return may_have_priority(call, job, update->priority) &&
           (call->identity.admin || !limit_ms.set ||
            team_bound_time_limit(call->core, call->identity.user, &limit_ms, call->error)) &&
           job_update(call->core, job, update, call->error);
}

static bool serve_job_wait(struct serving *call)
{
    const struct wait_job *terms = &call->operation->job_wait;
    if (!duration_check(terms->timeout_ms.value, "timeout", call->error))
        return false;
    struct job *job = get_or_make_job(call, terms->id);
    if (!job)
        return show_unmade(call, terms->id);
    call->deferred = true;
    wait_for_job(call->core, call->caller, &job->entry, terms);
    return true;
}

static bool serve_job_cancel(struct serving *call)
{
    struct id id = call->operation->job_cancel.id;
    struct job *job = get_job(call, id);
    struct job *array = job ? NULL : get_unmade(call, id);
    if (job)
        job_stop(call->core, job, STOP_CANCELLED, EXIT_LOST, "it was cancelled");
    else if (array)
        array_cancel(call->core, array,
                     &(struct index_list){(uint32_t[]){member_index(id), member_index(id)}, 2});
    return job || array;
}

static bool serve_array_cancel(struct serving *call)
{
    const struct array_part *part = &call->operation->array_cancel;
    struct job *job = get_job(call, part->id);
    if (!job)
        return false;
    if (!job_array(job))
        return fail(call->error, ERROR_REFUSED, "job %s is not an array", job_title(job).text);
    if (!ranges_are_sound(&part->ranges))
        return fail(call->error, ERROR_INVALID, "the indices are not rising ranges");
    bool has_any = false;
    EACH_RANGE (range, part->ranges) {
        const struct index_list *all = &job->spec->array->ranges;
        uint32_t place = ranges_seek(all, range[0]);
        has_any |= place < all->count && all->items[place] <= range[1];
    }
    if (has_any)
        array_cancel(call->core, job, &part->ranges);
    return has_any || fail(call->error, ERROR_NOT_FOUND, "array %s has none of those indices",
                           job_title(job).text);
}

static bool serve_job_detach(struct serving *call)
{
    struct id id = call->operation->job_detach.id;
    struct job *job = get_job(call, id) ?: get_unmade(call, id);
    if (job)
        array_detach(call->core, job);
    return job;
}

static bool serve_job_forget(struct serving *call)
{
    struct job *job = get_job(call, call->operation->job_forget.id);
    if (job)
        retention_forget_members(call->core, job);
    return job ? job_forget(call->core, job, call->error)
               : !call->held && call->repeated && call->error->code == ERROR_NOT_FOUND;
}

static const struct handler {
    bool (*serve)(struct serving *call);
    enum rule rule;
    bool shows;          /* whatever can be scheduled is scheduled first */
    bool needs_no_store; /* it is served even while the store fails */
} HANDLERS[] = {
    [OPERATION_STATUS] = {.serve = serve_status,
                          .rule = RULE_ANYONE,
                          .shows = true,
                          .needs_no_store = true},
    [OPERATION_EVENTS] = {.serve = serve_events, .rule = RULE_ANYONE},
    [OPERATION_GOODBYE] = {.serve = serve_goodbye, .rule = RULE_ANYONE},
    [OPERATION_SHUT_DOWN] = {.serve = serve_shut_down, .rule = RULE_ADMINISTRATORS},
    [OPERATION_WHOAMI] = {.serve = serve_whoami, .rule = RULE_ANYONE},
    [OPERATION_USER_ADD] = {.serve = serve_user_add, .rule = RULE_ADMINISTRATORS},
    [OPERATION_USER_LIST] = {.serve = serve_user_list, .rule = RULE_ANYONE},
    [OPERATION_USER_SET] = {.serve = serve_user_set, .rule = RULE_ADMINISTRATORS},
    [OPERATION_USER_REVOKE] = {.serve = serve_user_revoke, .rule = RULE_ADMINISTRATORS},
    [OPERATION_NODE_LIST] = {.serve = serve_node_list, .rule = RULE_ANYONE, .shows = true},
    [OPERATION_NODE_SHOW] = {.serve = serve_node_show, .rule = RULE_ANYONE, .shows = true},
    [OPERATION_NODE_REMOVE] = {.serve = serve_node_remove, .rule = RULE_ADMINISTRATORS},
    [OPERATION_NODE_DRAIN] = {.serve = serve_drain_or_resume, .rule = RULE_ADMINISTRATORS},
    [OPERATION_NODE_RESUME] = {.serve = serve_drain_or_resume, .rule = RULE_ADMINISTRATORS},
    [OPERATION_NODE_ASK] = {.serve = serve_node_ask, .rule = RULE_OWNER},
    [OPERATION_GROUP_CREATE] = {.serve = serve_group_create, .rule = RULE_ANYONE},
    [OPERATION_GROUP_LIST] = {.serve = serve_group_list, .rule = RULE_ANYONE, .shows = true},
    [OPERATION_GROUP_SHOW] = {.serve = serve_group_show, .rule = RULE_ANYONE, .shows = true},
    [OPERATION_GROUP_EXPLAIN] = {.serve = serve_group_explain, .rule = RULE_ANYONE, .shows = true},
    [OPERATION_GROUP_WAIT] = {.serve = serve_group_wait, .rule = RULE_ANYONE},
    [OPERATION_GROUP_RESIZE] = {.serve = serve_group_resize, .rule = RULE_OWNER},
    [OPERATION_GROUP_REMOVE] = {.serve = serve_group_remove, .rule = RULE_OWNER},
    [OPERATION_TOP] = {.serve = serve_top, .rule = RULE_ANYONE, .shows = true},
    [OPERATION_USAGE] = {.serve = serve_usage, .rule = RULE_ANYONE, .shows = true},
    [OPERATION_TEAM_SET] = {.serve = serve_team_set, .rule = RULE_ADMINISTRATORS},
    [OPERATION_TEAM_LIST] = {.serve = serve_team_list, .rule = RULE_ANYONE, .shows = true},
    [OPERATION_TEAM_REMOVE] = {.serve = serve_team_remove, .rule = RULE_ADMINISTRATORS},
    [OPERATION_JOB_SUBMIT] = {.serve = serve_job_submit, .rule = RULE_OWNER},
    [OPERATION_JOB_RERUN] = {.serve = serve_job_rerun, .rule = RULE_OWNER},
    [OPERATION_JOB_UPDATE] = {.serve = serve_job_update, .rule = RULE_OWNER},
    [OPERATION_JOB_EXPLAIN] = {.serve = serve_job_explain, .rule = RULE_ANYONE, .shows = true},
    [OPERATION_JOB_LIST] = {.serve = serve_job_list, .rule = RULE_ANYONE, .shows = true},
    [OPERATION_JOB_SHOW] = {.serve = serve_job_show, .rule = RULE_ANYONE, .shows = true},
    [OPERATION_JOB_WAIT] = {.serve = serve_job_wait, .rule = RULE_ANYONE},
    [OPERATION_JOB_CANCEL] = {.serve = serve_job_cancel, .rule = RULE_OWNER},
    [OPERATION_ARRAY_CANCEL] = {.serve = serve_array_cancel, .rule = RULE_OWNER},
    [OPERATION_JOB_DETACH] = {.serve = serve_job_detach, .rule = RULE_OWNER},
    [OPERATION_JOB_FORGET] = {.serve = serve_job_forget, .rule = RULE_OWNER},
};

/* For a change that has made no event, which would have put its author in the log. */
static void log_change(const struct serving *call, const char *author)
{
    const struct operation *operation = call->operation;
    const struct question *question = &operation->node_ask.question;
    if (operation->kind == OPERATION_NODE_ASK && question->kind == QUESTION_SEND_SIGNAL)
        log_info("job %s is sent signal %u on node %s (by %s)",
                 id_text(question->send_signal.job).text, question->send_signal.signal,
                 operation->node_ask.node, author);
    else if (operation_changes(operation) && !call->deferred &&
             operation->kind != OPERATION_GOODBYE)
        log_info("%s%s%s (by %s)", operation_schema.fields[operation->kind - 1].name,
                 id_is_set(call->subject) ? " of " : "",
                 id_is_set(call->subject) ? id_text(call->subject).text : "", author);
}

static bool serve(struct serving *call)
{
    enum operation_kind kind = call->operation->kind;

    if (journal_is_failing(call->core) && !HANDLERS[kind].needs_no_store)
        return fail(call->error,
                    call->repeated && operation_changes(call->operation) ? ERROR_UNDECIDED
                                                                         : ERROR_UNAVAILABLE,
                    "%s", call->core->journal.failure.message);

    call->rule = HANDLERS[kind].rule;
    if (!access_identify(call->core, call->caller.peer->principal, &call->identity, call->error) ||
        !access_check_rule(&call->identity, call->rule, call->operation, call->error))
        return false;
    /* A copy, since a change to the caller's own record replaces their name. */
    char author[MAX_NAME_BYTES + 1];
    snprintf(author, sizeof(author), "%s", identity_name(&call->identity));
    int64_t events = call->core->counters.event;
    call->core->users.author = author;
    bool served = HANDLERS[kind].serve(call);
    call->core->users.author = NULL;
    if (served && events == call->core->counters.event)
        log_change(call, author);
    return served;
}

enum rule operation_rule(enum operation_kind kind)
{
    return HANDLERS[kind].rule;
}

bool call_shows(const struct call *call)
{
    return !call->withdrawn && HANDLERS[call->operation.kind].shows;
}

bool call_serve(struct coordinator *core, struct peer *peer, const struct call *call,
                bool in_newest_poll)
{
    struct error error;
    struct serving serving = {.core = core,
                              .caller = {peer, call->number},
                              .operation = &call->operation,
                              .since = call->since,
                              .first_sending = in_newest_poll && !call->repeated &&
                                               call->since >= peer->opened_revision,
                              .repeated = call->repeated,
                              .error = &error};
    if (call->withdrawn) {
        wait_withdraw(core, serving.caller);
    } else if (!call_check(call, &error) || !serve(&serving)) {
        if (!serving.held)
            peer_reply(core, serving.caller, &error, NULL);
        return !serving.held;
    }
    if (!serving.deferred)
        peer_reply(core, serving.caller, NULL, serving.payload.kind ? &serving.payload : NULL);
    return true;
}
