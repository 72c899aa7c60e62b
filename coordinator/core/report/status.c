/* The whole cluster on one screen. */
#include "coordinator/core/report/status.h"
#include "coordinator/core/cluster/health.h"
#include "coordinator/core/cluster/liveness.h"
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/jobs/stuck.h"
#include "coordinator/core/report/explain.h"
#include "coordinator/core/report/ties.h"
#include "coordinator/core/schedule/queue.h"
#include "coordinator/core/state/state.h"

#define RECENT_DEATH_MS (INT64_C(24) * 3600 * 1000)

enum {
    LISTED_DEMANDS = 10,
    LISTED_TROUBLES = 10,
    LISTED_RUNS = 8,
};

struct usage {
    const char *name;
    int64_t total;
    int64_t reserved;
    int64_t used;
    int64_t out_of_service;
    UT_hash_handle hh;
};

static struct tally_list tallies(const struct coordinator *core, enum record_kind kind,
                                 const struct text_list *names, const uint32_t *counts)
{
    struct tally_list list = {ARENA_NEW(&core->work->scratch, struct tally, names->count),
                              names->count};
    for (uint32_t i = 0; i < names->count; i++) {
        enum ending ending = history_ending(kind, (int)i);
        list.items[i] =
            (struct tally){names->items[i], counts[i] + (ending ? core->history.filed[ending] : 0)};
    }
    return list;
}

static struct usage *usage_of(const struct coordinator *core, struct usage **table,
                              const char *name)
{
    struct usage *usage;
    HASH_FIND_STR(*table, name, usage);
    if (!usage) {
        usage = ARENA_NEW(&core->work->scratch, struct usage, 1);
        usage->name = name;
        HASH_ADD_KEYPTR(hh, *table, name, strlen(name), usage);
    }
    return usage;
}

int64_t out_of_service(const struct node *node, const struct account *account)
{
    if (node->state != NODE_ALIVE)
        return account->free;
    int64_t closed = 0;
    EACH (instance, account->instances)
        closed += instance->closed ? instance->free : 0;
    return closed;
}

static void add_node_usage(const struct coordinator *core, struct usage **table,
                           const struct node *node)
{
    EACH (account, node->host.ledger) {
        struct usage *usage = usage_of(core, table, account->name);
        usage->total += account->total;
        usage->reserved += account->total - account->free;
        usage->out_of_service += out_of_service(node, account);
        usage->used += node->used[account - node->host.ledger.items];
    }
}

static int compare_usage(const void *a, const void *b)
{
    return strcmp(((const struct resource_usage *)a)->name,
                  ((const struct resource_usage *)b)->name);
}

static struct resource_usage_list sum_resources(const struct coordinator *core)
{
    struct usage *table = NULL;
    EACH_LIVE_NODE (node, core)
        add_node_usage(core, &table, node);
    struct resource_usage_list list = {
        ARENA_NEW(&core->work->scratch, struct resource_usage, HASH_COUNT(table)), 0};
    for (const struct usage *usage = table; usage; usage = usage->hh.next)
        list.items[list.count++] = (struct resource_usage){
            usage->name,
            amount_to_number(usage->name, usage->total),
            amount_to_number(usage->name, usage->reserved),
            amount_to_number(usage->name, usage->used),
            amount_to_number(usage->name, usage->out_of_service),
            amount_to_number(usage->name, usage->total - usage->reserved - usage->out_of_service)};
    HASH_CLEAR(hh, table);
    SORT(list, compare_usage);
    return list;
}

/* The wanted bundles, as `group create` takes them. */
static const char *describe_shape(const struct coordinator *core, const struct group *group)
{
    struct placement_request request = group_request(group, &core->work->scratch);
    const struct wanted_bundle *wanted = request.wanted.items;
    struct sentence shape = {0};
    for (uint32_t first = 0, runs = 0, end = 0; first < request.wanted.count; first = end, runs++) {
        if (runs == LISTED_RUNS) {
            sentence_add(&shape, " and %u more", request.wanted.count - first);
            break;
        }
        while (end < request.wanted.count &&
               resources_compare(wanted[end].resources, wanted[first].resources) == 0)
            end++;
        sentence_add(&shape, "%s%u:", first ? " " : "", end - first);
        resources_describe(wanted[first].resources, &shape);
    }
    return SCRATCH_TEXT(core, "%s", shape.text);
}

static void add_demand(const struct coordinator *core, struct status_view *status,
                       const struct group *first, uint32_t count)
{
    status->demands.items[status->demands.count++] = (struct demand){
        .shape = describe_shape(core, first),
        .strategy = first->spec->strategy,
        .priority = first->spec->priority,
        .count = count,
        .first = first->entry.id,
        .scheduling_state = view_scheduling_state(core, first),
        .reason = view_group_reason(core, first),
    };
    status->other_waiting -= count;
}

static void list_demands(const struct coordinator *core, struct status_view *status)
{
    status->demands.items = ARENA_NEW(&core->work->scratch, struct demand, LISTED_DEMANDS);
    status->other_waiting = core->queue->length + core->groups.backing_off.count;
    for (const struct line *line = queue_next_line(core, NULL);
         line && status->demands.count < LISTED_DEMANDS;
         line = queue_next_line(core, &line->waiter.order))
        add_demand(core, status, line_first(line), line->groups.count);
    for (struct chain_link *link = core->groups.backing_off.first;
         link && status->demands.count < LISTED_DEMANDS; link = link->next)
        add_demand(core, status, CONTAINER_OF(link, struct group, backing_off), 1);
}

static void add_trouble(const struct coordinator *core, struct node_trouble_list *troubles,
                        const struct node *node)
{
    int64_t since = node->state == NODE_ALIVE ? node->blame->since : node->state_since;
    if (troubles->count < LISTED_TROUBLES)
        troubles->items[troubles->count++] =
            (struct node_trouble){node->entry.name, node->state, since, node_reason(core, node)};
}

static void list_nodes(const struct coordinator *core, struct status_view *status)
{
    const struct chain *dead = &core->nodes.catalog.ended;
    uint32_t counts[NODE_DEAD + 1] = {0};
    status->troubled_nodes.items =
        ARENA_NEW(&core->work->scratch, struct node_trouble, LISTED_TROUBLES);
    EACH_LIVE_NODE (node, core) {
        counts[node->state]++;
        if (node->state != NODE_ALIVE || (node->blame && node->blame->level))
            add_trouble(core, &status->troubled_nodes, node);
    }
    for (struct chain_link *link = dead->last; link; link = link->previous) {
        const struct node *node = CONTAINER_OF(link, struct node, entry.in_catalog);
        if (node_has_successor(core, node))
            continue;
        counts[NODE_DEAD]++;
        if (core->now.wall_ms - node->progress.died_at <= RECENT_DEATH_MS)
            add_trouble(core, &status->troubled_nodes, node);
    }
    status->nodes = tallies(core, RECORD_NODE, &node_state_names, counts);
}

static struct text_list list_warnings(const struct coordinator *core)
{
    const char *possible[] = {
        journal_is_failing(core) ? core->journal.failure.message : NULL,
        core->journal.lack_of_room.code ? core->journal.lack_of_room.message : NULL,
        liveness_warning(core),
        core->written_off
            ? "the store was behind the cluster, as a restored backup is: its unfinished jobs will "
              "not run again, and nodes rejoin when what they run has ended"
            : NULL,
        core->exit_us ? "the cluster is shutting down" : NULL,
    };
    struct text_list unhealthy = health_warnings(core, LISTED_TROUBLES);
    size_t most = COUNT_OF(possible) + unhealthy.count + LISTED_TROUBLES;
    struct text_list warnings = {ARENA_NEW(&core->work->scratch, const char *, most), 0};
    for (size_t i = 0; i < COUNT_OF(possible); i++)
        if (possible[i])
            warnings.items[warnings.count++] = possible[i];
    EACH (warning, unhealthy)
        warnings.items[warnings.count++] = *warning;
    EACH_IN_CHAIN (launch, core->jobs.stuck, struct job_launch, among_stuck) {
        const struct job *job = launch->job;
        const char *stuck = warnings.count < most ? stuck_describe(core, job) : NULL;
        if (stuck)
            warnings.items[warnings.count++] =
                SCRATCH_TEXT(core,
                             "job %.100s is stuck in the kernel, as on a hung mount, and that "
                             "rank's room stays held: %.700s",
                             entry_title(&job->entry).text, stuck);
    }
    return warnings;
}

struct status_view view_status(const struct coordinator *core)
{
    struct status_view status = {
        .cluster = core->cluster->id,
        .version = GANGWAY_VERSION,
        .started_at = core->started.wall_ms,
        .dashboard = {core->options.dashboard_host, core->options.dashboard_port},
        .groups = tallies(core, RECORD_GROUP, &group_state_names, core->groups.counts),
        .jobs = tallies(core, RECORD_JOB, &job_state_names, view_job_counts(core)),
        .resources = sum_resources(core),
        .warnings = list_warnings(core),
    };
    list_nodes(core, &status);
    list_demands(core, &status);
    return status;
}
