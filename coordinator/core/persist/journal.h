/* Storing what has changed. */
#pragma once

#include "coordinator/core/state/state.h"

/* Stores what is urgent. False while that cannot be done. */
bool journal_commit(struct coordinator *core);

/* Why the store has room only for the work that there is, or NULL once that is over. */
void journal_set_lack_of_room(struct coordinator *core, const char *cause);
