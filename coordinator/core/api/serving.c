/* A call that needs the history is held, and served again when the search is done. */
#include "coordinator/core/api/serving.h"
#include "coordinator/core/report/views.h"

bool call_recall(struct serving *call, struct history_search search)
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

bool call_recall_ids(struct serving *call, struct by_id_list ids)
{
    return call_recall(call, (struct history_search){SEARCH_IDS, .ids.ids = ids});
}

struct entry *call_guard(struct serving *call, struct entry *entry)
{
    if (entry)
        call->subject = entry->id;
    bool may = !entry || call->rule != RULE_OWNER ||
               access_check_owner(call->core, &call->identity, entry, call->error);
    return may ? entry : NULL;
}

struct entry *call_get(struct serving *call, const struct catalog *catalog, struct id id)
{
    bool is_decided = catalog_find(catalog, id) || !history_count(call->core, catalog) ||
                      call_recall_ids(call, (struct by_id_list){&(struct by_id){id}, 1});
    return is_decided ? call_guard(call, catalog_get(catalog, id, call->error)) : NULL;
}

struct entry *call_resolve(struct serving *call, const struct catalog *catalog,
                           const char *reference)
{
    struct history_search search = catalog_search_for(catalog, reference);
    bool is_decided =
        !search.kind || !history_count(call->core, catalog) || call_recall(call, search);
    return is_decided ? call_guard(call, catalog_resolve(catalog, reference, call->error)) : NULL;
}

struct listing call_listing(const struct serving *call, struct listing listing)
{
    if (listing.mine && call->identity.user)
        listing.user = identity_name(&call->identity);
    return listing;
}

bool call_list(struct serving *call, const struct catalog *catalog, const struct listing *asked)
{
    struct page_query query;
    if (!page_query_make(catalog, call_listing(call, *asked), &query, call->error))
        return false;
    struct history_search search = view_page_search(call->core, &query);
    if (search.kind && !call_recall(call, search))
        return false;
    call->payload = view_page(call->core, &query);
    return true;
}

/* Whether it may be a repeat from before the change at `revision`. */
static bool may_predate(const struct serving *call, int64_t revision)
{
    /* A revision that is still to come was seen in a store that has been lost. */
    return call->since > call->core->counters.revision ||
           (!call->first_sending && call->since < revision);
}

bool call_is_recent(const struct serving *call, int64_t revision)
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

bool call_recall_named(struct serving *call, struct id id, struct id group,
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
           call_recall_ids(call, ids);
}

bool call_has_room(const struct serving *call)
{
    const struct error *lack = &call->core->journal.lack_of_room;
    return !lack->code || fail(call->error, lack->code, "%s", lack->message);
}

bool call_check_new_id(const struct serving *call, struct id id)
{
    if (!id_is_set(id))
        return fail(call->error, ERROR_INVALID, "an id is missing");
    if (id_is_a_members(id))
        return fail(call->error, ERROR_INVALID, "that id is kept for the jobs of an array");
    return call_is_recent(call, call->core->counters.forgotten_revision) && call_has_room(call);
}

struct job *call_get_job(struct serving *call, struct id id)
{
    const struct catalog *catalog = &call->core->jobs.catalog;
    struct by_id_list ids = {ARENA_NEW(&call->core->work->scratch, struct by_id, 2), 0};
    if (!add_job_ids(call, &ids, (struct by_id_list){&(struct by_id){id}, 1}) &&
        history_count(call->core, catalog) && !call_recall_ids(call, ids))
        return NULL;
    struct job *job = job_find(call->core, id);
    return AS_JOB(call_guard(call, job ? &job->entry : catalog_get(catalog, id, call->error)));
}
