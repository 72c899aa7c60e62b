/* A store that follows the log: opening it, loading a core from it, and replacing it by a copy. */
#pragma once

#include "coordinator/shell/shell.h"
#include "coordinator/shell/standby/batches.h"
#include "coordinator/shell/store_files.h"

struct store_contents {
    struct coordinator *core; /* if set, it is given the records */
    bool has_records;
    struct log_position position; /* zero if it has none */
};

/* A store_reader, for a `struct store_contents`. */
bool replica_read(void *contents, int64_t key, struct bytes bytes, struct error *error);

/* The store no longer follows any log. */
bool replica_erase_position(struct store *store, struct error *error);

/* Where a copy is to be written. Whatever an earlier one left there is gone by then. */
bool replica_prepare_copy(const char *folder, struct path *path, struct error *error);

/*
 * Checks that copy and makes it the shell's store, whose writer must be idle. The old one is set
 * aside if the copy is of a term after `harmless_term`, since that may be of another log. If the
 * copy is refused nothing changes; a later failure stops the shell.
 */
bool replica_take_copy(struct shell *shell, int64_t harmless_term, struct log_position *position,
                       struct error *error);
