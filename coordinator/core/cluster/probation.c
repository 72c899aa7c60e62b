/*
 *     paused -> open -> trying a job -> it does well: blame.c ends the probation
 *       ^        ^           |
 *       |        +-----------+ it is cancelled, or never starts
 *       +--------------------+ it fails
 *
 * Each failed trial costs somebody a job, so the pauses grow fast.
 */
#include "coordinator/core/cluster/probation.h"
#include "coordinator/core/cluster/blame.h"
#include "coordinator/core/cluster/nodes.h"

#define FIRST_PAUSE_US (30 * SECOND_US)
#define LONGEST_PAUSE_US (3600 * SECOND_US)
#define TIME_TO_START_US (30 * SECOND_US)

enum {
    PAUSE_FACTOR = 8,
};

static void set_open(struct coordinator *core, struct blame *blame, bool open, struct id trial)
{
    struct node *node = blame->node;
    blame->open = open;
    blame->trial = trial;
    timer_cancel(&core->timers, &blame->pause);
    what_if_end(&blame->closed);
    bool closed_to_all = !open && !blame->accuser;
    if (closed_to_all)
        what_if_close_devices(&blame->closed, &node->host, blame->devices);
    node_set_benched(core, node, closed_to_all && !blame->devices);
    RECORD(core, NODE_PROBATION_CHANGED, .subject = &node->entry);
}

static void reopen(struct coordinator *core, struct timer *timer)
{
    set_open(core, CONTAINER_OF(timer, struct blame, pause), true, (struct id){{0}});
}

void probation_pause(struct coordinator *core, struct blame *blame)
{
    assert(blame->level == BLAME_PROBATION);
    int64_t pause_us = FIRST_PAUSE_US;
    for (uint32_t i = 0; i < blame->failed_trials && pause_us < LONGEST_PAUSE_US; i++)
        pause_us = MIN(pause_us * PAUSE_FACTOR, LONGEST_PAUSE_US);
    set_open(core, blame, false, (struct id){{0}});
    timer_set(&core->timers, &blame->pause, core->now.steady_us + pause_us, reopen);
}

void probation_end(struct coordinator *core, struct blame *blame)
{
    reopen(core, &blame->pause);
}

void probations_keep_off(const struct coordinator *core, const struct group *group)
{
    probations_lift(core);
    EACH_IN_CHAIN (blame, core->blames.all, struct blame, link) {
        if (!blame->accuser || blame->open ||
            blame_level_for(blame, user_of(core, &group->entry)) != BLAME_PROBATION)
            continue;
        if (blame->devices)
            what_if_close_devices(&blame->closed, &blame->node->host, blame->devices);
        else
            what_if_set_open(&blame->closed, &blame->node->host, false);
    }
}

void probations_lift(const struct coordinator *core)
{
    EACH_IN_CHAIN (blame, core->blames.all, struct blame, link)
        if (blame->accuser)
            what_if_end(&blame->closed);
}

static bool concerns(const struct blame *blame, const struct job *job)
{
    return blame && blame_level_of_job(blame, job) == BLAME_PROBATION;
}

static bool is_trial(const struct node *node, const struct job *job)
{
    return node->blame && id_equal(node->blame->trial, job->entry.id);
}

bool probation_bars(const struct node *node, const struct job *job)
{
    const struct blame *blame = node->blame;
    return concerns(blame, job) && !blame->open && !is_trial(node, job);
}

void probation_note_use(struct coordinator *core, struct node *node, const struct job *job,
                        device_mask devices)
{
    struct blame *blame = node->blame;
    if (!concerns(blame, job) || !blame->open || (blame->devices && !(blame->devices & devices)))
        return;
    set_open(core, blame, false, job->entry.id);
    timer_set(&core->timers, &blame->pause, core->now.steady_us + TIME_TO_START_US, reopen);
}

void probation_note_start(struct coordinator *core, struct node *node, const struct job *job)
{
    if (is_trial(node, job))
        timer_cancel(&core->timers, &node->blame->pause);
}

void probation_note_end(struct coordinator *core, struct node *node, const struct job *job)
{
    if (is_trial(node, job))
        reopen(core, &node->blame->pause);
}
