/*
 * The files ranks/<job>.<attempt>.<rank> in a node folder. A rank's supervisor locks its file, and
 * deletes it when every process of the rank is gone.
 */
#pragma once

#include "common/arena.h"
#include "common/id.h"

const char *rank_lock_path(const char *folder, struct id job, uint32_t attempt, uint32_t rank,
                           struct arena *arena);

/*
 * For a folder that has no agent. Kills the processes of ranks that have lost their supervisor too,
 * and deletes the files of ranks that are gone. False, naming a rank, while any is left.
 */
bool rank_locks_clear(const char *folder, const char *node_name, struct error *error);
