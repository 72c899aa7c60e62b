/*
 * Measures a rank, and writes the figures to its account. It has a thread of its own, since a look
 * at a process can take long or hang, and a rank must still be stopped or fenced on time.
 */
#pragma once

#include "agent/supervisor/board.h"

#include <sys/types.h>

struct meter *meter_start(struct board *board, pid_t first, struct error *error);

/* Once the rank is gone: writes its totals. */
void meter_finish(struct meter *meter);
