/*
 * The groups of a line differ only in how long they run. When the first is too long to backfill, a
 * later one that is short enough stands in for it, and is judged at its own place in the queue.
 */
#pragma once

#include "coordinator/core/schedule/queue.h"

/* The first stand-in in the queue, unless it comes after `before`. That may be NULL. */
struct group *stand_in_next(struct coordinator *core, const struct waiter *before);

/* A group's job, or any, may now be over sooner, having less to wait for before its next attempt.
 */
void stand_ins_follow_job(struct coordinator *core, const struct group *group);
void stand_ins_follow_all(struct coordinator *core);
