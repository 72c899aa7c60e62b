/*
 * The cluster as a waiting group would find it at a later time, if all work ran to its end (ends.h)
 * and nothing else were placed. It is a what-if that can be moved through time. Dated earmarks,
 * backfill, teams' limits and estimates all ask their questions of it.
 */
#pragma once

#include "coordinator/core/schedule/claims.h"
#include "coordinator/core/schedule/ends.h"

struct timeline {
    const struct coordinator *core;
    const struct group *waiter;
    int64_t at_ms;

    /* If set before it is first moved: this job, or the jobs of this array, have another limit. */
    const struct job *extended;
    struct maybe_int extended_limit_ms;

    struct what_if given;           /* what is taken for granted */
    struct what_if unsure;          /* room that will be free, but nobody knows when: victims' */
    const struct holding *unread;   /* the next among the timed, or NULL */
    VECTOR(struct leaver *) sorted; /* the first to end, of which so many are: */
    uint32_t gone;
    struct timers later; /* the others that have been read, as a heap */
    VECTOR(struct leaver *) started;
    struct arena arena;
};

/*
 * Begins at the present, and leaves the claims that bind the waiter applied. Those that it may
 * evict are gone at once, so which groups are covered must be known (shares.h).
 */
struct timeline timeline_begin(const struct coordinator *core, const struct group *waiter);
void timeline_end(struct timeline *timeline);

/* Forward or back. */
void timeline_move_to(struct timeline *timeline, int64_t at_ms);

/* Places a waiting group at this time, within its team's limit. The spots are in `arena`. */
struct placement timeline_try(struct timeline *timeline, const struct group *group,
                              const struct placement_request *request, struct arena *arena);

/* Moves on to the first time at which that succeeds, if there is one. */
struct placement timeline_find(struct timeline *timeline, const struct group *group,
                               const struct placement_request *request, struct arena *arena);

/* Has a waiting group start at this time, and leave at its end. The last two are borrowed. */
void timeline_start(struct timeline *timeline, const struct group *group,
                    const struct placement_request *request, const struct spot *spots);
