/*
 * Groups and their bundles.
 *
 *     PENDING -> PREPARED -> CREATED <-> RESCHEDULING;   any -> REMOVED
 *
 * 1. A group has at most one attempt in flight, and is in the queue only while it has none.
 * 2. A bundle's `next` is its allocation in that attempt, and becomes its `allocation` when the
 * attempt ends.
 * 3. The state and the place in the queue follow from the bundles. Whoever changes those touches
 * the group, and settling it draws the conclusions once.
 */
#pragma once

#include "coordinator/core/state/allocations.h"
#include "coordinator/placement/waitlist.h"

struct bundle {
    struct allocation *allocation;
    struct allocation *next;
    uint32_t run; /* in the group's spec */
    bool added;   /* by a resize, and not placed yet: the group is whole without it */
    bool dropped;
};

/* What a group waits for, or has in flight. It is served one of these at a time, in this order. */
enum want {
    WANT_NOTHING,
    WANT_MISSING, /* its new, lost or evicted bundles */
    WANT_ADDED,
    WANT_MOVE, /* another place for its idle bundles that are drained or `leaving` */
};

enum attempt_phase {
    ATTEMPT_NONE,
    ATTEMPT_PREPARING,
    ATTEMPT_COMMITTING,
};

enum {
    KEPT_REFUSERS = 4,
};

/* The times of a waiting group's or job's earmarks, which schedule/earmark_terms.c sets. */
struct earmark {
    int64_t began_us; /* of the newest */
    int64_t until_us; /* zero unless it has one */
};

/* Why some allocations of a group are `leaving`. */
struct departure {
    struct id job;
    uint32_t bundle; /* of the rank that failed */
};

struct group {
    struct entry entry;
    const struct group_spec *spec; /* shared */
    struct group_progress progress;
    struct {
        struct bundle *items;
        uint32_t count;
    } bundles;
    enum group_state state;
    enum want want;
    bool detached;   /* as its spec says, or since its job was */
    bool guaranteed; /* as it waits, or last waited; see schedule/shares.h */
    struct departure departure;
    int64_t created_us;
    struct tenant *tenant; /* from when it is first settled */
    struct holding *holding;

    enum attempt_phase phase;
    bool commit_sent;        /* with the prepare */
    uint32_t unanswered;     /* allocations of the attempt */
    uint32_t retry_delay_ms; /* zero unless the last attempt failed */
    int64_t attempt_us;
    struct timer retry;
    VECTOR(struct id) refusers; /* nodes that failed its latest attempts */
    VECTOR(uint32_t) changed;   /* bundles lost or placed since its last event */

    struct line *line; /* while it is in the queue */
    struct claim *claim;
    struct earmark earmark;
    struct chain jobs;       /* all, in the order they came */
    struct job_lines *lines; /* or NULL */

    struct chain_link in_line;
    struct chain_link backing_off;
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
    struct chain backing_off; /* out of the queue after a failed attempt, so that others pass */
    struct chain placed;      /* those with allocations, by when they were last placed */
    struct chain evictable; /* of those, the preemptible ones and the damaged ones that may yield */
};

/* While its own job waits for others, or its user is revoked, it asks for no room. */
bool group_is_held(const struct group *group);
bool group_is_shelved(const struct group *group); /* the second of those */

/* Any bundle of it is placed, or being placed. */
bool group_has_room(const struct group *group);

/* As that of `run --node NAME --cpus 0`, which may go to a drained node. */
bool group_asks_nothing(const struct group *group);

/* The one node that its selectors name, as those of `run --node` do; or NULL. */
const char *group_named_node(const struct group *group);

/* True while some of its allocations are `leaving`. */
bool group_is_leaving(const struct group *group);

void group_touch(struct coordinator *core, struct group *group);

bool bundle_is_wanted(const struct bundle *bundle, enum want want);
const struct bundle_run *bundle_run(const struct group *group, const struct bundle *bundle);
bool group_wants(const struct group *group, enum want want);
struct queue_order group_order(const struct group *group);

/* What placement is asked for the bundles that it wants, or in order to move just one. */
struct placement_request group_request(const struct group *group, struct arena *arena);
struct placement_request group_request_move(const struct group *group, const struct bundle *bundle,
                                            struct arena *arena);
