/*
 * Groups and their bundles.
 *
 *     PENDING -> PREPARED -> CREATED <-> RESCHEDULING;   any -> REMOVED
 *
 * 1. A group has at most one attempt in flight, and is in the queue only while it has none.
 * 2. A bundle's `next` is its hold in that attempt, and becomes its `hold` when the attempt ends.
 * 3. The state and the place in the queue follow from the bundles. Whoever changes those touches
 * the group, and groups_settle draws the conclusions once.
 */
#pragma once

#include "coordinator/core/holds.h"
#include "coordinator/placement/waitlist.h"

struct bundle {
    struct hold *hold;
    struct hold *next;
    uint32_t run; /* in the group's spec */
    bool added;   /* by a resize, and not placed yet: the group is whole without it */
    bool dropped;
};

/* What a group waits for, or has in flight. It is served one of these at a time, in this order. */
enum want {
    WANT_NOTHING,
    WANT_MISSING, /* its new, lost or evicted bundles */
    WANT_ADDED,
    WANT_MOVE, /* another place for its idle bundles on drained nodes and devices */
};

enum attempt_phase {
    ATTEMPT_NONE,
    ATTEMPT_PREPARING,
    ATTEMPT_COMMITTING,
};

enum {
    KEPT_REFUSERS = 4,
};

struct group {
    struct entry entry;
    struct group_spec *spec;
    struct group_progress progress;
    struct {
        struct bundle *items;
        uint32_t count;
    } bundles;
    enum group_state state;
    enum want want;
    int64_t created_us;

    enum attempt_phase phase;
    bool commit_sent;    /* with the prepare */
    uint32_t unanswered; /* holds of the attempt */
    int64_t attempt_us;
    uint32_t retry_delay_ms; /* zero unless the last attempt failed */
    struct timer retry;
    VECTOR(struct id) refusers; /* nodes that failed its latest attempts */
    VECTOR(uint32_t) changed;   /* bundles lost or placed since its last event */

    struct line *line; /* while it is in the queue */
    struct claim *claim;
    int64_t earmark_until_us;
    struct chain jobs;

    struct chain_link in_line; /* or among those that back off */
    struct chain_link touched;
    struct chain_link placed;
    struct chain_link evictable;
    struct chain_link leasing;
};

#define AS_GROUP(pointer) ((struct group *)(void *)(pointer))

struct groups {
    struct catalog catalog;
    uint32_t counts[GROUP_REMOVED + 1];
    uint32_t attempts; /* in this epoch */
    struct chain touched;
    struct chain placed;    /* those with holds, by when they were last placed */
    struct chain evictable; /* of those, the preemptible ones and the damaged ones that may yield */
};

/* groups.c */

void groups_init(struct groups *groups);

/* As that of `run --node NAME --cpus 0`, which may go to a drained node. */
bool group_asks_nothing(const struct group *group);

/* Everything in the cluster that could refuse group_create for a checked spec. */
bool group_check_new(const struct coordinator *core, const struct group_spec *spec,
                     struct error *error);
struct group *group_create(struct coordinator *core, struct id id, const struct group_spec *spec);

/* With its bundles unplaced. */
struct group *group_restore(struct coordinator *core, int64_t serial,
                            const struct group_record *record);
struct group_record group_to_record(const struct group *group, struct arena *arena);

/* Gives the group a copy of `spec`, whose bundles start with those that it has. */
void group_set_spec(struct group *group, const struct group_spec *spec);

void group_remove(struct coordinator *core, struct group *group, const char *reason);

/* Releases one hold. Its bundle is placed again, and the jobs in it are stopped for `cause`. */
void group_lose_hold(struct coordinator *core, struct hold *hold, enum stop_cause cause,
                     const char *reason);

/* Releases all its holds to make room for another group. It queues again at its old place. */
void group_evict(struct coordinator *core, struct group *group, const char *reason);

void group_touch(struct coordinator *core, struct group *group);
void groups_settle(struct coordinator *core);

/* Tells watchers of its state, and of the bundles that have changed. */
void group_announce(struct coordinator *core, struct group *group);

bool bundle_is_wanted(const struct bundle *bundle, enum want want);
const struct bundle_run *bundle_run(const struct group *group, const struct bundle *bundle);
bool group_wants(const struct group *group, enum want want);
struct queue_order group_order(const struct group *group);

/* What placement is asked for the bundles that it wants, or in order to move just one. */
struct placement_request group_request(const struct group *group, struct arena *arena);
struct placement_request group_request_move(const struct group *group, const struct bundle *bundle,
                                            struct arena *arena);

/* resize.c */

bool group_resize(struct coordinator *core, struct group *group, const struct resize_group *resize,
                  struct error *error);

/* two_phase_commit.c */

void attempt_start(struct coordinator *core, struct group *group,
                   const struct placement_request *request, const struct spot *spots);
void attempt_prepared(struct coordinator *core, struct hold *hold);
void attempt_committed(struct coordinator *core, struct hold *hold);

/* Before any commit: gives the attempt up because of what the node did, and backs off. */
void attempt_abort(struct coordinator *core, struct group *group, const struct node *node,
                   const char *what);

/* Releases every hold of the attempt, in either phase. */
void attempt_cancel(struct coordinator *core, struct group *group);

/* Releases one hold of an attempt that is committing, which goes on without it. */
void attempt_leave_out(struct coordinator *core, struct group *group, struct bundle *bundle);
