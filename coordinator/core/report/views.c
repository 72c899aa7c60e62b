/* Nodes, groups and jobs as clients see them, singly or a page at a time. */
#include "coordinator/core/report/views.h"
#include "coordinator/core/cluster/blame.h"
#include "coordinator/core/cluster/drains.h"
#include "coordinator/core/cluster/health.h"
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/report/explain.h"
#include "coordinator/core/report/requests.h"
#include "coordinator/core/report/ties.h"
#include "coordinator/core/schedule/forecast.h"
#include "coordinator/core/state/state.h"
#include "protocol/roles.h"

#include <strings.h>

enum {
    /* A page ends with the item that takes it past any of these, so that it stalls no heartbeat. */
    PAGE_ITEMS = 1000,
    PAGE_BYTES = BATCH_BYTES,
    PAGE_STEPS = 100000,
    /* With the address and usage of all its ranks, the largest job would not fit in a message. */
    MAX_DETAILED_RANKS = 16384,
};

static uint32_t drained_leases(const struct coordinator *core, const struct node *node)
{
    uint32_t count = 0;
    if (node->leases && drains_of(core, node).count)
        EACH_IN_CHAIN (allocation, node->allocations, struct allocation, of_node)
            if (allocation->leases && allocation_is_drained(allocation))
                count += allocation->leases;
    return count;
}

struct node_view view_node(const struct coordinator *core, const struct node *node)
{
    const struct node_spec *spec = node->spec;
    return (struct node_view){
        .id = node->entry.id,
        .name = spec->name,
        .address = node_address(core, node),
        .state = node->state,
        .reason = node_reason(core, node),
        .head = spec->head,
        .labels = spec->labels,
        .total = spec->capacity,
        .available = ledger_available(&node->host.ledger, &core->work->scratch),
        .devices = spec->devices,
        .drains = drains_of(core, node),
        .blame = blame_view(core, node),
        .outsiders = health_outsiders(core, node),
        .bundles = node->allocations.count,
        .leases = node->leases,
        .drained_leases = drained_leases(core, node),
        .joined_at = node->progress.joined_at,
        .died_at = node->progress.died_at,
    };
}

static struct bundle_view view_bundle(const struct coordinator *core, const struct group *group,
                                      uint32_t index)
{
    const struct bundle *bundle = &group->bundles.items[index];
    struct bundle_view view = {.index = index, .resources = bundle_run(group, bundle)->resources};
    const struct allocation *allocation =
        group->state == GROUP_PREPARED ? bundle->next : bundle->allocation;
    if (allocation) {
        view.node = allocation->node->entry.name;
        view.node_id = allocation->node->entry.id;
        view.devices = picked_devices(&allocation->node->spec->devices, &view.resources,
                                      &allocation->terms->picks, &core->work->scratch);
    }
    return view;
}

struct group_view view_group(const struct coordinator *core, const struct group *group)
{
    const struct group_spec *spec = group->spec;
    struct group_view view = {
        .id = group->entry.id,
        .name = spec->name,
        .state = group->state,
        .strategy = spec->strategy,
        .priority = spec->priority,
        .detached = group->detached,
        .preemptible = spec->preemptible,
        .on_loss = spec->on_loss,
        .same = spec->same,
        .user = spec->user,
        .removed_by = group->entry.ended_by,
        .job = group->progress.job,
        .created_at = group->progress.created_at,
        .estimated_start = group_estimated_start(core, group),
        .reason = view_group_reason(core, group),
        .bundles.items = ARENA_NEW(&core->work->scratch, struct bundle_view, group->bundles.count),
        .stats = group->progress.stats,
    };
    view.stats.scheduling_state = view_scheduling_state(core, group);
    view.selector = view_selectors(core, &spec->selectors);
    for (uint32_t index = 0; index < group->bundles.count; index++)
        if (!group->bundles.items[index].dropped)
            view.bundles.items[view.bundles.count++] = view_bundle(core, group, index);
    return view;
}

static void view_rank(const struct coordinator *core, const struct job *job, struct rank_view *view)
{
    const struct rank_record *rank = &job->launch->record->ranks.items[view->rank];
    const struct site_record *site = &job->launch->record->sites.items[rank->site];
    view->bundle_index = (struct maybe_int){true, rank->bundle.index};
    view->node = site->name;
    view->state = rank->state;
    view->exit_code = rank->exit_code;
    view->devices = rank_devices(core, job, rank);
    if (view->rank >= MAX_DETAILED_RANKS)
        return;
    view->address = site->address;
    view->pid = (struct maybe_int){rank->pid != 0, rank->pid};
    view->usage = rank->pid ? (struct rank_usage *)&rank->usage : NULL;
}

struct job_view view_job(const struct coordinator *core, const struct job *job)
{
    const struct job_spec *spec = job->spec;
    const struct job_progress *progress = &job->progress;
    bool live = entry_is_live(&job->entry);
    struct job_view view = {
        .id = job->entry.id,
        .name = spec->name,
        .user = spec->user,
        .account = spec->launch.account,
        .cancelled_by = job->entry.ended_by,
        .command = spec->launch.command,
        .state = progress->state,
        .group = spec->group,
        .detached = spec->detached || progress->unattended,
        .attempt = progress->attempt,
        .restarts = progress->restarts,
        .max_restarts = spec->max_restarts,
        .exit_code = live ? (struct maybe_int){0} : progress->exit_code,
        .reason = view_job_reason(core, job),
        .failure = job->history->failure,
        .created_at = progress->created_at,
        .estimated_start = job_estimated_start(core, job),
        .started_at = progress->started_at,
        .ended_at = progress->ended_at,
        .ranks = {ARENA_NEW(&core->work->scratch, struct rank_view, spec->ranks), spec->ranks},
        .attempts = job->history->attempts,
    };
    view_request(core, job, &view);
    bool placed =
        job_has_active_launch(job) || (!live && job->launch && job->launch->record->started_at);
    for (uint32_t rank = 0; rank < spec->ranks; rank++) {
        view.ranks.items[rank] =
            (struct rank_view){.rank = rank, .state = live ? RANK_PENDING : RANK_STOPPED};
        if (spec->roles.count && rank < MAX_DETAILED_RANKS)
            view.ranks.items[rank].role = role_of_rank(spec, rank)->name;
        if (placed)
            view_rank(core, job, &view.ranks.items[rank]);
    }
    view_ties(core, job, &view);
    return view;
}

bool page_query_make(const struct catalog *catalog, struct listing listing,
                     struct page_query *query, struct error *error)
{
    *query = (struct page_query){catalog, listing, -1};
    if (!*listing.state)
        return true;
    const struct text_list *names = catalog->kind == RECORD_NODE    ? &node_state_names
                                    : catalog->kind == RECORD_GROUP ? &group_state_names
                                                                    : &job_state_names;
    struct sentence known = {0};
    for (uint32_t state = 0; state < names->count; state++) {
        if (strcasecmp(listing.state, names->items[state]) == 0) {
            query->state = (int)state;
            return true;
        }
        sentence_add(&known, "%s%s", state ? ", " : "", names->items[state]);
    }
    return fail(error, ERROR_INVALID, "'%s' is not a state of a %s: use one of %s", listing.state,
                catalog->noun, known.text);
}

static struct payload empty_page(const struct coordinator *core, enum record_kind kind)
{
    struct arena *arena = &core->work->scratch;
    if (kind == RECORD_NODE)
        return (struct payload){PAYLOAD_NODES, .nodes.items.items =
                                                   ARENA_NEW(arena, struct node_view, PAGE_ITEMS)};
    if (kind == RECORD_GROUP)
        return (struct payload){
            PAYLOAD_GROUPS, .groups.items.items = ARENA_NEW(arena, struct group_view, PAGE_ITEMS)};
    return (struct payload){PAYLOAD_JOBS,
                            .jobs.items.items = ARENA_NEW(arena, struct job_view, PAGE_ITEMS)};
}

/* Returns the item's size. */
static size_t add_to_page(const struct coordinator *core, struct payload *page, struct entry *entry)
{
    if (page->kind == PAYLOAD_NODES) {
        struct node_view *view = &page->nodes.items.items[page->nodes.items.count++];
        *view = view_node(core, AS_NODE(entry));
        return schema_clone_size(&node_view_schema, view);
    }
    if (page->kind == PAYLOAD_GROUPS) {
        struct group_view *view = &page->groups.items.items[page->groups.items.count++];
        *view = view_group(core, AS_GROUP(entry));
        return schema_clone_size(&group_view_schema, view);
    }
    struct job_view *view = &page->jobs.items.items[page->jobs.items.count++];
    *view = view_job(core, AS_JOB(entry));
    return schema_clone_size(&job_view_schema, view);
}

static bool shows_ended(const struct catalog *catalog, const struct listing *listing)
{
    return listing->all || *listing->state || *listing->name || catalog->kind == RECORD_NODE;
}

struct history_search view_page_search(const struct coordinator *core,
                                       const struct page_query *query)
{
    const struct catalog *catalog = query->catalog;
    const struct listing *listing = &query->listing;
    bool any_state = query->state < 0;
    enum ending ending = any_state ? ENDING_NONE : history_ending(catalog->kind, query->state);
    if (!shows_ended(catalog, listing) || !history_count(core, catalog) || !(any_state || ending))
        return (struct history_search){.kind = SEARCH_NONE};
    int64_t after = MIN(MAX(listing->after.serial, 0), core->counters.serial);
    return (struct history_search){SEARCH_PAGE, .page = {record_key(catalog->kind, after),
                                                         listing->name, listing->user, ending}};
}

/* The entries in memory and those just recalled, merged into the order in which they came. */
struct walk {
    struct entry *resident;
    struct entry *recalled;
};

static struct entry *walk_on(struct walk *walk)
{
    struct entry *resident =
        walk->resident && !walk->resident->stored.recalled ? walk->resident : NULL;
    struct entry *recalled = walk->recalled;
    if (recalled && (!resident || recalled->stored.serial < resident->stored.serial)) {
        walk->recalled = CHAIN_ITEM(recalled->in_catalog.next, struct entry, in_catalog);
        return recalled;
    }
    walk->resident = resident ? resident->by_id.next : NULL;
    return resident;
}

static bool is_listed(const struct page_query *query, const struct entry *entry)
{
    const struct catalog *catalog = query->catalog;
    const struct listing *listing = &query->listing;
    if (catalog->kind == RECORD_JOB && spec_is_member(AS_JOB(entry)->spec))
        return false;
    return (shows_ended(catalog, listing) || entry_is_live(entry)) &&
           (query->state < 0 || entry_state(entry) == query->state) &&
           (!*listing->name || (entry->name && strcmp(listing->name, entry->name) == 0)) &&
           (!id_is_set(listing->group) || (catalog->kind == RECORD_JOB &&
                                           id_equal(listing->group, AS_JOB(entry)->spec->group))) &&
           (!*listing->user || strcmp(listing->user, entry_user(entry)) == 0);
}

struct payload view_page(const struct coordinator *core, const struct page_query *query)
{
    const struct catalog *catalog = query->catalog;
    struct payload page = empty_page(core, catalog->kind);
    struct page_cursor *next = page.kind == PAYLOAD_NODES    ? &page.nodes.next
                               : page.kind == PAYLOAD_GROUPS ? &page.groups.next
                                                             : &page.jobs.next;
    /* The page goes no further than the search did. */
    const struct history_found *found = core->history.found;
    if (found && found->reached_key)
        next->serial = found->reached_key - record_key(catalog->kind, 0);

    struct walk walk = {catalog_after(catalog, query->listing.after),
                        CHAIN_ITEM(catalog->recalled.first, struct entry, in_catalog)};
    uint64_t last_step = core->work->steps + PAGE_STEPS;
    size_t size = 0;
    uint32_t count = 0;
    for (struct entry *entry;
         (entry = walk_on(&walk)) && (!next->serial || entry->stored.serial <= next->serial);) {
        if (is_listed(query, entry)) {
            size += add_to_page(core, &page, entry);
            count++;
        }
        if (count == PAGE_ITEMS || size > PAGE_BYTES || ++core->work->steps > last_step) {
            *next = (struct page_cursor){entry->stored.serial, entry->id};
            break;
        }
    }
    return page;
}
