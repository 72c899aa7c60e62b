/*
 * What a client and the coordinator say to each other. The envelope's sender is the client's id,
 * which owns what it makes unless that is detached.
 *
 * Each poll carries any number of calls, which are served in order. The newest poll is parked until
 * results are ready or CLIENT_HEARTBEAT_MS has passed, and is answered once; so a client that waits
 * for results polls again when its newest poll has been answered. A connection's calls end with it:
 * on the next one the client repeats those that have no result, which is always safe.
 */
#pragma once

#include "protocol/queries.h"
#include "protocol/shares.h"
#include "protocol/users.h"
#include "protocol/views.h"

enum {
    CLIENT_HEARTBEAT_MS = 1000,
    MAX_CALLS_IN_FLIGHT = 1 << 17, /* on one connection, waits included; past it, it is closed */
};

/* clang-format off */
/* A name, an id or a unique prefix of one. Calls that change something take only ids. */
SCHEMA_STRUCT(by_reference, (TEXT, reference, MAX_NAME_BYTES));

/* Where a listing goes on. A zero one is the start, or, in a page, the end. */
SCHEMA_STRUCT(page_cursor, (INT, serial, ), (ID, id, ));

SCHEMA_STRUCT(listing,
    (STRUCT, after, page_cursor),
    (BOOL, all, ),                 /* removed groups and ended jobs too; nodes are always all */
    (TEXT, state, MAX_NAME_BYTES), /* only this one, ended or not */
    (TEXT, name, MAX_NAME_BYTES),  /* likewise */
    (TEXT, user, MAX_NAME_BYTES),
    (ID, group, ),                 /* only the jobs in this one */
    (BOOL, mine, ));               /* `user` is the caller's login, for which a token's name counts */

SCHEMA_STRUCT(create_group, (ID, id, ), (STRUCT, spec, group_spec));

/* Until CREATED. GONE if it is removed; TIMEOUT, with the reason, if the time runs out. */
SCHEMA_STRUCT(wait_group,
    (ID, id, ),
    (MAYBE_INT, timeout_ms, ),
    (BOOL, remove_on_timeout, ), /* unless it has ever been CREATED, and so may be in use */
    (BOOL, grown, ),  /* and until the bundles added by a resize are placed */
    (BOOL, view, ));  /* give the group, on a refusal too */

SCHEMA_STRUCT(resize_group,
    (ID, id, ),
    (ID, change, ), /* chosen by the client, so that a repeat is recognised */
    (LIST, add, bundle_run),
    (INDEXES, drop, ));

SCHEMA_STRUCT(submit_job,
    (ID, id, ),
    (STRUCT, spec, job_spec),
    (BOOL, outlives_silence, )); /* while its owner is only silent, it runs on as if detached */

/* Submits the job `original` again, with the caller's own part of a spec. */
SCHEMA_STRUCT(rerun_job,
    (ID, id, ),
    (ID, original, ),
    (ID, own_group, ), /* the id for it, should the job have one */
    (TEXT, user, MAX_NAME_BYTES),
    (BOOL, detached, ),
    (BOOL, outlives_silence, ),
    (TEXTS, environment, MAX_MESSAGE_BYTES),
    (TEXTS, overrides, MAX_MESSAGE_BYTES)); /* after the original's */

/* What is unset stays as it is. */
SCHEMA_STRUCT(update_job, (ID, id, ), (MAYBE_INT, priority, ), (MAYBE_INT, time_limit_ms, ));
SCHEMA_STRUCT(some_jobs, (LIST, jobs, by_id));
SCHEMA_STRUCT(array_part, (ID, id, ), (INDEXES, ranges, ));

/* Until the job has ended, or an attempt of at least that number has started. Gives the job. */
SCHEMA_STRUCT(wait_job, (ID, id, ), (MAYBE_INT, attempt, ), (MAYBE_INT, timeout_ms, ));

/* With no resource and device: the whole node. A resume of the whole node resumes its devices too. */
SCHEMA_STRUCT(drain_node,
    (ID, id, ),
    (TEXT, resource, MAX_NAME_BYTES),
    (TEXT, device, MAX_NAME_BYTES),
    (TEXT, reason, MAX_SENTENCE_BYTES),
    (MAYBE_INT, deadline_ms, )); /* from now */

/* To the live node of that name: GONE if there is none, UNAVAILABLE if it does not answer. */
SCHEMA_STRUCT(ask_agent, (TEXT, node, MAX_NAME_BYTES), (STRUCT, question, question));

/* The remembered events after `seq`. Without one: none, but where the stream stands. */
SCHEMA_STRUCT(read_events, (MAYBE_INT, after, ));

SCHEMA_STRUCT(shut_down, (BOOL, force, )); /* without force it is refused while ranks run */

SCHEMA_STRUCT(no_fields, (BOOL, unused, ));

/* After each: the kind of its result, if it has one. */
SCHEMA_UNION(operation, OPERATION_NONE,
    (OPERATION_STATUS, status, no_fields),                  /* status */
    (OPERATION_EVENTS, events, read_events),                /* events */
    (OPERATION_GOODBYE, goodbye, no_fields),                /* ends what this client owns */
    (OPERATION_SHUT_DOWN, shut_down, shut_down),
    (OPERATION_BACKUP, backup, read_backup),                /* backup */
    (OPERATION_WHOAMI, whoami, no_fields),                  /* user */
    (OPERATION_USER_ADD, user_add, change_user),            /* new_user */
    (OPERATION_USER_LIST, user_list, no_fields),            /* users */
    (OPERATION_USER_SET, user_set, change_user),            /* user */
    (OPERATION_USER_REVOKE, user_revoke, change_user),      /* user */
    (OPERATION_NODE_LIST, node_list, listing),              /* nodes */
    (OPERATION_NODE_SHOW, node_show, by_reference),         /* node */
    (OPERATION_NODE_REMOVE, node_remove, by_id),
    (OPERATION_NODE_DRAIN, node_drain, drain_node),
    (OPERATION_NODE_RESUME, node_resume, drain_node),
    (OPERATION_NODE_ASK, node_ask, ask_agent),              /* answer */
    (OPERATION_GROUP_CREATE, group_create, create_group),
    (OPERATION_GROUP_LIST, group_list, listing),            /* groups */
    (OPERATION_GROUP_SHOW, group_show, by_reference),       /* group */
    (OPERATION_GROUP_EXPLAIN, group_explain, by_reference), /* explanation */
    (OPERATION_GROUP_WAIT, group_wait, wait_group),         /* group, if asked for */
    (OPERATION_GROUP_RESIZE, group_resize, resize_group),   /* resized */
    (OPERATION_GROUP_REMOVE, group_remove, by_id),
    (OPERATION_TOP, top, listing),                          /* top */
    (OPERATION_USAGE, usage, read_usage),                   /* usage */
    (OPERATION_TEAM_SET, team_set, set_team),
    (OPERATION_TEAM_LIST, team_list, no_fields),            /* teams */
    (OPERATION_TEAM_REMOVE, team_remove, by_reference),     /* by its name */
    (OPERATION_JOB_SUBMIT, job_submit, submit_job),
    (OPERATION_JOB_RERUN, job_rerun, rerun_job),
    (OPERATION_JOB_UPDATE, job_update, update_job),
    (OPERATION_JOB_EXPLAIN, job_explain, by_reference),     /* job_explanation */
    (OPERATION_JOB_LIST, job_list, listing),                /* jobs, but no bare leases */
    (OPERATION_JOB_SHOW, job_show, by_reference),           /* job */
    (OPERATION_JOB_WAIT, job_wait, wait_job),               /* job, on TIMEOUT too */
    (OPERATION_JOB_CANCEL, job_cancel, by_id),              /* also gives a bare lease back */
    (OPERATION_JOBS_CANCEL, jobs_cancel, some_jobs),        /* all that are live, or none */
    (OPERATION_ARRAY_CANCEL, array_cancel, array_part),     /* its jobs of those indices */
    (OPERATION_JOB_DETACH, job_detach, by_id),
    (OPERATION_JOB_FORGET, job_forget, by_id));             /* an ended one, and its output */

/*
 * `since` is the newest revision that the client had seen when it first sent the call. A create,
 * submit, rerun, update, resize, drain or resume that could be the repeat of one that is forgotten is
 * refused as STALE. A client that has sent it only once knows better, and sends it again with the
 * revision that came with the refusal.
 *
 * A call that is refused has no effect, then or later. While the store cannot be written, a repeated
 * change is therefore answered UNDECIDED, and the client goes on repeating it.
 *
 * A call with anything in it that the coordinator does not know is refused: see call_check.
 */
SCHEMA_STRICT_STRUCT(call,
    (INT, number, ),
    (INT, since, ),
    (STRUCT, operation, operation),
    (BOOL, repeated, ),    /* it was sent before, and may have taken effect then */
    (BOOL, withdrawn, ));  /* in place of an operation: ends the wait of the same number */

/* A connection's first poll is answered at once, so that the client learns the revision. */
SCHEMA_STRUCT(client_poll, (INT, number, ), (LIST, calls, call));

SCHEMA_STRUCT(node_page, (LIST, items, node_view), (STRUCT, next, page_cursor));
SCHEMA_STRUCT(group_page, (LIST, items, group_view), (STRUCT, next, page_cursor));
SCHEMA_STRUCT(job_page, (LIST, items, job_view), (STRUCT, next, page_cursor));
SCHEMA_STRUCT(top_page, (LIST, items, top_row), (STRUCT, next, page_cursor));

/* Also what is broadcast to watchers, at least once a heartbeat. */
SCHEMA_STRUCT(event_page, (LIST, items, event), (INT, newest, ));

SCHEMA_STRUCT(resized, (COUNT, first_added, MAX_BUNDLES));

SCHEMA_UNION(payload, PAYLOAD_NONE,
    (PAYLOAD_STATUS, status, status_view),
    (PAYLOAD_EVENTS, events, event_page),
    (PAYLOAD_BACKUP, backup, backup_piece),
    (PAYLOAD_USER, user, user_view),
    (PAYLOAD_USERS, users, user_page),
    (PAYLOAD_NEW_USER, new_user, new_user),
    (PAYLOAD_NODES, nodes, node_page),
    (PAYLOAD_NODE, node, node_view),
    (PAYLOAD_ANSWER, answer, answer),
    (PAYLOAD_GROUPS, groups, group_page),
    (PAYLOAD_GROUP, group, group_view),
    (PAYLOAD_EXPLANATION, explanation, explanation),
    (PAYLOAD_JOB_EXPLANATION, job_explanation, job_explanation),
    (PAYLOAD_RESIZED, resized, resized),
    (PAYLOAD_TOP, top, top_page),
    (PAYLOAD_USAGE, usage, usage_page),
    (PAYLOAD_TEAMS, teams, team_page),
    (PAYLOAD_JOBS, jobs, job_page),
    (PAYLOAD_JOB, job, job_view));

SCHEMA_STRUCT(result, (INT, number, ), (STRUCT, refusal, refusal), (MAYBE, payload, payload));

/* The answer to a poll. The envelope's sender is the cluster's id. */
SCHEMA_STRUCT(results,
    (INT, poll, ),
    (INT, revision, ),
    (LIST, items, result),
    (MAYBE, shut_out, refusal)); /* in place of all that: the client's token is no longer good */
/* clang-format on */

static inline bool operation_changes(const struct operation *operation)
{
    switch (operation->kind) {
    case OPERATION_GOODBYE:
    case OPERATION_SHUT_DOWN:
    case OPERATION_USER_ADD:
    case OPERATION_USER_SET:
    case OPERATION_USER_REVOKE:
    case OPERATION_NODE_REMOVE:
    case OPERATION_NODE_DRAIN:
    case OPERATION_NODE_RESUME:
    case OPERATION_GROUP_CREATE:
    case OPERATION_GROUP_RESIZE:
    case OPERATION_GROUP_REMOVE:
    case OPERATION_TEAM_SET:
    case OPERATION_TEAM_REMOVE:
    case OPERATION_JOB_SUBMIT:
    case OPERATION_JOB_RERUN:
    case OPERATION_JOB_UPDATE:
    case OPERATION_JOB_CANCEL:
    case OPERATION_JOBS_CANCEL:
    case OPERATION_ARRAY_CANCEL:
    case OPERATION_JOB_DETACH:
    case OPERATION_JOB_FORGET:
        return true;
    default:
        return operation->kind == OPERATION_GROUP_WAIT && operation->group_wait.remove_on_timeout;
    }
}
