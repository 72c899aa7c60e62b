/* Gathers the causes for keeping off a node. They bind nobody, so a change wakes nobody. */
#include "coordinator/core/jobs/aversion.h"
#include "coordinator/core/cluster/blame.h"

enum {
    STRIKES_TO_TRY_ELSEWHERE = 2,
    ANY_STRIKES_TO_TRY_ELSEWHERE = 3,
};

static void add(struct aversion *aversion, enum aversion_level level, device_mask devices)
{
    aversion->level = MAX(aversion->level, level);
    aversion->devices |= devices;
}

/* Where jobs keep failing, the next is sent elsewhere, and so shows whether the node is at fault.
 */
static void add_blame(struct aversion *aversion, const struct blame *blame, const struct job *job)
{
    device_mask devices = 0;
    uint32_t of_program = 0;
    EACH (strike, blame->strikes) {
        devices |= strike->devices;
        of_program += job && strike->program == job->program;
    }
    if (blame_level_of_job(blame, job) != BLAME_NONE)
        add(aversion, blame->devices ? AVERSION_NONE : AVERSION_STRONG, blame->devices ?: devices);
    else if (of_program >= STRIKES_TO_TRY_ELSEWHERE ||
             (job && blame->strikes.count >= ANY_STRIKES_TO_TRY_ELSEWHERE))
        add(aversion, AVERSION_SLIGHT, devices);
}

/* What is bad and yet not drained, since too much is; and GPUs that an outsider uses. */
static void add_findings(struct aversion *aversion, const struct node *node)
{
    if (node->health->check == CHECK_FAILED)
        add(aversion, AVERSION_STRONG, 0);
    EACH (finding, node->health->gpus)
        if (finding->outsider || *finding->fault || *finding->stall)
            add(aversion, AVERSION_NONE, host_device(&node->host, RESOURCE_GPU, finding->gpu));
}

struct aversion aversion_to(const struct node *node, const struct job *job)
{
    struct aversion aversion = {0};
    if (node->blame)
        add_blame(&aversion, node->blame, job);
    if (node->health)
        add_findings(&aversion, node);
    if (!job || !job->launch)
        return aversion;
    EACH (site, job->launch->setbacks.failed_at)
        if (strcmp(site->node, node->entry.name) == 0)
            add(&aversion, AVERSION_SLIGHT, site->devices);
    return aversion;
}
