/* By when a group's room is free again, as far as the time limit of its own job says. */
#pragma once

#include "coordinator/core/state/state.h"

/* Ends and starts are wall times in milliseconds. */
#define NO_END INT64_MAX

/* Room that is still held so long after its end may stay held for any time. */
#define OVERDUE_MS INT64_C(5000)

/* Of a group that holds room. */
int64_t group_end(const struct coordinator *core, const struct group *group);

/* The same, if its job's time limit were another. */
int64_t group_end_with_limit(const struct coordinator *core, const struct group *group,
                             struct maybe_int limit_ms);

/* Of a waiting group, were it placed now. */
int64_t group_end_if_placed(const struct coordinator *core, const struct group *group);

/* Keeps the index of state/timed.h, after any change of a group or of a job's state. */
void ends_follow(struct coordinator *core, struct entry *entry);
