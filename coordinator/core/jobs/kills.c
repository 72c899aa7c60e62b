/* Puts an agent's report of a kill into words, beside what the rank had reserved. */
#include "coordinator/core/jobs/kills.h"
#include "coordinator/core/jobs/leases.h"

static struct short_text size_text(int64_t bytes)
{
    return amount_text(RESOURCE_MEMORY, MIN(MAX(bytes, 0), MAX_AMOUNT));
}

static int64_t reserved_memory(const struct coordinator *core, const struct job *job, uint32_t rank)
{
    const struct allocation *allocation =
        allocation_find(core, &job->launch->record->ranks.items[rank].bundle);
    return resources_get(allocation ? lease_resources(job->spec, allocation)
                                    : &job->spec->resources,
                         RESOURCE_MEMORY);
}

const char *kill_reason(struct coordinator *core, const struct job *job, const struct node *node,
                        const struct lease_report *report)
{
    const struct rank_kill *kill = &report->kill;
    if (kill->cause == KILLED_FOR_NOTHING)
        return NULL;
    core->metrics.kills[kill->cause]++;
    struct sentence why = {0};
    sentence_add(&why, "rank %u on node %s was killed for ", report->rank, node->entry.name);
    if (kill->cause == KILLED_FOR_THREADS)
        return SCRATCH_TEXT(core, "%shaving more than %lld processes and threads", why.text,
                            (long long)kill->limit);

    int64_t reserved = reserved_memory(core, job, report->rank);
    sentence_add(&why, "memory: it reserved %s and used %s, ",
                 reserved ? size_text(reserved).text : "none", size_text(kill->used).text);
    if (kill->cause == KILLED_AT_LIMIT)
        sentence_add(&why, "with a --memory-limit of %s", size_text(kill->limit).text);
    else if (kill->cause == KILLED_FOR_NODE)
        sentence_add(&why, "when the node's ranks passed the %s that it offers",
                     size_text(kill->limit).text);
    else
        sentence_add(&why, "when the machine ran out");
    return SCRATCH_TEXT(core, "%s", why.text);
}
