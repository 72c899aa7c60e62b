/*
 * Room that is kept for a waiting group while others leave it: an earmark (earmarks.c), or the room
 * of groups that were evicted for it (eviction.c). A claim binds only groups later in the queue.
 *
 * While such a group is placed, the claims before it are overdrawn on the nodes' ledgers. At any
 * other time they are lifted, and the ledgers show only holds.
 */
#pragma once

#include "coordinator/core/queue.h"

struct claim {
    struct group *group;
    struct placement_request request;
    struct spot *spots;
    struct arena arena; /* of those two */
    bool applied;
    struct timer expiry; /* of an earmark */
    struct chain_link link;
};

/* A walk along the queue that looks for a group to claim room, in a small share of the time. */
struct review {
    bool due;
    bool under_way;
    struct queue_order cursor;
    struct timer rest;
};

struct claims {
    struct chain all;
    struct claim *earmark; /* there is at most one */
    struct review evictions;
    struct review earmarks;
};

/* Holds that a what-if treats as gone. */
struct supposition {
    VECTOR(struct hold *) holds;
};

/* claims.c */

/* Something has changed that may let a waiting group claim room. */
void claims_reconsider(struct coordinator *core);

/* The same, when it is news only to the groups after this place in the queue. */
void claims_reconsider_after(struct coordinator *core, struct queue_order order);

/*
 * Lets waiting groups evict others, and, when the first group of `passer` is about to be placed
 * ahead of them, earmark room. True if one did: the queue may then have changed.
 */
bool claims_review(struct coordinator *core, const struct line *passer);

/* Applies exactly the claims that bind this group, or lifts all. */
void claims_keep_off(struct coordinator *core, const struct group *group);
void claims_lift(struct coordinator *core);

/* Replaces any claim that the group has. */
struct claim *claim_new(struct coordinator *core, struct group *group, const struct spot *spots);
void claim_apply(struct coordinator *core, struct claim *claim, bool applied);
void claim_drop(struct coordinator *core, struct group *group);

/* Drops the claims on this node of groups later than `after`, or of all if that is NULL. */
void claims_drop_on(struct coordinator *core, const struct node *node, const struct group *after);

/* The group takes or claims these spots, so later groups' claims there no longer hold. */
void claims_make_way(struct coordinator *core, const struct group *group, const struct spot *spots,
                     uint32_t count);

/* A copy of the spots of the group's claim, if it has one and they are free. */
struct spot *claim_ready_spots(const struct group *group, struct arena *arena);

/* True if more is taken of the host than it has. */
bool host_is_overdrawn(const struct host *host);

void suppose_releases_done(struct coordinator *core, struct supposition *supposition);
void suppose_group_gone(struct coordinator *core, struct supposition *supposition,
                        const struct group *group);

void supposition_undo(struct coordinator *core, struct supposition *supposition);

/* What a review makes of one waiting group. */
enum finding {
    FINDING_NOTHING,
    FINDING_CLAIMED,
    FINDING_LOOK_NO_FURTHER,
};

/* earmarks.c */
enum finding earmark_examine(struct coordinator *core, struct group *group);

/* How long an earmark lasts, for a waiter of whose earlier ones so many have expired. */
int64_t earmark_limit_us(const struct coordinator *core, uint32_t expired);

/* eviction.c */
enum finding eviction_examine(struct coordinator *core, struct group *group);
/* True while it waits for groups to leave that were evicted for it. */
bool group_has_evicted(const struct coordinator *core, const struct group *group);
bool may_preempt(const struct group *group, const struct group *victim);
