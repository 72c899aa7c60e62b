/*
 * Models of two textbook queues, to compare with. Both place each bundle on the fullest node that
 * has room for it.
 */
#pragma once

#include "tests/bench/philly.h"

/*
 * Gives each job of the trace its start. With a `limit_factor` of zero this is first come, first
 * served. Otherwise it is EASY backfill (Lifka, 1995), with limits of so many times the durations.
 */
void textbook_replay(uint32_t nodes, int64_t limit_factor, int64_t *starts_s);
