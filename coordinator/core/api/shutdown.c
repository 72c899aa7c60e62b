/* Agents learn of a shutdown from their next orders and from the beacon. */
#include "coordinator/core/api/shutdown.h"
#include "coordinator/core/cluster/liveness.h"
#include "coordinator/core/state/state.h"

/* Agents have their ranks' grace time and this much more to say goodbye. */
#define SHUT_DOWN_PATIENCE_US (10 * SECOND_US)

/* After they have left, for the callers of jobs that this ended to learn of it. */
#define PARTING_US SECOND_US
#define OWNERS_PARTING_US (5 * SECOND_US) /* while the owner of such a job is still connected */

bool core_shut_down(struct coordinator *core, bool force, struct error *error)
{
    struct sentence running = {0};
    int64_t grace_ms = 0;
    EACH_IN_CHAIN (job, core->jobs.catalog.live, struct job, entry.in_catalog) {
        if (job_has_active_launch(job)) {
            sentence_add(&running, "%s%s (%u rank%s)", running.length ? ", " : "",
                         job_title(job).text, job->launch->unended, plural(job->launch->unended));
            grace_ms = MAX(grace_ms, job->spec->launch.grace_ms);
        }
    }
    if (running.length && !force)
        return fail(error, ERROR_REFUSED, "that would end running jobs, so it needs --force: %s",
                    running.text);
    if (core->exit_us)
        return true;

    log_info("the cluster is shutting down");
    core->exit_us = core->now.steady_us + grace_ms * MILLISECOND_US + SHUT_DOWN_PATIENCE_US;
    core->parting_us = running.length ? PARTING_US : 0;
    EACH_IN_CHAIN (job, core->jobs.catalog.live, struct job, entry.in_catalog)
        if (job_has_active_launch(job) && job->entry.owner)
            job->entry.owner->awaited = true;
    core->liveness->beacon_us = 0;
    EACH_LIVE_NODE (node, core)
        if (node->session.peer && node->session.peer->parked)
            peer_park(core, node->session.peer, 0);
    return true;
}

void shutdown_check_agents(struct coordinator *core)
{
    EACH_LIVE_NODE (node, core)
        if (!node->silent)
            return;
    int64_t parting_us = core->parting_us;
    for (const struct owner *owner = core->owners; owner; owner = owner->hh.next)
        if (owner->awaited && owner->peer)
            parting_us = OWNERS_PARTING_US;
    core->exit_us = MIN(core->exit_us, core->now.steady_us + parting_us);
}
