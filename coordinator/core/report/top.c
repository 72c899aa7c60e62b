/* Adds up what running ranks reserve and what they are measured to use. */
#include "coordinator/core/report/top.h"
#include "coordinator/core/jobs/leases.h"

enum {
    /* A page ends with the row that takes it past either. */
    PAGE_ROWS = 1000,
    PAGE_STEPS = 100000,
};

/* Over a job's running ranks. */
struct sums {
    uint32_t ranks;
    uint32_t measured;
    int64_t cpus; /* these three are reserved amounts */
    int64_t gpus;
    int64_t memory;
    int64_t idle_gpus;
    int64_t gauged_gpus; /* whose utilisation is known */
    double busy_gpus;
    struct rank_usage usage;
};

static void add_usage(struct sums *sums, const struct rank_usage *usage, int64_t gpus)
{
    struct rank_usage *sum = &sums->usage;
    sums->measured++;
    sum->cpu_seconds += usage->cpu_seconds;
    sum->cpus += usage->cpus;
    sum->memory += usage->memory;
    sum->peak_memory += usage->peak_memory;
    sum->last_output_at = MAX(sum->last_output_at, usage->last_output_at);
    sum->gpu_memory.set |= usage->gpu_memory.set;
    sum->gpu_memory.value += usage->gpu_memory.value;
    sum->idle_gpus += usage->idle_gpus;
    sums->idle_gpus += MIN(gpus, usage->idle_gpus * AMOUNT_ONE);
    if (usage->gpu_utilization.set) {
        sums->gauged_gpus += gpus;
        sums->busy_gpus += (double)(gpus * usage->gpu_utilization.value) / 100;
    }
}

static struct sums sum_ranks(const struct coordinator *core, const struct job_launch *launch)
{
    struct sums sums = {0};
    EACH (rank, launch->record->ranks) {
        const struct allocation *allocation =
            rank->state == RANK_RUNNING ? allocation_find(core, &rank->bundle) : NULL;
        core->work->steps++;
        if (!allocation)
            continue;
        const struct resource_list *reserved = lease_resources(launch->job->spec, allocation);
        int64_t gpus = resources_get(reserved, RESOURCE_GPU);
        sums.ranks++;
        sums.cpus += resources_get(reserved, RESOURCE_CPU);
        sums.gpus += gpus;
        sums.memory += resources_get(reserved, RESOURCE_MEMORY);
        if (rank->pid)
            add_usage(&sums, &rank->usage, gpus);
    }
    if (sums.gauged_gpus)
        sums.usage.gpu_utilization = (struct maybe_int){
            true, (int64_t)(100 * sums.busy_gpus / (double)sums.gauged_gpus + 0.5)};
    return sums;
}

static struct resource_list reserved_list(const struct coordinator *core, const struct sums *sums)
{
    struct resource all[] = {
        {RESOURCE_CPU, sums->cpus}, {RESOURCE_GPU, sums->gpus}, {RESOURCE_MEMORY, sums->memory}};
    struct resource_list list = {ARENA_NEW(&core->work->scratch, struct resource, COUNT_OF(all)),
                                 0};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i].amount)
            list.items[list.count++] = all[i];
    return list;
}

static bool job_row(const struct coordinator *core, const struct job *job, struct top_row *row)
{
    if (job->progress.state != JOB_RUNNING || job_array(job))
        return false;
    struct sums sums = sum_ranks(core, job->launch);
    *row = (struct top_row){.kind = "job",
                            .id = job->entry.id,
                            .name = job->spec->name,
                            .user = job->spec->user,
                            .ranks = sums.ranks,
                            .reserved = reserved_list(core, &sums),
                            .idle_gpus = amount_to_number(RESOURCE_GPU, sums.idle_gpus)};
    if (sums.measured) {
        row->usage = ARENA_NEW(&core->work->scratch, struct rank_usage, 1);
        *row->usage = sums.usage;
    }
    return true;
}

static int64_t unleased_gpus(const struct allocation *allocation)
{
    if (!allocation || allocation->state != ALLOCATION_COMMITTED)
        return 0;
    if (!allocation->leases)
        return resources_get(&allocation->terms->resources, RESOURCE_GPU);
    const struct account *gpus = ledger_account(&allocation->ledger, RESOURCE_GPU);
    return gpus ? gpus->free : 0;
}

static bool group_row(const struct coordinator *core, const struct group *group,
                      struct top_row *row)
{
    struct sums sums = {0};
    EACH (bundle, group->bundles)
        sums.gpus += unleased_gpus(bundle->allocation);
    core->work->steps += group->bundles.count;
    if (!sums.gpus)
        return false;
    *row = (struct top_row){.kind = "group",
                            .id = group->entry.id,
                            .name = group->spec->name,
                            .user = group->spec->user,
                            .reserved = reserved_list(core, &sums),
                            .idle_gpus = amount_to_number(RESOURCE_GPU, sums.gpus)};
    return true;
}

/* Returns where the next page begins, or zero if the catalog has no more. */
static struct page_cursor add_rows(const struct coordinator *core, const struct catalog *catalog,
                                   struct page_cursor after, const char *user,
                                   struct top_row_list *rows)
{
    uint64_t last_step = core->work->steps + PAGE_STEPS;
    for (struct entry *entry = catalog_after(catalog, after); entry; entry = entry->by_id.next) {
        struct top_row *row = &rows->items[rows->count];
        bool has_row = entry_is_live(entry) &&
                       (catalog == &core->jobs.catalog ? job_row(core, AS_JOB(entry), row)
                                                       : group_row(core, AS_GROUP(entry), row));
        rows->count += has_row && (!*user || strcmp(user, row->user) == 0);
        if (rows->count == PAGE_ROWS || ++core->work->steps > last_step)
            return (struct page_cursor){entry->stored.serial, entry->id};
    }
    return (struct page_cursor){0};
}

/* A cursor among the groups has its serial's bits inverted, which makes it negative. */
struct top_page view_top(const struct coordinator *core, const struct listing *listing)
{
    struct top_page page = {.items.items =
                                ARENA_NEW(&core->work->scratch, struct top_row, PAGE_ROWS)};
    struct page_cursor after = {~listing->after.serial, listing->after.id};
    if (listing->after.serial >= 0) {
        page.next = add_rows(core, &core->jobs.catalog, listing->after, listing->user, &page.items);
        if (page.next.serial)
            return page;
        after = (struct page_cursor){0};
    }
    page.next = add_rows(core, &core->groups.catalog, after, listing->user, &page.items);
    if (page.next.serial)
        page.next.serial = ~page.next.serial;
    return page;
}

/* A launch is met on each of its nodes, and counted on the first that lives. */
static bool is_first_site(const struct launch_node *site)
{
    for (const struct launch_node *earlier = site; earlier > site->launch->sites;)
        if ((--earlier)->node)
            return false;
    return true;
}

struct measured_totals view_ranks_totals(const struct coordinator *core)
{
    struct measured_totals totals = {0};
    int64_t idle_gpus = 0;
    EACH_LIVE_NODE (node, core) {
        EACH_IN_CHAIN (site, node->sites, struct launch_node, of_node) {
            if (site->launch->job->progress.state != JOB_RUNNING || !is_first_site(site) ||
                !site->launch->job->spec->launch.command.count)
                continue;
            struct sums sums = sum_ranks(core, site->launch);
            totals.cpus += sums.usage.cpus;
            totals.memory += (double)sums.usage.memory;
            totals.busy_gpus += sums.busy_gpus / AMOUNT_ONE;
            totals.gpu_memory += (double)sums.usage.gpu_memory.value;
            idle_gpus += sums.idle_gpus;
        }
    }
    totals.idle_gpus = amount_to_number(RESOURCE_GPU, idle_gpus);
    return totals;
}

struct measured_totals view_measured_totals(const struct coordinator *core)
{
    int64_t unleased = 0;
    EACH_LIVE_NODE (node, core)
        EACH_IN_CHAIN (allocation, node->allocations, struct allocation, of_node)
            unleased += unleased_gpus(allocation);
    struct measured_totals totals = view_ranks_totals(core);
    totals.idle_gpus += amount_to_number(RESOURCE_GPU, unleased);
    return totals;
}
