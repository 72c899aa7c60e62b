/*
 * How `gangway start` and the two daemons meet. The command checks the flags and hands a daemon its
 * settings through a pipe, so that the token is in no argument list; the daemon answers once, when
 * it is ready or has failed. A daemon holds a lock in its folder and leaves a record beside it,
 * which is how `gangway stop` finds it.
 */
#pragma once

#include "protocol/model.h"

/* clang-format off */
SCHEMA_STRUCT(agent_settings,
    (TEXT, folder, MAX_PATH_BYTES),         /* nodes/<name>, which exists */
    (TEXT, address, MAX_PATH_BYTES),        /* the coordinator's */
    (TEXT, token, MAX_PATH_BYTES),
    (TEXT, token_file, MAX_PATH_BYTES),     /* for ranks */
    (BOOL, foreground, ),                   /* --block: log to standard error too, try for ever */
    (TEXT, name, MAX_NAME_BYTES),
    (TEXT, node_address, MAX_NAME_BYTES),   /* if stated */
    (BOOL, head, ),
    (MAYBE_INT, cpus, ),                    /* amounts; unset ones are detected */
    (MAYBE_INT, gpus, ),
    (MAYBE_INT, memory, ),
    (MAP, resources, resource),             /* the others, normalized, without those of: */
    (MAP, devices, device_set),
    (MAP, labels, label),
    (TEXTS, environment, MAX_MESSAGE_BYTES)); /* start --env */

SCHEMA_STRUCT(coordinator_settings,
    (TEXT, folder, MAX_PATH_BYTES),
    (TEXT, token, MAX_PATH_BYTES),
    (BOOL, foreground, ),
    (TEXT, bind, MAX_PATH_BYTES),
    (MAYBE_INT, port, ),                    /* unset: the last one, or the default; zero: any */
    (TEXT, dashboard_host, MAX_NAME_BYTES),
    (MAYBE_INT, dashboard_port, ),          /* unset: the default, or any if that is busy */
    (BOOL, fresh, ),
    (INT, node_timeout_ms, ),
    (INT, owner_timeout_ms, ),
    (INT, earmark_limit_ms, ));

SCHEMA_STRUCT(readiness,
    (STRUCT, refusal, refusal),
    (INT, pid, ),                           /* the coordinator's, or the agent's (not its sentinel's) */
    (COUNT, port, UINT16_MAX),
    (COUNT, dashboard_port, UINT16_MAX));
/* clang-format on */

/* Reads the settings that `gangway start` sent to this process. */
bool daemon_read_settings(const struct schema *schema, struct arena *arena, void *settings,
                          struct error *error);

/* Answers `gangway start`, once. Later calls do nothing. */
void daemon_report(const struct readiness *readiness);
void daemon_report_failure(const struct error *error);

/*
 * Starts `program` with these settings, inheriting no descriptor, signal mask or ignored signal.
 * `arguments` follow the program's name and end with NULL; they may be NULL. `answer` is where its
 * readiness will arrive. A detached one gets a session of its own, / as its directory and /dev/null
 * for its output.
 */
struct daemon_child {
    int pid;
    int answer;
};
bool daemon_spawn(const char *program, const char *const *arguments, const struct schema *schema,
                  const void *settings, bool detached, struct daemon_child *child,
                  struct error *error);

/* Waits for the answer and closes its descriptor. ERROR_GONE if the daemon ended without one. */
bool daemon_await(struct daemon_child *child, struct readiness *readiness, struct error *error);

/*
 * Locks the folder for the life of this process, and records the process as the one that `stop`
 * signals: SIGTERM asks it to finish. ERROR_REFUSED, naming the holder, if another has it and does
 * not end within a few seconds.
 */
bool daemon_claim_folder(const char *folder, struct error *error);

enum {
    DAEMON_IDENTITY_BYTES = 128,
};

#define RECORD_HOLDER "holder.pid" /* of the lock: the coordinator, or an agent's sentinel */
#define RECORD_AGENT "agent.pid"

/* A file in a daemon's folder. Its process may have ended since, or be on another machine. */
struct daemon_record {
    int pid;
    char identity[DAEMON_IDENTITY_BYTES];
    char host[65];
};
bool daemon_write_record(const char *folder, const char *name, int pid, struct error *error);
bool daemon_read_record(const char *folder, const char *name, struct daemon_record *record);

/* Whether that very process is alive on this machine, so that its pid may be signalled. */
bool daemon_runs_here(const struct daemon_record *record);

/* Sends log lines, and whatever else is written to standard error, to FOLDER/NAME, with rotation.
 */
bool daemon_open_log(const char *folder, const char *name, bool foreground, struct error *error);

/* From now on, lines below a warning wait for daemon_flush_log, so that many share one write. */
void daemon_gather_log(void);
void daemon_flush_log(void);

/*
 * By default malloc maps each large message anew, which costs more than copying it, and keeps a
 * pool for each of nng's threads.
 */
void daemon_tune_memory(void);
