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

/* The later jobs that hold leases, and that an earmark of `job` waits for, from the newest. */
static struct job *next_passer(struct coordinator *core, const struct job *job,
                               const struct job *after)
{
    struct chain_link *link =
        after ? after->in_line.previous : group_launched_jobs(job->group)->last;
    for (; link; link = link->previous) {
        struct job *other = CONTAINER_OF(link, struct job, in_line);
        core->work->steps++;
        if (job_place(other) < job_place(job))
            break;
        if (!other->long_lived)
            return other;
    }
    return NULL;
}

static bool would_fit_without_passers(struct coordinator *core, const struct job *job)
{
    if (!next_passer(core, job, NULL))
        return false;
    struct arena arena = {0};
    struct ledger *copies = ARENA_NEW(&arena, struct ledger, job->group->bundles.count);
    for (const struct job *passer = NULL; (passer = next_passer(core, job, passer));)
        launch_assume_gone(core, passer->launch, copies, &arena);
    bool fits = leases_have_room(job, copies);
    arena_clear(&arena);
    return fits;
}

bool job_earmark(struct coordinator *core, struct job *job)
{
    int64_t now_us = core->now.steady_us;
    if (job->earmark.until_us && job->earmark.until_us <= now_us) {
        for (struct job *passer = NULL; (passer = next_passer(core, job, passer));)
            passer->long_lived = true;
        job->expired_earmarks++;
    }
    if (!would_fit_without_passers(core, job))
        job->earmark.until_us = 0;
    else
        earmark_keep(core, &job->earmark, job->expired_earmarks);
    return job->earmark.until_us != 0;
}

const struct job *job_behind(const struct coordinator *core, const struct job *job)
{
    const struct job_lines *lines = job->group->lines;
    const struct job *ahead = lines ? job_find(core, lines->earmarker) : NULL;
    bool is_behind = ahead && ahead->group && ahead->earmark.until_us > core->now.steady_us &&
                     job_place(ahead) < job_place(job) && jobs_compete(ahead->spec, job->spec);
    return is_behind ? ahead : NULL;
}
