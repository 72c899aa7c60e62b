/*
 * The files ranks/<job>.<attempt>.<rank> in a node folder. A rank's supervisor locks its file, and
 * deletes it when every process of the rank is gone.
 */
#pragma once

#include "common/arena.h"
#include "common/id.h"

const char *rank_lock_path(const char *folder, struct id job, uint32_t attempt, uint32_t rank,
                           struct arena *arena);

/* Deletes the files of ranks that have no supervisor. False, naming a rank, while any has one. */
bool rank_locks_clear(const char *folder, struct error *error);
