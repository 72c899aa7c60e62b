/* Sharing the store between batches and searches of the history. */
#pragma once

#include "coordinator/core/state/state.h"

/* At the end of a turn: hands the shell a batch or a search, unless it is busy with one. */
void store_use(struct coordinator *core);
