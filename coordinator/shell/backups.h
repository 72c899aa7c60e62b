/*
 * Copies of the store, for backups and for new heads. Each is made a few megabytes at a time
 * between the store's transactions, in a file beside it that has no name, and is then read in
 * pieces. It is the store as of the last of those steps. Only the thread that has the store calls
 * these.
 */
#pragma once

#include "common/error.h"
#include "protocol/heads.h"

#include <sqlite3.h>

struct backups *backups_new(sqlite3 *database, const char *folder);

/* Takes one step, or reads one piece, which is valid until the next call of this. */
bool backups_serve(struct backups *backups, const struct read_backup *read,
                   struct backup_piece *piece, struct error *error);

/* Drops the copies that nobody has asked about for a while. */
void backups_tidy(struct backups *backups);

/* Before the database is closed. Accepts NULL. */
void backups_free(struct backups *backups);
