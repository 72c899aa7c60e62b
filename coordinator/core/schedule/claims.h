/*
 * Room that is kept for a waiting group while others leave it: an earmark (earmarks.c), or the room
 * of groups that were evicted for it (eviction.c). A claim binds only groups later in the queue.
 * While such a group is placed, a what-if shows the claims before it as taken.
 */
#pragma once

#include "coordinator/core/schedule/queue.h"
#include "coordinator/placement/what_if.h"

struct claim {
    struct group *group;
    struct placement_request request;
    struct spot *spots;
    struct arena arena;   /* of those two */
    struct what_if taken; /* in force while a group that it binds is being placed */
    struct timer expiry;  /* of an earmark */
    bool promised;        /* others were evicted for it, so it counts against its team */
    bool guaranteed;      /* its group stays ahead of them, whatever their teams hold then */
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

/* Something has changed that may let a waiting group claim room. */
void claims_reconsider(struct coordinator *core);

/* The same, when it is news only to the groups after this place in the queue. */
void claims_reconsider_after(struct coordinator *core, struct queue_order order);

/* Applies exactly the claims that bind this group, or lifts all. */
void claims_keep_off(const struct coordinator *core, const struct group *group);
void claims_lift(const struct coordinator *core);

/* Replaces any claim that the group has. */
struct claim *claim_new(struct coordinator *core, struct group *group, const struct spot *spots);
void claim_apply(const struct coordinator *core, struct claim *claim, bool applied);
void claim_drop(struct coordinator *core, struct group *group);

/* Drops the claims on this node of groups later than `after`, or of all if that is NULL. */
void claims_drop_on(struct coordinator *core, const struct node *node, const struct group *after);

/* The group takes or claims these spots, so later groups' claims there no longer hold. */
void claims_make_way(struct coordinator *core, const struct group *group, const struct spot *spots,
                     uint32_t count);

/* A copy of the spots of the group's claim, if it has one and they are free. */
struct spot *claim_ready_spots(const struct coordinator *core, const struct group *group,
                               struct arena *arena);

/* Adds to a what-if that the releases under way are done, or that a group holds nothing. */
void assume_releases_done(const struct coordinator *core, struct what_if *what_if);
void assume_group_gone(const struct coordinator *core, struct what_if *what_if,
                       const struct group *group);

/* What a review makes of one waiting group. */
enum finding {
    FINDING_NOTHING,
    FINDING_CLAIMED,
    FINDING_LOOK_NO_FURTHER,
};
