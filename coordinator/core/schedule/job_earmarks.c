/*
 * Earmarks among the jobs of one group, on the terms of those among groups (earmarks.c). They are
 * not stored, and hold up every later job that competes for the room.
 */
#include "coordinator/core/schedule/job_earmarks.h"
#include "coordinator/core/jobs/launches.h"
#include "coordinator/core/jobs/leases.h"
#include "coordinator/core/schedule/earmark_terms.h"
#include "coordinator/core/state/state.h"

static bool share_a_bundle(const struct index_list *first, const struct index_list *second)
{
    if (!first->count || !second->count)
        return true;
    uint8_t wanted[MAX_BUNDLES / NBBY] = {0};
    EACH (index, *first)
        setbit(wanted, *index);
    EACH (index, *second)
        if (isset(wanted, *index))
            return true;
    return false;
}

static bool share_a_resource(const struct job_spec *first, const struct job_spec *second)
{
    if (first->whole_bundles || second->whole_bundles)
        return (first->whole_bundles || first->resources.count) &&
               (second->whole_bundles || second->resources.count);
    EACH (resource, first->resources)
        if (resources_get(&second->resources, resource->name))
            return true;
    return false;
}

bool jobs_compete(const struct job_spec *first, const struct job_spec *second)
{
    return share_a_resource(first, second) &&
           share_a_bundle(&first->bundle_indices, &second->bundle_indices);
}

/* The next job after this one in its group that holds leases, and that an earmark waits for. */
static struct job *next_passer(const struct job *job)
{
    for (struct chain_link *link = job->of_group.next; link; link = link->next) {
        struct job *later = CONTAINER_OF(link, struct job, of_group);
        if (job_has_active_launch(later) && !later->long_lived)
            return later;
    }
    return NULL;
}

static bool would_fit_without_passers(struct coordinator *core, const struct job *job)
{
    if (!next_passer(job))
        return false;
    struct arena arena = {0};
    struct ledger *copies = ARENA_NEW(&arena, struct ledger, job->group->bundles.count);
    for (const struct job *passer = job; (passer = next_passer(passer));)
        launch_assume_gone(core, passer->launch, copies, &arena);
    bool fits = leases_have_room(job, copies);
    arena_clear(&arena);
    return fits;
}

bool job_earmark(struct coordinator *core, struct job *job)
{
    int64_t now_us = core->now.steady_us;
    if (job->earmark.until_us && job->earmark.until_us <= now_us) {
        for (struct job *passer = job; (passer = next_passer(passer));)
            passer->long_lived = true;
        job->expired_earmarks++;
    }
    if (!would_fit_without_passers(core, job))
        job->earmark.until_us = 0;
    else
        earmark_keep(core, &job->earmark, job->expired_earmarks);
    return job->earmark.until_us != 0;
}
