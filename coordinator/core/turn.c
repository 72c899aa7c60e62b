/*
 * The order of a turn, and who acts on what has happened. Messages change the books at once. A turn
 * then settles the touched groups, serves the queue, gives waiting jobs their leases, hands the
 * shell the changes to store, and sends what need not wait for them.
 */
#include "coordinator/core/turn.h"
#include "coordinator/core/api/broadcasts.h"
#include "coordinator/core/api/connections.h"
#include "coordinator/core/api/owners.h"
#include "coordinator/core/api/shutdown.h"
#include "coordinator/core/api/timeouts.h"
#include "coordinator/core/api/waits.h"
#include "coordinator/core/cluster/blame.h"
#include "coordinator/core/cluster/health.h"
#include "coordinator/core/cluster/liveness.h"
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/coordinator.h"
#include "coordinator/core/groups/groups.h"
#include "coordinator/core/groups/losses.h"
#include "coordinator/core/jobs/arrays.h"
#include "coordinator/core/jobs/bad_hardware.h"
#include "coordinator/core/jobs/dependencies.h"
#include "coordinator/core/jobs/jobs.h"
#include "coordinator/core/jobs/launches.h"
#include "coordinator/core/jobs/retention.h"
#include "coordinator/core/jobs/wall_clock.h"
#include "coordinator/core/persist/journal.h"
#include "coordinator/core/schedule/claims.h"
#include "coordinator/core/schedule/dated_earmarks.h"
#include "coordinator/core/schedule/ends.h"
#include "coordinator/core/schedule/job_queue.h"
#include "coordinator/core/schedule/pass.h"
#include "coordinator/core/schedule/queue.h"
#include "coordinator/core/schedule/stand_ins.h"
#include "coordinator/core/searches.h"
#include "coordinator/core/state/state.h"

static void hand_on(struct coordinator *core, struct happening happening)
{
    struct node *node = AS_NODE(happening.subject);
    struct group *group = AS_GROUP(happening.subject);
    switch (happening.kind) {
    case NODE_BECAME_REACHABLE:
        queue_room_freed(core, node);
        jobs_wake_all(core);
        break;
    case NODE_CLOSED:
        claims_drop_on(core, node, NULL);
        groups_avoid_node(core, node);
        break;
    case NODE_DIED:
        blame_forget(core, node);
        launches_lose_node(core, node);
        groups_lose_node(core, node);
        queue_forget_node(core, node);
        node_leave_fleet(core, node);
        break;
    case NODE_ACCOUNTED_FOR:
        stand_ins_follow_all(core);
        jobs_wake_all(core);
        break;
    case NODE_DRAINS_CHANGED:
    case NODE_PROBATION_CHANGED:
        claims_drop_on(core, node, NULL);
        queue_room_freed(core, node);
        groups_touch_on(core, node);
        jobs_leave_faulty_gpus(core, node);
        break;
    case NODE_SESSION_ENDED:
        waits_give_up_answers(core, happening.subject);
        break;
    case NODE_ROOM_FREED:
        queue_room_freed(core, node);
        break;
    case NODE_ROOM_STUCK:
        claims_drop_on(core, node, NULL);
        break;
    case NODE_ROOM_RELEASING:
    case GROUP_MAY_HAVE_PASSED:
        claims_reconsider(core);
        break;
    case GROUP_CHANGED:
        queue_leave(core, group);
        break;
    case GROUP_LOST_BUNDLE:
        jobs_lose_bundle(core, group, &happening.bundle, happening.cause, happening.reason);
        break;
    case GROUP_RESIZED:
        jobs_check_they_can_fit(core, group);
        break;
    case GROUP_LEASING_CHANGED:
        jobs_wake(core, group);
        stand_ins_follow_job(core, group);
        arrays_follow_group(core, group);
        break;
    case JOB_WITH_TIES_CHANGED:
        arrays_follow_job(core, AS_JOB(happening.subject));
        if (!entry_is_live(happening.subject))
            dependencies_job_ended(core, AS_JOB(happening.subject));
        break;
    case JOB_TIMEOUT_PASSED:
        job_time_out(core, AS_JOB(happening.subject));
        break;
    case STORE_WRITTEN_OFF:
        jobs_write_off(core, happening.reason);
        arrays_write_off(core);
        break;
    case STATE_CHANGED:
        ends_follow(core, happening.subject);
        break;
    }
}

void turn_hand_on(struct coordinator *core)
{
    /* By index, since the list grows meanwhile. */
    for (uint32_t i = 0; i < core->happenings.list.count; i++)
        hand_on(core, core->happenings.list.items[i]);
    /* Waits come last, so that they show the books when every layer has had its say. */
    EACH (happening, core->happenings.list)
        if (happening->kind == STATE_CHANGED)
            waits_check(core, happening->subject);
    core->happenings.list.count = 0;
}

void turn_settle(struct coordinator *core)
{
    turn_hand_on(core);
    for (struct group *group; (group = groups_settle_next(core));) {
        queue_admit(core, group);
        turn_hand_on(core);
    }
}

bool turn_schedule(struct coordinator *core)
{
    jobs_free_room_beside_stuck(core);
    turn_settle(core);
    if (core->exit_us || journal_is_failing(core))
        return true;
    struct pass pass = pass_begin(core);
    while (pass_step(core, &pass))
        turn_settle(core);
    jobs_serve(core);
    turn_settle(core);
    return pass.finished;
}

static void sweep(struct coordinator *core, struct timer *timer)
{
    (void)timer;
    turn_plan_sweep(core);
    if (liveness_sweep(core))
        owners_forgive(core);
    turn_hand_on(core);
    owners_judge(core, liveness_least_silence_us(core));
    drains_enforce_deadlines(core);
    health_sweep(core);
    jobs_leave_all_faulty_gpus(core);
}

void turn_plan_sweep(struct coordinator *core)
{
    timer_set(&core->timers, &core->sweep, liveness_next_sweep_us(core), sweep);
}

void turn_advance(struct coordinator *core, struct instant now)
{
    bool was_paused = liveness_check_for_pause(core, now);
    int64_t jump_ms = wall_clock_check_for_jump(core, now);
    if (jump_ms)
        dates_move(core, jump_ms);
    core->now = now;
    if (was_paused)
        owners_resume(core);
}

void coordinator_stored(struct coordinator *core, struct instant now, const struct error *failure)
{
    turn_advance(core, now);
    bool was_failing = journal_is_failing(core);
    journal_written(core, failure);
    if (failure && !was_failing)
        peers_drop_results(core);
    turn_hand_on(core);
}

void coordinator_powered_off(struct coordinator *core, struct instant now, struct id node,
                             const char *failure)
{
    turn_advance(core, now);
    liveness_powered_off(core, node, failure);
    turn_hand_on(core);
}

int64_t coordinator_turn(struct coordinator *core, struct instant now)
{
    turn_advance(core, now);
    /* Once before the timers, so that a wait that runs out gives the real reason, and once after.
     */
    turn_schedule(core);
    while (timers_fire_next(&core->timers, core, now.steady_us))
        turn_hand_on(core);
    bool scheduled = turn_schedule(core);
    assert(!core->happenings.list.count); /* they point to what may be forgotten now */
    nodes_forget_surplus(core);
    retention_enforce(core);

    /*
     * Changes go first, since their sync takes longer than the prepares' way there and back. Other
     * work for the store goes last, or the messages would wait for it.
     */
    if (core->journal.urgent)
        store_use(core);
    peers_send(core);
    events_publish(core);
    beacon_publish(core);
    store_use(core);
    if (core->exit_us)
        shutdown_check_agents(core);
    arena_clear(&core->work->scratch);
    return scheduled ? timers_next_us(&core->timers) : now.steady_us;
}
