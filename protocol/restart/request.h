/*
 * How `gangway restart` asks a daemon. The command listens on a socket in the daemon's folder, and
 * signals the daemon to call there. So a daemon keeps no socket open for this, and a stray signal
 * does nothing. One packet goes each way.
 */
#pragma once

#include "protocol/etcd_settings.h"

#include <signal.h>

enum {
    /* The kernel drops it unless it is heeded, so it cannot kill a program that is just starting.
     */
    RESTART_SIGNAL = SIGURG,
};

/* clang-format off */
SCHEMA_STRUCT(restart_request,
    (TEXT, program, MAX_PATH_BYTES),
    (TEXT, address, MAX_PATH_BYTES),  /* the coordinator's, if an agent is to have a new one */
    (MAYBE, etcd, etcd_settings));    /* if a coordinator is to have new ones */

SCHEMA_STRUCT(restart_answer,
    (STRUCT, refusal, refusal),       /* the earlier program runs on */
    (TEXT, version, MAX_NAME_BYTES),
    (TEXT, trouble, MAX_SENTENCE_BYTES)); /* the new program runs, but all is not well yet */
/* clang-format on */

/* The command's side. Waits for the answer, and fails if that is a refusal. */
bool restart_ask(const char *folder, int pid, const struct restart_request *request,
                 struct arena *arena, struct restart_answer *answer, struct error *error);

/* The daemon's side, none of which waits. A connection to the command, or -1 if none listens. */
int restart_call(const char *folder);
bool restart_send_request(int connection, const struct restart_request *request);
bool restart_read_request(int caller, struct arena *arena, struct restart_request *request);

/* Each closes the connection. `trouble` may be NULL. */
void restart_confirm(int caller, const char *trouble);
void restart_refuse(int caller, const struct error *why);
