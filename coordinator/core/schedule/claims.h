/*
 * Room that is kept for a waiting group while others leave it: an earmark (earmarks.c or
 * dated_earmarks.c), or the room of groups that were evicted for it (eviction.c). A claim binds
 * only groups later in the queue. While such a group is placed, a what-if shows the claims before
 * it as taken.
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
    int64_t start_ms;     /* of a dated earmark; otherwise zero */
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

enum {
    MOST_ESTIMATES = 100,
};

struct estimate {
    const struct group *group;
    int64_t start_ms;
};

/* What forecast.c last worked out. */
struct forecast {
    int64_t made_ms; /* zero if the queue has changed since */
    struct {
        struct estimate items[MOST_ESTIMATES];
        uint32_t count;
    } starts;
};

static inline void forecast_forget(struct forecast *forecast)
{
    forecast->made_ms = 0;
}

struct claims {
    struct chain all;
    struct claim *earmark; /* there is at most one */
    struct review evictions;
    struct review dates;
    bool date_is_owed; /* that review is due before anyone passes, even if it rests */
    struct review earmarks;
    struct review limits;  /* of teams; it is done whole */
    int64_t moves_paid_us; /* see backfill.c */
    struct forecast forecast;
};

/* The earmark, if it has a date; or NULL. */
const struct claim *dated_earmark(const struct coordinator *core);

/* Has a review begin again, and without a rest. */
void review_at_once(struct coordinator *core, struct review *review);

/* Something has changed that may let a waiting group claim room. */
void claims_reconsider(struct coordinator *core);

/* The same, when it is news only to the groups after this place in the queue. */
void claims_reconsider_after(struct coordinator *core, struct queue_order order);

bool claim_binds(const struct claim *claim, const struct group *group);

/* Applies exactly the claims that bind this group, or lifts all. */
void claims_keep_off(const struct coordinator *core, const struct group *group);
void claims_lift(const struct coordinator *core);

/* Also those of later groups that have evicted others, which an earmark leaves alone. */
void claims_keep_off_evictors(const struct coordinator *core, const struct group *group);

/* Replaces any claim that the group has. Others' claims stay. */
struct claim *claim_new(struct coordinator *core, struct group *group, const struct spot *spots);
void claim_apply(const struct coordinator *core, struct claim *claim, bool applied);
void claim_drop(struct coordinator *core, struct group *group);

/* Has the groups that could use its nodes judged again. */
void claim_wake_those_behind(struct coordinator *core, const struct claim *claim);

/* Drops the claims on this node of groups later than `after`, or of all if that is NULL. */
void claims_drop_on(struct coordinator *core, const struct node *node, const struct group *after);

/* The group takes or claims these spots, so later groups' claims there no longer hold. */
void claims_make_way(struct coordinator *core, const struct group *group, const struct spot *spots,
                     uint32_t count);

/* As the what-ifs in force show them. */
bool spots_are_free(const struct coordinator *core, const struct placement_request *request,
                    const struct spot *spots);

/* A copy of the spots of the group's claim, if it has one and they are free. */
struct spot *claim_ready_spots(const struct coordinator *core, const struct group *group,
                               struct arena *arena);

/* Adds to a what-if that a request is placed, that the releases under way are done, or that an
 * allocation or all of a group is gone. */
void assume_placed(const struct coordinator *core, struct what_if *what_if,
                   const struct placement_request *request, const struct spot *spots);
void assume_gone(const struct coordinator *core, struct what_if *what_if,
                 const struct allocation *allocation);
void assume_releases_done(const struct coordinator *core, struct what_if *what_if);
void assume_group_gone(const struct coordinator *core, struct what_if *what_if,
                       const struct group *group);

/* What a review makes of one waiting group. */
enum finding {
    FINDING_NOTHING,
    FINDING_CLAIMED,
    FINDING_LOOK_NO_FURTHER,
};
