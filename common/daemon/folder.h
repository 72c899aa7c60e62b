/* A daemon holds a lock in its folder, and leaves a record by which `gangway stop` finds it. */
#pragma once

#include "common/error.h"
#include "common/list.h"

/*
 * Locks the folder for the life of this process, and records the process as the one that `stop`
 * signals: SIGTERM asks it to finish. ERROR_REFUSED, naming the holder, if another has it and does
 * not end within a few seconds.
 */
bool daemon_claim_folder(const char *folder, struct error *error);

/* The descriptor that holds that lock, for a process that goes on as another program. */
int daemon_folder_lock(void);
void daemon_adopt_folder_lock(int lock);

/* Whole or not at all, mode 0600, and on disk when it returns. */
bool daemon_replace_file(const char *folder, const char *name, struct bytes bytes,
                         struct error *error);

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

/* The record of a process that runs on this machine. */
bool daemon_make_record(int pid, struct daemon_record *record);

/* Whether that very process is alive on this machine, so that its pid may be signalled. */
bool daemon_runs_here(const struct daemon_record *record);
