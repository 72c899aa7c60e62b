/*
 * Models of two textbook queues, to compare with. They decide when a job starts, and leave where to
 * Gangway's placement, so that nothing but the queue differs.
 */
#pragma once

#include "tests/bench/philly.h"

/*
 * Gives each job of the trace its start. With a `limit_factor` of zero this is first come, first
 * served. Otherwise it is EASY backfill (Lifka, 1995), with limits of so many times the durations.
 */
void textbook_replay(uint32_t nodes, int64_t limit_factor, int64_t *starts_s);
