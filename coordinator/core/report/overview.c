/* One walk over the nodes finds who holds each device. The largest holders are then listed. */
#define SCHEMA_TABLES
#include "coordinator/core/report/overview.h"
#include "coordinator/core/cluster/drains.h"
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/report/explain.h"
#include "coordinator/core/report/status.h"
#include "coordinator/core/report/ties.h"
#include "coordinator/core/report/views.h"
#include "coordinator/core/schedule/queue.h"
#include "coordinator/core/state/state.h"

#define SHOWN_DEATH_MS (INT64_C(24) * 3600 * 1000)

enum {
    SHOWN_DEAD_NODES = 100,
    SHOWN_SHARES = 10, /* of one device */
    SHOWN_WAITING_GROUPS = 50,
    SHOWN_GROUPS = 200,
    SHOWN_LIVE_JOBS = 200,
    SHOWN_ENDED_JOBS = 30,
    SHOWN_EVENTS = 100,
    SHOWN_COMMAND_BYTES = 300,

    /* A list ends with the item that takes it past one of these. */
    NODES_BYTES = 4 << 20, /* with their holders */
    LIST_STEPS = 100000,   /* bundles, ranks, and the work of finding reasons */
};

/* A group that has been met on a device or listed. */
struct sighting {
    struct group *group;
    struct maybe_int holder;
    int64_t held; /* of devices */
    bool listed;
    UT_hash_handle hh;
};

struct survey {
    const struct coordinator *core;
    struct sighting *sightings;
    VECTOR(struct overview_holder) holders;
    VECTOR(struct overview_node) nodes;
    size_t nodes_bytes;
    struct overview_group_list groups;
    uint64_t last_step;
};

static struct sighting *sight(struct survey *survey, struct group *group)
{
    struct sighting *sighting;
    HASH_FIND_PTR(survey->sightings, &group, sighting);
    if (!sighting) {
        sighting = ARENA_NEW(&survey->core->work->scratch, struct sighting, 1);
        sighting->group = group;
        HASH_ADD_PTR(survey->sightings, group, sighting);
    }
    return sighting;
}

/* The group that `gangway run` makes has no name, and people know it by its job's. */
static const char *known_name(const struct coordinator *core, const struct group *group)
{
    const struct job *job = *group->spec->name ? NULL : job_find(core, group->progress.job);
    return job ? job->spec->name : group->spec->name;
}

static struct maybe_int holder_place(struct survey *survey, struct sighting *sighting)
{
    if (!sighting->holder.set) {
        const struct group *group = sighting->group;
        struct overview_holder holder = {group->entry.id, known_name(survey->core, group),
                                         group->spec->user};
        sighting->holder = (struct maybe_int){true, survey->holders.count};
        VECTOR_PUSH(survey->holders, holder);
        survey->nodes_bytes += schema_clone_size(&overview_holder_schema, &holder);
    }
    return sighting->holder;
}

/* The group's share of the device. The last that there is room for stands for all the others. */
static struct overview_share *share_for(struct survey *survey, struct overview_share_list *shares,
                                        struct sighting *sighting)
{
    if (!shares->items)
        shares->items =
            ARENA_NEW(&survey->core->work->scratch, struct overview_share, SHOWN_SHARES);
    if (sighting && sighting->holder.set)
        EACH (share, *shares)
            if (share->holder.set && share->holder.value == sighting->holder.value)
                return share;
    if (shares->count == SHOWN_SHARES) {
        shares->items[SHOWN_SHARES - 1].holder = (struct maybe_int){0};
        return &shares->items[SHOWN_SHARES - 1];
    }
    struct overview_share *share = &shares->items[shares->count++];
    if (sighting)
        share->holder = holder_place(survey, sighting);
    return share;
}

/* There is no group if the bundle is being released. */
static void add_share(struct survey *survey, struct device_run *device, struct group *group,
                      const struct instance *held)
{
    struct sighting *sighting = group ? sight(survey, group) : NULL;
    struct overview_share *share = share_for(survey, &device->shares, sighting);
    share->reserved += (double)held->total / AMOUNT_ONE;
    share->used += (double)(held->total - held->free) / AMOUNT_ONE;
    if (sighting)
        sighting->held += held->total;
}

static void add_allocation(struct survey *survey, struct overview_node *view,
                           struct allocation *allocation)
{
    if (!allocation->booked || (!allocation->leases && !allocation->terms->picks.count))
        return;
    const struct ledger *ledger = allocation_ledger(allocation);
    EACH (usage, view->resources) {
        const struct account *account = ledger_account(ledger, usage->name);
        if (account)
            usage->used += amount_to_number(usage->name, account->total - account->free);
    }
    EACH (devices, view->devices) {
        const struct account *account = ledger_account(ledger, devices->name);
        if (account)
            EACH (held, account->instances)
                add_share(survey, &devices->runs.items[held->index], allocation->group, held);
    }
}

static bool held_alike(const struct overview_share_list *a, const struct overview_share_list *b)
{
    if (a->count != b->count)
        return false;
    for (uint32_t i = 0; i < a->count; i++) {
        const struct overview_share *x = &a->items[i];
        const struct overview_share *y = &b->items[i];
        if (x->holder.set != y->holder.set || x->holder.value != y->holder.value ||
            x->reserved != y->reserved || x->used != y->used)
            return false;
    }
    return true;
}

static void join_runs(struct device_run_list *runs)
{
    uint32_t kept = 0;
    EACH (run, *runs) {
        if (kept && held_alike(&runs->items[kept - 1].shares, &run->shares))
            runs->items[kept - 1].ids.count++;
        else
            runs->items[kept++] = *run;
    }
    runs->count = kept;
}

/* With nothing held, and each device in a run of its own. */
static struct overview_node describe_node(const struct coordinator *core, const struct node *node)
{
    struct arena *arena = &core->work->scratch;
    const struct node_spec *spec = node->spec;
    struct overview_node view = {
        .name = spec->name,
        .state = node->state,
        .reason = node_reason(core, node),
        .labels = spec->labels,
        .resources = {ARENA_NEW(arena, struct resource_usage, spec->capacity.count), 0},
        .devices = {ARENA_NEW(arena, struct overview_devices, spec->devices.count), 0},
        .drains = drains_of(core, node),
    };
    EACH (resource, spec->capacity)
        view.resources.items[view.resources.count++] = (struct resource_usage){
            .name = resource->name, .total = amount_to_number(resource->name, resource->amount)};
    EACH (set, spec->devices) {
        struct device_run_list runs = {ARENA_NEW(arena, struct device_run, set->ids.count), 0};
        EACH (id, set->ids)
            runs.items[runs.count++].ids = (struct text_list){id, 1};
        view.devices.items[view.devices.count++] = (struct overview_devices){set->name, runs};
    }
    return view;
}

static void list_node(struct survey *survey, const struct node *node)
{
    if (survey->nodes_bytes > NODES_BYTES)
        return;
    struct overview_node view = describe_node(survey->core, node);
    if (entry_is_live(&node->entry)) {
        EACH (usage, view.resources) {
            const struct account *account = ledger_account(&node->host.ledger, usage->name);
            usage->reserved = amount_to_number(usage->name, account->total - account->free);
        }
        if (node->leases || view.devices.count)
            EACH_IN_CHAIN (allocation, node->allocations, struct allocation, of_node)
                add_allocation(survey, &view, allocation);
    }
    EACH (devices, view.devices)
        join_runs(&devices->runs);
    VECTOR_PUSH(survey->nodes, view);
    survey->nodes_bytes += schema_clone_size(&overview_node_schema, &view);
}

static void list_nodes(struct survey *survey)
{
    const struct coordinator *core = survey->core;
    const struct catalog *catalog = &core->nodes.catalog;
    EACH_IN_CHAIN (node, catalog->live, struct node, entry.in_catalog)
        list_node(survey, node);

    uint32_t most = survey->nodes.count + SHOWN_DEAD_NODES;
    for (struct chain_link *link = catalog->ended.last; link && survey->nodes.count < most;
         link = link->previous) {
        const struct node *node = CONTAINER_OF(link, struct node, entry.in_catalog);
        if (core->now.wall_ms - node->progress.died_at > SHOWN_DEATH_MS)
            break;
        if (!node_has_successor(core, node) && !node->progress.removed)
            list_node(survey, node);
    }
}

static int compare_texts(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static struct text_list distinct_nodes(const struct bundle_view_list *bundles, struct arena *arena)
{
    struct text_list names = {ARENA_NEW(arena, const char *, bundles->count), 0};
    EACH (bundle, *bundles)
        if (bundle->node && (!names.count || bundle->node != names.items[names.count - 1]))
            names.items[names.count++] = bundle->node;
    SORT(names, compare_texts);
    uint32_t kept = 0;
    EACH (name, names)
        if (!kept || *name != names.items[kept - 1])
            names.items[kept++] = *name;
    names.count = kept;
    return names;
}

static struct resource_list sum_bundles(const struct bundle_view_list *bundles, struct arena *arena)
{
    static const char *const SUMMED[] = {RESOURCE_CPU, RESOURCE_GPU, RESOURCE_MEMORY};
    struct resource_list sums = {ARENA_NEW(arena, struct resource, COUNT_OF(SUMMED)),
                                 COUNT_OF(SUMMED)};
    EACH (sum, sums) {
        sum->name = SUMMED[sum - sums.items];
        EACH (bundle, *bundles)
            sum->amount += resources_get(&bundle->resources, sum->name);
    }
    return sums;
}

/* False once there are `most` groups, or the steps are used up. */
static bool list_group(struct survey *survey, struct group *group, uint32_t most)
{
    const struct coordinator *core = survey->core;
    if (survey->groups.count >= most || core->work->steps > survey->last_step)
        return false;
    struct sighting *sighting = sight(survey, group);
    if (sighting->listed)
        return true;
    sighting->listed = true;
    core->work->steps += group->bundles.count;

    struct group_view view = view_group(core, group);
    survey->groups.items[survey->groups.count++] = (struct overview_group){
        .id = view.id,
        .name = known_name(core, group),
        .user = view.user,
        .state = view.state,
        .strategy = view.strategy,
        .priority = view.priority,
        .created_at = view.created_at,
        .reason = view.reason,
        .bundles = view.bundles.count,
        .resources = sum_bundles(&view.bundles, &core->work->scratch),
        .nodes = distinct_nodes(&view.bundles, &core->work->scratch),
    };
    return true;
}

static int larger_first(const struct sighting *a, const struct sighting *b)
{
    return COMPARE(b->held, a->held);
}

static void list_groups(struct survey *survey)
{
    const struct coordinator *core = survey->core;
    survey->groups.items = ARENA_NEW(&core->work->scratch, struct overview_group, SHOWN_GROUPS);
    survey->last_step = core->work->steps + LIST_STEPS;
    const struct line *line = queue_next_line(core, NULL);
    while (line && list_group(survey, line_first(line), SHOWN_WAITING_GROUPS))
        line = queue_next_line(core, &line->waiter.order);

    survey->last_step = core->work->steps + LIST_STEPS;
    HASH_SORT(survey->sightings, larger_first);
    const struct sighting *sighting = survey->sightings;
    while (sighting && list_group(survey, sighting->group, SHOWN_GROUPS))
        sighting = sighting->hh.next;

    struct chain_link *link = core->groups.catalog.live.last;
    while (link &&
           list_group(survey, CONTAINER_OF(link, struct group, entry.in_catalog), SHOWN_GROUPS))
        link = link->previous;
}

static const char *describe_command(const struct coordinator *core, const struct text_list *words)
{
    struct sentence command = {0};
    for (uint32_t i = 0; i < words->count && command.length <= SHOWN_COMMAND_BYTES; i++)
        sentence_add(&command, "%s%.*s", i ? " " : "", SHOWN_COMMAND_BYTES + 1, words->items[i]);
    char *text = SCRATCH_TEXT(core, "%.*s%s", SHOWN_COMMAND_BYTES, command.text,
                              command.length > SHOWN_COMMAND_BYTES ? "..." : "");
    text_make_printable(text);
    return text;
}

/* Not through view_job, which works out every rank. */
static struct overview_job describe_job(const struct coordinator *core, const struct job *job)
{
    const struct job_progress *progress = &job->progress;
    return (struct overview_job){
        .id = job->entry.id,
        .name = job->spec->name,
        .user = job->spec->user,
        .command = describe_command(core, &job->spec->launch.command),
        .state = progress->state,
        .group = job_group_id(job),
        .ranks = job->spec->ranks,
        .restarts = progress->restarts,
        .exit_code = entry_is_live(&job->entry) ? (struct maybe_int){0} : progress->exit_code,
        .reason = job_array(job) ? view_array_remark(core, job) : view_job_reason(core, job),
        .created_at = progress->created_at,
        .started_at = progress->started_at,
        .ended_at = progress->ended_at,
    };
}

static struct overview_job_list list_jobs(const struct coordinator *core)
{
    struct overview_job_list jobs = {
        ARENA_NEW(&core->work->scratch, struct overview_job, SHOWN_LIVE_JOBS + SHOWN_ENDED_JOBS),
        0};
    uint64_t last_step = core->work->steps + LIST_STEPS;
    EACH_IN_CHAIN (job, core->jobs.catalog.live, struct job, entry.in_catalog) {
        if (jobs.count == SHOWN_LIVE_JOBS || core->work->steps > last_step)
            break;
        core->work->steps++;
        if (spec_is_member(job->spec))
            continue;
        jobs.items[jobs.count++] = describe_job(core, job);
        if (job->group && !job_has_active_launch(job))
            core->work->steps += job->group->bundles.count;
    }
    uint32_t most = jobs.count + SHOWN_ENDED_JOBS;
    for (struct chain_link *link = core->jobs.catalog.ended.last; link && jobs.count < most;
         link = link->previous) {
        const struct job *job = CONTAINER_OF(link, struct job, entry.in_catalog);
        if (!spec_is_member(job->spec))
            jobs.items[jobs.count++] = describe_job(core, job);
    }
    return jobs;
}

static struct event_list list_events(const struct coordinator *core)
{
    struct event_list events = {ARENA_NEW(&core->work->scratch, struct event, SHOWN_EVENTS), 0};
    for (int64_t seq = core->counters.event;
         seq >= core->events.first && events.count < SHOWN_EVENTS; seq--) {
        struct event *event = &events.items[events.count++];
        *event = *core->events.ring[seq % KEPT_EVENTS];
        event->bundles.count = 0;
    }
    return events;
}

struct overview *overview_take(const struct coordinator *core)
{
    struct survey survey = {.core = core};
    list_nodes(&survey);
    list_groups(&survey);
    struct overview overview = {
        .time = core->now.wall_ms,
        .status = view_status(core),
        .nodes = {survey.nodes.items, survey.nodes.count},
        .holders = {survey.holders.items, survey.holders.count},
        .groups = survey.groups,
        .jobs = list_jobs(core),
        .events = list_events(core),
    };
    struct overview *copy = schema_must_clone(&overview_schema, &overview);
    HASH_CLEAR(hh, survey.sightings);
    VECTOR_FREE(survey.holders);
    VECTOR_FREE(survey.nodes);
    arena_clear(&core->work->scratch);
    return copy;
}
