/* The store as files, before SQLite has opened them. */
#pragma once

#include "common/error.h"

#include <limits.h>

#define STORE_NAME "store.db"
#define WAL_NAME STORE_NAME "-wal"

struct path {
    char text[PATH_MAX + 1 + NAME_MAX];
};
struct path path_in(const char *folder, const char *name);

/* Makes the folder's entries, and its own entry in its parent, survive a loss of power. */
bool sync_folder(const char *folder, struct error *error);

/*
 * SQLite takes a bad frame in its write-ahead log for the end of the log, and silently drops what
 * follows. This is true if it would drop a transaction that is known to have been committed.
 */
bool wal_is_damaged(const char *path);
