/*
 * A later group may take earmarked room if it ends by the earmark's date. One that does not may
 * still take it if the earmark can move to other room that is free by the same date.
 */
#include "coordinator/core/schedule/backfill.h"
#include "coordinator/core/schedule/dated_earmarks.h"
#include "coordinator/core/schedule/shares.h"
#include "coordinator/core/schedule/timeline.h"

/* Tries to move the earmark get about a twentieth of the time, and may be so far ahead of that. */
#define MOVES_US_PER_STEP 2
#define MOVES_CREDIT_US SECOND_US

/* True if the earmark's group has room at its date even with these spots taken. */
static bool move_earmark_off(struct coordinator *core, const struct placement_request *request,
                             const struct spot *spots)
{
    struct claims *claims = core->claims;
    if (claims->moves_paid_us > core->now.steady_us + MOVES_CREDIT_US)
        return false;
    uint64_t steps = core->work->steps;
    struct group *waiter = claims->earmark->group;
    int64_t start_ms = MAX(claims->earmark->start_ms, core->now.wall_ms);
    struct arena arena = {0};
    shares_mark_covered(core);
    struct timeline timeline = timeline_begin(core, waiter);
    assume_placed(core, &timeline.given, request, spots);
    timeline_move_to(&timeline, start_ms);
    bool stays = spots_are_free(core, &claims->earmark->request, claims->earmark->spots);
    struct placement moved = {.outcome = PLACEMENT_NONE};
    if (!stays)
        moved = timeline_try(&timeline, waiter, &claims->earmark->request, &arena);
    timeline_end(&timeline);
    if (moved.outcome == PLACEMENT_FOUND)
        dated_earmark_make(core, waiter, moved.spots, start_ms);
    arena_clear(&arena);
    claims->moves_paid_us = MAX(claims->moves_paid_us, core->now.steady_us) +
                            (int64_t)(core->work->steps - steps) * MOVES_US_PER_STEP;
    return stays || moved.outcome == PLACEMENT_FOUND;
}

struct placement backfill_find_room(struct coordinator *core, const struct group *group,
                                    const struct placement_request *request, int64_t *until_ms,
                                    struct arena *arena)
{
    if (shares_earmark_holds_back(core, group)) {
        *until_ms = group->line->team->earmark->start_ms;
        return (struct placement){.outcome = PLACEMENT_NONE};
    }
    const struct claim *dated = dated_earmark(core);
    struct room_search search = room_search_for(core, group, request);
    search.backfills = dated && claim_binds(dated, group) && group->want != WANT_MOVE;
    struct placement placement = room_find(core, &search, arena);
    if (placement.outcome == PLACEMENT_NONE || !search.backfills ||
        group_end_if_placed(core, group) <= dated->start_ms)
        return placement;

    int64_t start_ms = dated->start_ms;
    claim_apply(core, core->claims->earmark, true);
    if (placement.outcome == PLACEMENT_FOUND && (spots_are_free(core, request, placement.spots) ||
                                                 move_earmark_off(core, request, placement.spots)))
        return placement;
    search.backfills = false;
    placement = room_find(core, &search, arena);
    if (placement.outcome != PLACEMENT_FOUND)
        *until_ms = start_ms;
    return placement;
}
