/*
 * An attempt speaks for its nodes if it succeeds, or runs well past the time at which the failures
 * there came. One that fails early is a strike against the node of the first rank to fail.
 */
#include "coordinator/core/jobs/evidence.h"
#include "coordinator/core/cluster/blame.h"
#include "coordinator/core/cluster/probation.h"
#include "coordinator/core/cluster/track_records.h"
#include "coordinator/core/jobs/restarts.h"

#include <stdio.h>

enum {
    /* A later failure wastes little room, and is too rare to tell a node from chance. */
    EARLY_FAILURE_MS = 10 * 60 * 1000,
    LEAST_PROOF_MS = 60 * 1000,
    /* Of a large job, so that it does not crowd all others out of the track records. */
    MOST_RECORDED_SITES = 4,
};

/* Not so a bare lease, or a shell that reserves nothing. */
static bool is_work(const struct job *job)
{
    return job->spec->launch.command.count &&
           (job->spec->whole_bundles || job->spec->resources.count);
}

static struct node *live_node(const struct coordinator *core, const struct job *job, uint32_t site)
{
    struct node *node = node_find(core, job->launch->record->sites.items[site].node);
    return node && entry_is_live(&node->entry) ? node : NULL;
}

void evidence_room_taken(struct coordinator *core, const struct job *job, struct node *node,
                         const struct resource_list *resources, const struct index_list *picks)
{
    if (node->blame && is_work(job))
        probation_note_use(core, node, job, host_devices(&node->host, resources, picks));
}

static void record(struct coordinator *core, const struct job *job, enum run_news news)
{
    for (uint32_t i = 0; i < MIN(job->launch->record->sites.count, (uint32_t)MOST_RECORDED_SITES);
         i++) {
        const struct node *node = live_node(core, job, i);
        if (node)
            track_record_add(core, job, node, news);
    }
}

static device_mask devices_at(const struct coordinator *core, const struct job_launch *launch,
                              uint32_t site)
{
    device_mask devices = 0;
    EACH (rank, launch->record->ranks)
        if (rank->site == site)
            devices |= launch_rank_devices(core, launch, rank);
    return devices;
}

static bool runs_on(const struct job *job, const char *node)
{
    EACH (site, job->launch->record->sites)
        if (strcmp(site->name, node) == 0)
            return true;
    return false;
}

static void did_well(struct coordinator *core, const struct job *job)
{
    for (uint32_t i = 0; i < job->launch->record->sites.count; i++) {
        struct node *node = live_node(core, job, i);
        if (node && node->blame)
            blame_acquit(core, node, job, devices_at(core, job->launch, i));
    }
    EACH (site, job->launch->setbacks.failed_at) {
        struct entry *node = catalog_find_live_name(&core->nodes.catalog, site->node);
        if (node && !runs_on(job, site->node))
            blame_confirm(AS_NODE(node), job->entry.id);
    }
    record(core, job, RUN_DID_WELL);
}

static void conclude(struct coordinator *core, const struct job *job)
{
    blame_reconsider(core, job->program);
    EACH_IN_CHAIN (blame, core->blames.all, struct blame, link)
        probation_note_end(core, blame->node, job);
}

static void proof_passed(struct coordinator *core, struct timer *timer)
{
    const struct job *job = CONTAINER_OF(timer, struct job_launch, proof)->job;
    if (job->progress.cause != STOP_NONE)
        return;
    did_well(core, job);
    conclude(core, job);
}

void evidence_launch_started(struct coordinator *core, struct job *job)
{
    if (!is_work(job))
        return;
    int64_t longest_ms = 0;
    EACH (site, job->launch->setbacks.failed_at)
        if (site->ran_ms < EARLY_FAILURE_MS)
            longest_ms = MAX(longest_ms, site->ran_ms);
    for (uint32_t i = 0; i < job->launch->record->sites.count; i++) {
        struct node *node = live_node(core, job, i);
        if (!node || !node->blame)
            continue;
        probation_note_start(core, node, job);
        EACH (strike, node->blame->strikes)
            longest_ms = MAX(longest_ms, strike->ran_ms);
    }
    timer_set(&core->timers, &job->launch->proof,
              core->now.steady_us + MAX(2 * longest_ms, LEAST_PROOF_MS) * MILLISECOND_US,
              proof_passed);
    record(core, job, RUN_STARTED);
}

static void strike_at(struct coordinator *core, const struct job *job, struct node *node,
                      const struct rank_record *culprit)
{
    const struct job_launch *launch = job->launch;
    const struct user *user = user_of(core, &job->entry);
    struct strike strike = {.job = job->entry.id,
                            .title = entry_title(&job->entry),
                            .user = user && !user->record->admin ? user : NULL,
                            .program = job->program,
                            .devices = launch_rank_devices(core, launch, culprit),
                            .submitted_at = job->progress.created_at,
                            .started_at = launch->record->started_at,
                            .ran_ms = launch->ran_ms};
    snprintf(strike.reason, sizeof(strike.reason), "%s", job->entry.note);
    text_make_valid(strike.reason);
    blame_strike(core, node, &strike);
}

static void failed(struct coordinator *core, const struct job *job,
                   const struct rank_record *culprit)
{
    struct node *node = live_node(core, job, culprit->site);
    if (!node || job->launch->ran_ms >= EARLY_FAILURE_MS)
        return;
    track_record_add(core, job, node, RUN_FAILED);
    /* A job that was sent to the node would have failed there whoever is at fault. */
    if (!job->group || !group_named_node(job->group))
        strike_at(core, job, node, culprit);
}

void evidence_launch_over(struct coordinator *core, struct job *job, bool succeeded)
{
    timer_cancel(&core->timers, &job->launch->proof);
    if (!is_work(job))
        return;
    const struct rank_record *culprit = launch_culprit(job->launch);
    if (succeeded)
        did_well(core, job);
    else
        track_record_withdraw(core, job);
    if (culprit)
        failed(core, job, culprit);
    conclude(core, job);
}
