/* The table of operations, with who may call each, and the steps that every call goes through. */
#include "coordinator/core/api/operations.h"
#include "coordinator/core/api/handlers.h"
#include "coordinator/core/api/results.h"
#include "coordinator/core/api/waits.h"
#include "protocol/checks.h"

#include <stdio.h>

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
    [OPERATION_BACKUP] = {.serve = serve_backup, .rule = RULE_ADMINISTRATORS},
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
    [OPERATION_JOBS_CANCEL] = {.serve = serve_jobs_cancel, .rule = RULE_OWNER},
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
