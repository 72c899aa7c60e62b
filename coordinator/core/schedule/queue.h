/*
 * The groups that wait for room. Those of one shape and user stand in one line, of which only the
 * first is ever judged. A line that did not fit sleeps until a node that it could use has more
 * room.
 */
#pragma once

#include "coordinator/core/state/state.h"

/* What its team's terms allow the first group of a line; see shares.h. */
enum access {
    ACCESS_ORDINARY,
    ACCESS_GUARANTEED,
    ACCESS_OVER_LIMIT,
    ACCESS_BEHIND_TEAMMATE, /* within the limit only with a part that is earmarked */
};

/* A later group of a line, which is to be judged since it would end in time; see stand_ins.h. */
struct stand_in {
    struct waiter waiter; /* always awake, and no later than that group */
    struct line *line;
};

struct line {
    struct waiter waiter; /* its order is that of its first group */
    struct chain groups;
    struct chain_link *newest; /* where a group last came in, or NULL */
    struct footprint need;
    enum placement_outcome outcome; /* when it was last judged */

    /* After a costly search it is not judged again for a while, whatever is freed. */
    struct timer rest;
    uint32_t rests;
    int64_t releases_seen;

    int64_t until_ms; /* if not zero, a group of it that ends by then could have backfilled */
    struct stand_in *stand_in;
    struct chain_link *searched; /* the groups up to this one take at least so long: */
    int64_t shortest_searched_ms;

    enum placement_outcome feasible;
    int64_t feasible_generation; /* of the nodes, when that was judged */

    struct team *team;
    struct amounts *wanted; /* by each group, of the resources that the team's terms name */
    enum access access;
    struct chain_link of_team;

    UT_hash_handle hh;
    size_t shape_size; /* zero if no other group may join it */
    uint8_t shape[];
};

struct queue {
    struct waitlist lines;
    struct waitlist stand_ins;
    struct line *by_shape;
    uint32_t length;

    struct chain freed; /* nodes with more room than when the last pass ended */
    int64_t releases;
    bool passing; /* a pass is under way, and has come as far as: */
    struct queue_order cursor;
};

/* `alone` keeps it out of the line of its shape. */
void queue_enter(struct coordinator *core, struct group *group, bool alone);
void queue_leave(struct coordinator *core, struct group *group);

void queue_room_freed(struct coordinator *core, struct node *node);
void queue_forget_node(struct coordinator *core, struct node *node);

/* Puts a line back in its place, asleep or awake, after its rest has begun or ended. */
void queue_relist(struct queue *queue, struct line *line, bool awake);

/* Has the line's groups that would end by that time judged, or with zero, no more of them. */
void queue_seek_stand_ins(struct coordinator *core, struct line *line, int64_t until_ms);

/*
 * Whether a claim may bind some of the line's groups and not others. A stand-in that found no room
 * then says nothing of those before it.
 */
bool line_may_be_split(const struct coordinator *core, const struct line *line);

/* Enters a group that has just been settled, if it waits for room. */
void queue_admit(struct coordinator *core, struct group *group);

/* placement_find, counted among the queue's steps. */
struct placement queue_place(const struct coordinator *core,
                             const struct placement_request *request, struct arena *arena);

/* Whether the line's groups could fit the live nodes if these were empty. */
enum placement_outcome line_feasible(const struct coordinator *core, struct line *line);

/* In order, from the start if `after` is NULL. */
struct line *queue_next_line(const struct coordinator *core, const struct queue_order *after);
struct group *line_first(const struct line *line);

/* It may claim no room. */
bool line_is_held_by_team(const struct line *line);

void queue_free(struct coordinator *core);
