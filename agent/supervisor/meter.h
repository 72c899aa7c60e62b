/*
 * Measures a rank, and writes the figures to its account. If the rank is past a limit of its own,
 * it says so there too, and wakes the main thread. It has a thread to itself, since a look at a
 * process can take long or hang, and a rank must still be stopped or fenced on time.
 */
#pragma once

#include "agent/supervisor/command.h"

struct meter *meter_new(const struct rank_orders *orders, struct board *board,
                        const struct command_process *first);

/* Starts the thread, without which there are only the totals. */
bool meter_start(struct meter *meter, struct error *error);

/* Once the rank is gone: writes its totals, and whether the kernel killed it for memory. */
void meter_finish(struct meter *meter);
