/*
 * What an agent and the coordinator say to each other. The envelope's sender is the node's id.
 *
 * An agent opens a session with `join`, and then polls. Within a session, commands and reports are
 * each numbered from 1, sent once and applied in order; repeats are skipped. Nothing is resent:
 * a gap, a new connection or a new epoch leads to a new session. That starts with the agent's
 * inventory, from which the coordinator works out again every command that is still needed.
 */
#pragma once

#include "protocol/health_messages.h"
#include "protocol/queries.h"
#include "protocol/usage.h"

enum {
    MAX_PREDECESSORS = 16,
};

/* clang-format off */
/* One reservation of one bundle. The attempt is (epoch, number), so a key is never used twice. */
SCHEMA_STRUCT(bundle_key,
    (ID, group, ),
    (INT, epoch, ),
    (COUNT, number, UINT32_MAX),
    (COUNT, index, MAX_BUNDLES));

/* One round of a job's leases. A round that is withdrawn before it starts is not an attempt. */
SCHEMA_STRUCT(round_key, (ID, job, ), (COUNT, round, UINT32_MAX));

SCHEMA_STRUCT(prepare_command,
    (STRUCT, key, bundle_key),
    (MAP, resources, resource),
    (INDEXES, picks, ));

SCHEMA_STRUCT(lease_command,
    (STRUCT, key, round_key),
    (COUNT, rank, MAX_BUNDLES),
    (COUNT, attempt, UINT32_MAX), /* what this round will be if it starts */
    (STRUCT, bundle, bundle_key),
    (MAP, resources, resource),
    (INDEXES, picks, ),
    (BOOL, wants_port, ));        /* set a free port aside until the lease ends */

/* For the ranks of one role, these take the place of the start command's own. */
SCHEMA_STRUCT(role_start,
    (STRUCT, role, role),
    (COUNT, first_rank, MAX_BUNDLES),
    (COUNT, node_rank, MAX_BUNDLES),
    (COUNT, node_count, MAX_BUNDLES),
    (TEXT, master_address, MAX_NAME_BYTES),
    (COUNT, master_port, UINT16_MAX),
    (ENUM, gpu_visibility, gpu_visibility),
    (BOOL, one_rank_a_node, ));

/* Starts the round's HELD leases on this node. Local ranks follow the order of their ranks. */
SCHEMA_STRUCT(start_command,
    (STRUCT, key, round_key),
    (STRUCT, launch, launch),
    (COUNT, world_size, MAX_BUNDLES),
    (COUNT, node_rank, MAX_BUNDLES),
    (COUNT, node_count, MAX_BUNDLES),
    (TEXT, node_address, MAX_NAME_BYTES), /* this node, as the job's other nodes reach it */
    (TEXT, master_address, MAX_NAME_BYTES),
    (COUNT, master_port, UINT16_MAX),
    (LIST, roles, role_start),
    (COUNT, restarts, UINT32_MAX),
    (COUNT, max_restarts, INT32_MAX),
    (TIME, deadline, ),                   /* of its time limit, if it has one */
    (BOOL, one_rank_a_node, ),            /* as the job was asked for, and not by chance */
    (BOOL, sees_bundle, ));               /* its ranks reserve nothing, and see their bundles' GPUs */

/* Asks for how long the round's running ranks have written nothing. The time comes back. */
SCHEMA_STRUCT(listen_command, (STRUCT, key, round_key), (INT, asked_us, ));

/* Every command can be repeated. Each says here what it makes the agent report. */
SCHEMA_UNION(command, COMMAND_NONE,
    (COMMAND_PREPARE, prepare, prepare_command), /* PREPARED, or REFUSED */
    (COMMAND_COMMIT, commit, bundle_key),        /* COMMITTED, or REFUSED if it is not held */
    (COMMAND_ABORT, abort, bundle_key),          /* GONE */
    (COMMAND_RELEASE, release, bundle_key),      /* its leases ENDED, and then GONE */
    (COMMAND_LEASE, lease, lease_command),       /* HELD, or ENDED as refused */
    (COMMAND_START, start, start_command),       /* each lease RUNNING, and in time ENDED */
    (COMMAND_LISTEN, listen, listen_command),    /* their silence */
    (COMMAND_SIGNAL, signal, send_signal),       /* nothing */
    (COMMAND_STOP, stop, round_key),             /* each lease ENDED, once its processes are gone */
    (COMMAND_EXAMINE, examine, round_key),       /* nothing: the round has failed on another node */
    (COMMAND_VERDICTS, verdicts, gpu_verdicts),  /* the node's health, if that changes */
    (COMMAND_FORGET, forget, round_key),         /* nothing: stops them, and drops them once ENDED */
    (COMMAND_PURGE, purge, by_id));              /* nothing: deletes a job's output */

SCHEMA_ENUM(bundle_status,
    (BUNDLE_PREPARED, "PREPARED"),
    (BUNDLE_COMMITTED, "COMMITTED"),
    (BUNDLE_RELEASING, "RELEASING"),
    (BUNDLE_GONE, "GONE"),
    (BUNDLE_REFUSED, "REFUSED"));

SCHEMA_STRUCT(bundle_report,
    (STRUCT, key, bundle_key),
    (ENUM, status, bundle_status),
    (MAP, resources, resource), /* these two only in an inventory, or when it has shrunk */
    (INDEXES, picks, ));

SCHEMA_ENUM(lease_status, (LEASE_HELD, "HELD"), (LEASE_RUNNING, "RUNNING"), (LEASE_ENDED, "ENDED"));

SCHEMA_ENUM(lease_end,
    (END_EXITED, "exited"),   /* by itself, or it could not start (126, 127) */
    (END_STOPPED, "stopped"), /* after stop, forget or release */
    (END_REFUSED, "refused"), /* never held */
    (END_NO_PORT, "no port"), /* never held either: no port was free for MASTER_PORT */
    (END_FENCED, "fenced"),
    (END_LOST, "lost"));      /* its supervisor was killed, or the agent is stopping */

SCHEMA_STRUCT(lease_report,
    (STRUCT, key, round_key),
    (COUNT, rank, MAX_BUNDLES),
    (ENUM, status, lease_status),
    (COUNT, port, UINT16_MAX),
    (ENUM, end, lease_end),
    (COUNT, exit_code, 255),             /* 128 + n after signal n */
    (COUNT, signal, 127),
    (COUNT, stuck_pid, INT32_MAX),       /* RUNNING: a process that SIGKILL has not ended */
    (TEXT, stuck_name, MAX_NAME_BYTES),
    (COUNT, pid, INT32_MAX),             /* of its first process; zero until it is measured */
    (STRUCT, usage, rank_usage),
    (STRUCT, kill, rank_kill),           /* it counts as having exited, with SIGKILL */
    (ENUM, examination, examination),    /* ENDED: unless it is pending, the end is final */
    (INT, ran_ms, ),                     /* from the start command until its own process exited */
    (TEXT, detail, MAX_SENTENCE_BYTES)); /* after a failure, the last lines of standard error */

/* A running rank's newest figures. It has no number, since the next one makes up for its loss. */
SCHEMA_STRUCT(usage_report,
    (STRUCT, key, round_key),
    (COUNT, rank, MAX_BUNDLES),
    (COUNT, pid, INT32_MAX),
    (STRUCT, usage, rank_usage));

SCHEMA_STRUCT(rank_silence,
    (COUNT, rank, MAX_BUNDLES),
    (BOOL, has_written, ),
    (INT, silent_ms, )); /* since it last did, or else since its start */

SCHEMA_STRUCT(silence_report, (STRUCT, question, listen_command), (LIST, ranks, rank_silence));

SCHEMA_STRUCT(inventory_end, (COUNT, bundles, UINT32_MAX));

/*
 * A session's first reports are the inventory, as it stood at the welcome: its health, every
 * bundle, then every lease that was not forgotten (ENDED ones too), and `listed`. Every job with
 * output kept follows.
 */
SCHEMA_UNION(report, REPORT_NONE,
    (REPORT_BUNDLE, bundle, bundle_report),
    (REPORT_LEASE, lease, lease_report),
    (REPORT_HEALTH, health, health_report),
    (REPORT_KEPT, kept, by_id),
    (REPORT_LISTED, listed, inventory_end),
    (REPORT_SILENCE, silence, silence_report));

/* How far a store had come. One that is behind what an agent has seen was restored from a backup. */
SCHEMA_STRUCT(store_mark, (ID, cluster, ), (INT, epoch, ), (INT, revision, ));

SCHEMA_STRUCT(join,
    (INT, session, ),            /* from 1, higher in each new join under this id */
    (STRUCT, spec, node_spec),
    (LIST, predecessors, by_id), /* earlier ids of this node folder, whose processes are all gone */
    (STRUCT, seen, store_mark),  /* the last that this node folder saw, if any */
    (BOOL, holding, ));          /* it has bundles or leases */

SCHEMA_STRUCT(query, (INT, number, ), (STRUCT, question, question));
SCHEMA_STRUCT(query_answer, (INT, number, ), (STRUCT, answer, answer));

/* The newest poll is parked until there is something to say or a heartbeat has passed. */
SCHEMA_STRUCT(agent_poll,
    (INT, epoch, ),
    (INT, session, ),
    (INT, number, ),  /* from 1 */
    (INT, sent_us, ), /* on the agent's clock; it comes back, and fences count from it */
    (INT, first_report, ),
    (LIST, reports, report),
    (LIST, usage, usage_report),
    (LIST, answers, query_answer));

/* Every process of the node is gone. The agent or its sentinel says it, and is answered DEAD. */
SCHEMA_STRUCT(goodbye, (TEXT, reason, MAX_NAME_BYTES));

SCHEMA_STRUCT(welcome, (INT, session, ), (STRUCT, mark, store_mark), (INT, heartbeat_ms, ));

/* The answer to a poll. */
SCHEMA_STRUCT(orders,
    (STRUCT, mark, store_mark),
    (INT, session, ),
    (INT, poll, ),
    (INT, poll_sent_us, ),
    (INT, heartbeat_ms, ),
    (BOOL, alive, ),       /* the inventory is reconciled */
    (BOOL, shut_down, ),   /* the cluster is stopping: stop the ranks, say goodbye, exit */
    (INT, first_command, ),
    (LIST, commands, command),
    (LIST, queries, query));

SCHEMA_ENUM(verdict,
    (VERDICT_REJOIN, "rejoin"),    /* no such session: join again, and stop nothing */
    (VERDICT_DEAD, "dead"),        /* stop everything, then join under a new id */
    (VERDICT_FOREIGN, "foreign"),  /* another store: stop nothing; when nothing runs, join afresh */
    (VERDICT_REMOVED, "removed"),  /* by `node remove`: stop everything and exit */
    (VERDICT_REFUSED, "refused")); /* the name is taken, or the node is not acceptable */

/* The answer to a join, poll or goodbye that cannot be served. */
SCHEMA_STRUCT(dismissal,
    (ID, node, ),
    (INT, session, ),
    (ENUM, verdict, verdict),
    (TEXT, reason, MAX_SENTENCE_BYTES));

/* Broadcast to all agents. It is a hint, and no contact: the same comes in `orders`. */
SCHEMA_STRUCT(beacon, (STRUCT, mark, store_mark), (BOOL, shut_down, ));
/* clang-format on */
