/*
 * What `gangway start` hands a daemon, and what it answers when it is ready or has failed. A
 * restart hands the settings on to another release, so they change only as restart/handover.h
 * allows.
 */
#pragma once

#include "common/daemon/start.h"
#include "protocol/etcd_settings.h"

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
    (TEXT, health_check, MAX_PATH_BYTES),
    (INT, health_interval_ms, ),
    (INT, health_timeout_ms, ),
    (BOOL, xids_stated, ),                  /* these then drain a GPU, and not the usual ones: */
    (INDEXES, fatal_xids, ),
    (MAYBE_INT, output_limit, ),            /* bytes, for all the output that the node keeps */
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
    (TEXT, power_off, MAX_PATH_BYTES),
    (INT, node_timeout_ms, ),
    (INT, owner_timeout_ms, ),
    (INT, earmark_limit_ms, ),
    (INT, keep_ms, ),
    (TEXT, own_host, MAX_PATH_BYTES),       /* by which other machines know this one */
    (STRUCT, etcd, etcd_settings));

SCHEMA_STRUCT(readiness,
    (STRUCT, refusal, refusal),
    (INT, pid, ),                           /* the coordinator's, or the agent's (not its sentinel's) */
    (COUNT, port, UINT16_MAX),
    (COUNT, dashboard_port, UINT16_MAX),
    (BOOL, standby, ),                      /* another head leads, or none does */
    (TEXT, trouble, MAX_SENTENCE_BYTES));   /* it runs, but cannot lead or follow yet */
/* clang-format on */

/* Reads the settings that `gangway start` sent to this process. */
bool daemon_read_settings(const struct schema *schema, struct arena *arena, void *settings,
                          struct error *error);

/* Answers `gangway start`, once. Later calls do nothing. */
void daemon_report(const struct readiness *readiness);
void daemon_report_failure(const struct error *error);

bool daemon_spawn(const char *program, const struct schema *schema, const void *settings,
                  bool detached, struct daemon_child *child, struct error *error);

/*
 * Waits for the answer and closes its descriptor. ERROR_GONE if the daemon ended without one. The
 * text of its trouble is kept in `error`.
 */
bool daemon_await(struct daemon_child *child, struct readiness *readiness, struct error *error);
