/* Operations on the cluster as a whole, and on its nodes. */
#include "coordinator/core/api/broadcasts.h"
#include "coordinator/core/api/handlers.h"
#include "coordinator/core/api/owners.h"
#include "coordinator/core/api/shutdown.h"
#include "coordinator/core/api/waits.h"
#include "coordinator/core/cluster/blame.h"
#include "coordinator/core/cluster/drains.h"
#include "coordinator/core/cluster/health.h"
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/report/status.h"
#include "coordinator/core/report/top.h"
#include "coordinator/core/report/views.h"

bool serve_status(struct serving *call)
{
    call->payload = (struct payload){PAYLOAD_STATUS, .status = view_status(call->core)};
    return true;
}

bool serve_events(struct serving *call)
{
    struct maybe_int after = call->operation->events.after;
    call->payload = (struct payload){
        PAYLOAD_EVENTS, .events = events_between(call->core, after.set ? after.value : INT64_MAX,
                                                 call->core->counters.event)};
    return true;
}

bool serve_goodbye(struct serving *call)
{
    owner_end(call->core, call->caller.peer->owner, "left");
    return true;
}

bool serve_shut_down(struct serving *call)
{
    return call_is_recent(call, call->core->loaded_revision + 1) &&
           core_shut_down(call->core, call->operation->shut_down.force, call->error);
}

bool serve_node_list(struct serving *call)
{
    return call_list(call, &call->core->nodes.catalog, &call->operation->node_list);
}

bool serve_node_show(struct serving *call)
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
    return AS_NODE(call_guard(call, catalog_get(&call->core->nodes.catalog, id, call->error)));
}

bool serve_node_remove(struct serving *call)
{
    struct node *node = get_node(call, call->operation->node_remove.id);
    if (node)
        node_remove(call->core, node);
    return node;
}

bool serve_drain_or_resume(struct serving *call)
{
    bool drain = call->operation->kind == OPERATION_NODE_DRAIN;
    const struct drain_node *terms =
        drain ? &call->operation->node_drain : &call->operation->node_resume;
    struct node *node = get_node(call, terms->id);
    if (!node)
        return false;
    bool done = call_is_recent(call, call->core->counters.drained_revision)
                    ? (drain ? drain_begin : drain_end)(call->core, node, terms, call->error)
                    : drain_is_done(call->core, node, terms, drain);
    if (done && !drain)
        blame_clear(call->core, node, "it was resumed by an operator");
    if (done)
        health_heed_operator(call->core, node->spec->name, drain ? NULL : terms);
    return done;
}

bool serve_node_ask(struct serving *call)
{
    struct ask_agent ask = call->operation->node_ask;
    if (!call->identity.admin && ask.question.kind != QUESTION_INSPECT) {
        const struct job *job = call_get_job(call, question_job(&ask.question));
        if (!job)
            return false;
        if (ask.question.kind == QUESTION_READ_OUTPUT)
            ask.question.read_output.account = job->spec->launch.account;
    }
    call->deferred = wait_for_answer(call->core, call->caller, &ask, call->error);
    return call->deferred;
}

bool serve_top(struct serving *call)
{
    struct listing listing = call_listing(call, call->operation->top);
    call->payload = (struct payload){PAYLOAD_TOP, .top = view_top(call->core, &listing)};
    return true;
}

bool serve_backup(struct serving *call)
{
    const struct read_backup *read = &call->operation->backup;
    const struct history_found *found = call->core->history.found;
    if (!found)
        return call_recall(call, (struct history_search){SEARCH_BACKUP, .backup = *read});
    if (found->failure.code)
        return fail(call->error, found->failure.code, "%s", found->failure.message);
    if (found->backup.size && read->offset == 0)
        log_info("a copy of the store, of %lld bytes, goes to %s", (long long)found->backup.size,
                 identity_name(&call->identity));
    call->payload = (struct payload){PAYLOAD_BACKUP, .backup = found->backup};
    return true;
}
