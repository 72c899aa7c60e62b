/*
 * Teams' guarantees and limits, and fair order among users.
 *
 * A waiting group is *guaranteed* if its team stays within its guarantee with it. It then goes
 * before all that are not, and may evict borrowed work. A placed group is *covered* if it fits in
 * what the team's older covered groups leave of the guarantee, and is otherwise borrowed.
 */
#pragma once

#include "coordinator/core/schedule/queue.h"

/* A part of a team's limit that is kept for a waiting group; limit_earmarks.c decides for which. */
struct limit_earmark {
    struct group *group;
    int64_t start_ms;        /* zero if it has no date */
    struct amounts *leaving; /* what the team gives up by that date */
    struct timer expiry;
};

/* Enters a new line among its team's, and gives it its access. */
void shares_join(struct line *line, const struct group *group);
void shares_leave(struct line *line);

/* Before a group leaves its line. */
void shares_note_leaving(struct coordinator *core, const struct group *group);

/* The order of the queue, except that among teammates a guarantee puts none first. */
int shares_compare(const struct group *a, const struct group *b);

/* Before each step of a pass: moves the lines whose access or standing has changed. */
void shares_refresh(struct coordinator *core);

/* The limit that the line's first group would pass if `freed` were given up, or NULL. */
const struct resource *shares_limit_passed(const struct line *line,
                                           const struct resource_list *freed);

/* A zero for each of the team's limits, and the way to add to such a list. */
struct resource_list shares_tally(const struct team *team, struct arena *arena);
void shares_count(struct resource_list *tally, const struct amounts *amounts, int64_t times);

/* Gives a waiting group its team's earmark, or takes that from whoever has it. */
struct limit_earmark *shares_earmark(struct coordinator *core, struct group *group,
                                     int64_t start_ms);
void shares_end_earmark(struct coordinator *core, struct team *team);

/* The limit that has no room for both the line and the group that has the earmark, or NULL. */
const struct resource *shares_limit_earmarked(const struct line *line);

/* True if an earlier teammate has earmarked a part of the limit that the line's `first` needs. */
bool shares_is_behind_teammate(const struct line *line, const struct group *first);

/* True if the group needs what a teammate has earmarked, and would not end by that one's date. */
bool shares_earmark_holds_back(const struct coordinator *core, const struct group *group);

/* A group that has evicted others counts against its team until its claim is dropped. */
void shares_promise(struct coordinator *core, const struct line *line, int64_t times);

/* The next two need this after any change. */
void shares_mark_covered(struct coordinator *core);

/* True if the waiter is guaranteed, and the other is borrowed work of another team. */
bool shares_may_reclaim(const struct group *waiter, const struct group *other);

/* True if a guarantee keeps the other from being evicted for the waiter. */
bool shares_protect(const struct group *waiter, const struct group *other);

/* True if the waiter may evict the other only so as to be within their team's guarantee itself. */
bool shares_protect_from_borrower(const struct group *waiter, const struct group *other);

/* Whether the line's first group would be past its team's guarantee if `freed` were given up. */
bool shares_would_borrow(const struct line *line, const struct resource_list *freed);

/* Whether it has had its minimum run time. If not, the queue is reviewed when it has. */
bool shares_is_mature(struct coordinator *core, const struct group *group);
