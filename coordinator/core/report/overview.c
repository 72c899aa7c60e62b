/* Runs the stages of an overview in order, and copies each piece out of the scratch arena. */
#define SCHEMA_TABLES
#include "coordinator/core/report/overview.h"
#include "coordinator/core/report/overview_parts.h"
#include "coordinator/core/report/shares.h"
#include "coordinator/core/report/status.h"

enum {
    SHOWN_EVENTS = 100,
    /* A piece ends with the item that takes it past this: a millisecond or two. */
    PIECE_STEPS = 5000,
};

static struct event_list list_events(const struct coordinator *core)
{
    struct event_list events = {ARENA_NEW(&core->work->scratch, struct event, SHOWN_EVENTS), 0};
    for (int64_t seq = core->counters.event;
         seq >= core->events.first && events.count < SHOWN_EVENTS; seq--) {
        struct event *event = &events.items[events.count++];
        *event = *core->events.ring[seq % KEPT_EVENTS];
        event->bundles.count = 0;
    }
    return events;
}

static bool take_status(struct overview_piece *piece, struct overview *overview)
{
    const struct coordinator *core = piece->core;
    overview->time = core->now.wall_ms;
    overview->status = ARENA_NEW(&core->work->scratch, struct status_view, 1);
    *overview->status = view_status(core);
    EACH (demand, overview->status->demands)
        piece_name_group(piece, AS_GROUP(catalog_find(&core->groups.catalog, demand->first)));
    overview->teams = view_teams(core).items;
    overview->events = list_events(core);
    return true;
}

struct overview *overview_next(const struct coordinator *core, struct overview_cursor *cursor)
{
    static bool (*const STAGES[])(struct overview_piece *) = {
        [OVERVIEW_NODES] = overview_list_nodes,
        [OVERVIEW_GROUPS] = overview_list_groups,
        [OVERVIEW_LIVE_JOBS] = overview_list_live_jobs,
        [OVERVIEW_ENDED_JOBS] = overview_list_ended_jobs,
    };
    assert(cursor->stage != OVERVIEW_DONE);
    if (cursor->sought)
        cursor->stage = MAX(cursor->stage, OVERVIEW_GROUPS);
    struct overview_piece piece = {core, cursor, .last_step = core->work->steps + PIECE_STEPS};
    struct overview overview = {0};
    cursor->stage += cursor->stage == OVERVIEW_STATUS ? take_status(&piece, &overview)
                                                      : STAGES[cursor->stage](&piece);
    overview.nodes = (struct overview_node_list){piece.nodes.items, piece.nodes.count};
    overview.holders = (struct overview_holder_list){piece.holders.items, piece.holders.count};
    overview.groups = (struct overview_group_list){piece.groups.items, piece.groups.count};
    overview.jobs = (struct overview_job_list){piece.jobs.items, piece.jobs.count};
    overview.users = (struct overview_user_list){piece.users.items, piece.users.count};
    struct overview *copy = schema_must_clone(&overview_schema, &overview);
    HASH_CLEAR(hh, piece.named);
    VECTOR_FREE(piece.nodes);
    VECTOR_FREE(piece.holders);
    VECTOR_FREE(piece.groups);
    VECTOR_FREE(piece.jobs);
    VECTOR_FREE(piece.users);
    arena_clear(&core->work->scratch);
    return copy;
}
