/*
 * Teams' guarantees and limits, and fair order among users.
 *
 * A waiting group is *guaranteed* if its team stays within its guarantee with it. It then goes
 * before all that are not, and may evict borrowed work. A placed group is *covered* if it fits in
 * what the team's older covered groups leave of the guarantee, and is otherwise borrowed.
 */
#pragma once

#include "coordinator/core/schedule/queue.h"

/* Enters a new line among its team's, and gives it its access. */
void shares_join(struct line *line, const struct group *group);
void shares_leave(struct line *line);

/* Before each step of a pass: moves the lines whose access or standing has changed. */
void shares_refresh(struct coordinator *core);

/* The limit that the line's first group would pass if `freed` were given up, or NULL. */
const struct resource *shares_limit_passed(const struct line *line,
                                           const struct resource_list *freed);

/* A group that has evicted others counts against its team until its claim is dropped. */
void shares_promise(struct coordinator *core, const struct line *line, int64_t times);

/* The next two need this after any change. */
void shares_mark_covered(struct coordinator *core);

/* True if the waiter is guaranteed, and the other is borrowed work of another team. */
bool shares_may_reclaim(const struct group *waiter, const struct group *other);

/* True if a guarantee keeps the other from being evicted for the waiter. */
bool shares_protect(const struct group *waiter, const struct group *other);

/* Whether it has had its minimum run time. If not, the queue is reviewed when it has. */
bool shares_is_mature(struct coordinator *core, const struct group *group);
