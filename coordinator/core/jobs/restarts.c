/*
 * A restart follows its failure at once. Only attempts that fail quickly, one after another, back
 * off, so that a short outage of something that they need does not use up all their restarts.
 *
 * The job remembers where it failed, and jobs/aversion.c places that last. If it has no other
 * bundles to choose from, those on that node are marked as leaving, and schedule/departures.c moves
 * them or lets them stay. None of this is stored.
 */
#include "coordinator/core/jobs/restarts.h"
#include "coordinator/core/jobs/leases.h"

#include <stdio.h>

#define FIRST_RESTART_DELAY_US SECOND_US
#define FIRST_WITHDRAWAL_DELAY_US (100 * MILLISECOND_US)

enum {
    QUICK_FAILURE_MS = 10 * 1000,
    MOST_DOUBLINGS = 6,
    KEPT_FAILURE_SITES = 8,
};

static int64_t doubled_us(int64_t first_us, uint32_t times)
{
    return first_us << MIN(times, (uint32_t)MOST_DOUBLINGS);
}

int64_t restart_after_withdrawal(struct job *job)
{
    return doubled_us(FIRST_WITHDRAWAL_DELAY_US, job->launch->setbacks.withdrawals++);
}

bool restart_is_pointless(const struct job *job, int64_t exit_code)
{
    return indices_hold(&job->spec->no_restart_on, (uint32_t)exit_code);
}

/* Ranks that fail when another is lost may be heard of first, and are not to blame. */
static const struct rank_record *first_lost_rank(const struct job_launch *launch)
{
    EACH (rank, launch->record->ranks)
        if (rank->state == RANK_LOST)
            return rank;
    return NULL;
}

const struct rank_record *launch_culprit(const struct job_launch *launch)
{
    const struct job *job = launch->job;
    if (job->progress.cause != STOP_FAILURE || !launch->culprit.set || launch->warned ||
        restart_is_pointless(job, job->progress.exit_code.value) || first_lost_rank(launch))
        return NULL;
    return &launch->record->ranks.items[launch->culprit.value];
}

device_mask launch_rank_devices(const struct coordinator *core, const struct job_launch *launch,
                                const struct rank_record *rank)
{
    const struct allocation *allocation = allocation_find(core, &rank->bundle);
    return allocation ? host_devices(&allocation->node->host,
                                     lease_resources(launch->job->spec, allocation), &rank->picks)
                      : 0;
}

static void remember(struct job *job, const struct rank_record *rank, device_mask devices)
{
    if (job->launch->setbacks.failed_at.count == KEPT_FAILURE_SITES)
        memmove(job->launch->setbacks.failed_at.items, job->launch->setbacks.failed_at.items + 1,
                --job->launch->setbacks.failed_at.count * sizeof(struct failure_site));
    struct failure_site site = {.devices = devices, .ran_ms = job->launch->ran_ms};
    snprintf(site.node, sizeof(site.node), "%s", job->launch->record->sites.items[rank->site].name);
    VECTOR_PUSH(job->launch->setbacks.failed_at, site);
}

static bool needs_every_bundle(const struct job *job)
{
    uint32_t choices = job->spec->bundle_indices.count;
    if (!choices) {
        EACH (bundle, job->group->bundles)
            choices += !bundle->dropped;
    }
    return job->spec->own_group ||
           ((job->spec->whole_bundles || job->spec->per_bundle) && job->spec->ranks == choices);
}

static void leave_node(struct coordinator *core, struct job *job, const struct rank_record *culprit)
{
    struct group *group = job->group;
    if (group_asks_nothing(group) || !needs_every_bundle(job) || group_is_leaving(group))
        return;
    EACH (rank, job->launch->record->ranks) {
        struct allocation *allocation = allocation_find(core, &rank->bundle);
        if (rank->site == culprit->site && allocation && allocation->group && !allocation->leases)
            allocation->leaving = true;
    }
    group->departure = (struct departure){job->entry.id, culprit->bundle.index};
    group_touch(core, group);
}

int64_t restart_prepare(struct coordinator *core, struct job *job)
{
    const struct job_launch *launch = job->launch;
    const struct rank_record *culprit = launch_culprit(launch);
    const struct rank_record *lost = first_lost_rank(launch);
    if (culprit) {
        remember(job, culprit, launch_rank_devices(core, launch, culprit));
        leave_node(core, job, culprit);
    } else if (lost) {
        remember(job, lost, 0);
    }
    job->launch->setbacks.quick_failures =
        launch->ran_ms < QUICK_FAILURE_MS ? job->launch->setbacks.quick_failures + 1 : 0;
    return job->launch->setbacks.quick_failures < 2
               ? 0
               : doubled_us(FIRST_RESTART_DELAY_US, job->launch->setbacks.quick_failures - 2);
}
