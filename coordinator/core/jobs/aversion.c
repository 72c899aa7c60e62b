/* Gathers the causes for keeping off a node. They bind nobody, so a change wakes nobody. */
#include "coordinator/core/jobs/aversion.h"

static void add(struct aversion *aversion, enum aversion_level level, device_mask devices)
{
    aversion->level = MAX(aversion->level, level);
    aversion->devices |= devices;
}

struct aversion aversion_to(const struct node *node, const struct job *job)
{
    struct aversion aversion = {0};
    if (!job)
        return aversion;
    EACH (site, job->failed_at)
        if (strcmp(site->node, node->entry.name) == 0)
            add(&aversion, AVERSION_SLIGHT, site->devices);
    return aversion;
}
