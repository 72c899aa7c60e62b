/*
 * Moves a rank's output to its files, and input to its terminal. It has a thread of its own, since
 * a write can hang, and a rank must still be stopped or fenced on time.
 */
#pragma once

#include "agent/supervisor/command.h"

/* `process` must outlast it. */
struct pump *pump_new(const struct rank_orders *orders, struct board *board, const char *copy_path,
                      const struct command_process *process, struct error *error);

/* Starts the thread, without which nothing moves. */
bool pump_start(struct pump *pump, struct error *error);

/*
 * Once the rank is gone: waits, for a bounded time, until what it wrote is in its files and the
 * board has its last lines. False if that needs the thread, which cannot be started.
 */
bool pump_finish(struct pump *pump, struct error *error);

/* When the rank's processes last wrote: now, if the pump is behind. */
int64_t pump_last_output_us(const struct pump *pump, int64_t now_us);

/* Notes that processes which the rank left behind are stopped while they still write. */
void pump_report_cut(struct pump *pump);
