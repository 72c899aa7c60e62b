/* Storing what has changed. */
#pragma once

#include "coordinator/core/state/state.h"

/*
 * Hands an idle shell a batch, if one is due: what is urgent and what leaves memory for the
 * history, or what failed before.
 */
bool journal_write(struct coordinator *core);

/* What became of it. `failure` is NULL if it is on disk. */
void journal_written(struct coordinator *core, const struct error *failure);

/* Why the store has room only for the work that there is, or NULL once that is over. */
void journal_set_lack_of_room(struct coordinator *core, const char *cause);
