/*
 * Nodes do not tell of output as it is written. When the timeout has passed since the last that is
 * known, each is asked for how long its ranks have been silent. Only the answers of all make a
 * verdict, so a node or a coordinator that is out of touch causes none. An answer that is late
 * makes the output seem later than it was, and so only delays the verdict.
 */
#include "coordinator/core/jobs/hangs.h"
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/jobs/commands.h"
#include "coordinator/core/jobs/jobs.h"

#define ASK_AGAIN_US SECOND_US

static bool is_watched(const struct job *job)
{
    return job->spec->hang_timeout_ms && job->launch && job->progress.state == JOB_RUNNING &&
           job->progress.cause == STOP_NONE && job_has_active_launch(job);
}

static int64_t due_us(const struct job *job)
{
    return job->launch->active_us + job->spec->hang_timeout_ms * MILLISECOND_US;
}

/* Where most ranks have written nothing, that is taken for the program's habit. */
static bool most_ranks_write(const struct job_launch *launch)
{
    int64_t majority = 0;
    for (uint32_t i = 0; i < launch->record->ranks.count; i++)
        if (launch->record->ranks.items[i].state == RANK_RUNNING)
            majority += launch->ranks[i].has_written ? 1 : -1;
    return majority >= 0;
}

/* Of the running ranks. With `writers`, one that has written goes before any that has not. */
static uint32_t first_to_fall_silent(const struct job_launch *launch, bool writers)
{
    const struct rank_flags *first = NULL;
    for (uint32_t i = 0; i < launch->record->ranks.count; i++) {
        const struct rank_flags *rank = &launch->ranks[i];
        if (launch->record->ranks.items[i].state == RANK_RUNNING &&
            (!first ||
             (rank->has_written != first->has_written ? rank->has_written == writers
                                                      : rank->active_us < first->active_us)))
            first = rank;
    }
    assert(first);
    return (uint32_t)(first - launch->ranks);
}

static void stop_as_hung(struct coordinator *core, struct job *job)
{
    struct job_launch *launch = job->launch;
    bool telling = most_ranks_write(launch);
    uint32_t number = first_to_fall_silent(launch, !telling);
    const struct rank_flags *rank = &launch->ranks[number];
    struct sentence why = {0};
    sentence_add(&why,
                 "it hung: no rank wrote output for %s; rank %u on node %s fell silent first, ",
                 duration_text(job->spec->hang_timeout_ms).text, number,
                 launch->record->sites.items[launch->record->ranks.items[number].site].name);
    if (rank->has_written)
        sentence_add(&why, "for %s",
                     duration_text((core->now.steady_us - rank->active_us) / MILLISECOND_US).text);
    else
        sentence_add(&why, "having written nothing");
    if (!telling && rank->has_written)
        sentence_add(&why, ", but most ranks never wrote");
    launch->culprit = (struct maybe_int){telling || launch->record->sites.count == 1, number};
    job_stop(core, job, STOP_FAILURE, EXIT_TIMED_OUT, why.text);
}

static bool all_have_answered(const struct job *job)
{
    for (uint32_t i = 0; i < job->launch->record->sites.count; i++)
        if (job->launch->sites[i].node && job->launch->sites[i].listened_us < due_us(job))
            return false;
    return true;
}

static void ask(struct coordinator *core, struct timer *timer)
{
    struct job *job = CONTAINER_OF(timer, struct job_launch, hang)->job;
    int64_t now_us = core->now.steady_us;
    /* The node whose answer was missing may have died, after its ranks had ended. */
    if (all_have_answered(job)) {
        stop_as_hung(core, job);
        return;
    }
    timer_set(&core->timers, timer, due_us(job) > now_us ? due_us(job) : now_us + ASK_AGAIN_US,
              ask);
    for (uint32_t i = 0; i < job->launch->record->sites.count; i++) {
        const struct launch_node *site = &job->launch->sites[i];
        if (due_us(job) <= now_us && site->listened_us < due_us(job) && site->node &&
            node_is_reachable(site->node))
            session_command(
                core, site->node,
                &(struct command){COMMAND_LISTEN, .listen = {round_key(job->launch), now_us}});
    }
}

void hang_watch(struct coordinator *core, struct job *job)
{
    if (!job->launch)
        return;
    if (!is_watched(job)) {
        timer_cancel(&core->timers, &job->launch->hang);
        return;
    }
    job->launch->active_us = core->now.steady_us;
    timer_set(&core->timers, &job->launch->hang, due_us(job), ask);
}

void hang_take_report(struct coordinator *core, const struct node *node,
                      const struct silence_report *report)
{
    struct job *job = job_find(core, report->question.key.job);
    if (!job || !is_watched(job) || job->progress.rounds != report->question.key.round)
        return;
    struct job_launch *launch = job->launch;
    int64_t now_us = core->now.steady_us;
    EACH_IN_CHAIN (site, node->sites, struct launch_node, of_node)
        if (site->launch == launch)
            site->listened_us = MIN(report->question.asked_us, now_us);
    EACH (silence, report->ranks) {
        if (silence->rank >= job->spec->ranks ||
            launch->sites[launch->record->ranks.items[silence->rank].site].node != node)
            continue;
        struct rank_flags *rank = &launch->ranks[silence->rank];
        rank->has_written = silence->has_written;
        rank->active_us =
            now_us - MIN(MAX(silence->silent_ms, 0), MAX_DURATION_MS) * MILLISECOND_US;
        launch->active_us = MAX(launch->active_us, rank->active_us);
    }
    if (all_have_answered(job))
        stop_as_hung(core, job);
    else if (due_us(job) > report->question.asked_us)
        timer_set(&core->timers, &job->launch->hang, due_us(job), ask);
}
