/* Ranks go to the usable bundles that they fit most tightly, and are numbered in the order of
 * the bundles that were given, or else of all. */
#include "coordinator/core/jobs/leases.h"
#include "coordinator/core/cluster/probation.h"
#include "coordinator/core/jobs/aversion.h"
#include "coordinator/core/state/state.h"
#include "coordinator/core/state/titles.h"

#include "protocol/checks.h"

enum {
    /* Each takes 0.001 of the bundle's phantom label, of which there are 1000. */
    MAX_BUNDLE_LEASES = 1000000,
    JOBS_SEARCHED_FOR_NAMES = 32,
    NAMED_JOBS = 2,
};

/* A bundle that a job could use now. */
struct offer {
    struct allocation *allocation;
    uint32_t position; /* among the job's choices */
    uint32_t room;     /* for this many ranks */
    uint32_t aversion; /* those with more are used last */
    uint32_t stranded; /* resources of which it has some free, and that the job does not ask for */
    double slack;      /* what is free of the others, in multiples of what a rank asks */
    uint32_t taken;
};

const struct resource_list *lease_resources(const struct job_spec *spec,
                                            const struct allocation *allocation)
{
    return spec->whole_bundles ? &allocation->terms->resources : &spec->resources;
}

static uint32_t choice_count(const struct job_spec *spec, const struct group *group)
{
    return spec->bundle_indices.count ? spec->bundle_indices.count : group->bundles.count;
}

static const struct bundle *choice(const struct job_spec *spec, const struct group *group,
                                   uint32_t i)
{
    return &group->bundles.items[spec->bundle_indices.count ? spec->bundle_indices.items[i] : i];
}

/* How many ranks an idle bundle holds. Only GPU is known to have instances before it is placed. */
static int64_t capacity(const struct resource_list *bundle, const struct resource_list *request)
{
    int64_t ranks = MAX_BUNDLE_LEASES;
    EACH (resource, *request) {
        int64_t amount = resources_get(bundle, resource->name);
        bool fractions = strcmp(resource->name, RESOURCE_GPU) == 0 && amount > AMOUNT_ONE &&
                         resource->amount < AMOUNT_ONE;
        ranks = MIN(ranks, fractions ? amount / AMOUNT_ONE * (AMOUNT_ONE / resource->amount)
                                     : amount / resource->amount);
    }
    return ranks;
}

static void describe_leases(const struct job_spec *spec, const struct group *group,
                            struct sentence *out)
{
    if (spec->whole_bundles) {
        sentence_add(out, "%u whole bundle%s (such as ", spec->ranks, plural(spec->ranks));
        resources_describe(&bundle_run(group, choice(spec, group, 0))->resources, out);
        sentence_add(out, ")");
    } else {
        sentence_add(out, "%u lease%s of ", spec->ranks, plural(spec->ranks));
        resources_describe(&spec->resources, out);
        sentence_add(out, "%s", spec->per_bundle ? ", one in each bundle," : "");
    }
}

static bool refuse_as_too_large(const struct job_spec *spec, const struct group *group,
                                int64_t ranks, struct error *error)
{
    struct sentence text = {0};
    describe_leases(spec, group, &text);
    sentence_add(&text, " can never fit in %sgroup %s, which ha%s room for %lld; bundle %u is ",
                 spec->bundle_indices.count ? "those bundles of " : "",
                 entry_title(&group->entry).text, spec->bundle_indices.count ? "ve" : "s",
                 (long long)ranks, (uint32_t)(choice(spec, group, 0) - group->bundles.items));
    resources_describe(&bundle_run(group, choice(spec, group, 0))->resources, &text);
    return fail(error, ERROR_REFUSED, "%s", text.text);
}

static int64_t room_when_idle(const struct job_spec *spec, const struct group *group,
                              const struct bundle *bundle)
{
    if (spec->whole_bundles)
        return 1;
    if (bundle->allocation)
        return ledger_room_when_empty(allocation_ledger(bundle->allocation), &spec->resources);
    return capacity(&bundle_run(group, bundle)->resources, &spec->resources);
}

bool leases_check_possible(struct job_spec *spec, const struct group *group, struct error *error)
{
    EACH (index, spec->bundle_indices)
        if (*index >= group->bundles.count || group->bundles.items[*index].dropped)
            return fail(error, ERROR_REFUSED,
                        "group %s has no bundle %u: `gangway group show` lists its bundles",
                        entry_title(&group->entry).text, *index);

    int64_t ranks = 0;
    int64_t in_use = 0;
    for (uint32_t i = 0; i < choice_count(spec, group) && (!spec->ranks || ranks < spec->ranks);
         i++) {
        const struct bundle *bundle = choice(spec, group, i);
        if (bundle->dropped)
            continue;
        int64_t room = room_when_idle(spec, group, bundle);
        ranks += spec->per_bundle ? MIN(room, 1) : room;
        in_use += !bundle->added || spec->bundle_indices.count;
    }
    if (spec->ranks == 0)
        spec->ranks = (uint32_t)in_use;
    return ranks >= spec->ranks || refuse_as_too_large(spec, group, ranks, error);
}

static uint32_t ranks_per_own_bundle(const struct job_spec *spec)
{
    return (uint32_t)(spec->ranks / bundle_runs_count(&spec->own_group->bundles));
}

bool leases_check_own_group(const struct job_spec *spec, struct error *error)
{
    uint32_t ranks = ranks_per_own_bundle(spec);
    EACH (run, spec->own_group->bundles)
        if (capacity(&run->resources, &spec->resources) < ranks)
            return fail(error, ERROR_INVALID,
                        "the job's own bundles are too small for %u rank%s each", ranks,
                        plural(ranks));
    return true;
}

static bool is_usable(const struct bundle *bundle)
{
    const struct allocation *allocation = bundle->allocation;
    return allocation && !bundle->next && !allocation->leaving &&
           allocation->state == ALLOCATION_COMMITTED && node_is_reachable(allocation->node) &&
           !allocation_is_drained(allocation);
}

static void close_devices(struct ledger *copy, const struct node *node, device_mask devices)
{
    EACH (account, *copy)
        EACH (instance, account->instances)
            instance->closed = devices & host_device(&node->host, account->name, instance->index);
}

/* The room in a ledger of the bundle, without what a probation keeps from the job. */
static uint32_t room_off_probation(const struct job *job, const struct allocation *allocation,
                                   const struct ledger *ledger)
{
    const struct resource_list *resources = lease_resources(job->spec, allocation);
    if (!probation_bars(allocation->node, job))
        return ledger_room(ledger, resources);
    if (!allocation->node->blame->devices)
        return 0;
    struct arena arena = {0};
    struct ledger copy = ledger_copy(ledger, &arena);
    close_devices(&copy, allocation->node, allocation->node->blame->devices);
    uint32_t room = ledger_room(&copy, resources);
    arena_clear(&arena);
    return room;
}

/* One of the job's choices that a probation keeps from it, or NULL. */
static const struct allocation *barred_choice(const struct job *job)
{
    for (uint32_t i = 0; i < choice_count(job->spec, job->group); i++) {
        const struct allocation *allocation = choice(job->spec, job->group, i)->allocation;
        if (allocation && probation_bars(allocation->node, job))
            return allocation;
    }
    return NULL;
}

/* What bounds the ranks that a job takes from each bundle. */
struct terms {
    const struct job *job;
    uint32_t most;
    const struct allocation *barred; /* if not NULL, the job heeds probations, such as this one's */
};

/* A probation holds a job back only from bundles that the group lets it do without. */
static struct terms terms_of(const struct job *job)
{
    const struct job_spec *spec = job->spec;
    if (spec->own_group)
        return (struct terms){job, ranks_per_own_bundle(spec), NULL};
    const struct allocation *barred = barred_choice(job);
    uint32_t most = spec->per_bundle ? 1 : spec->ranks;
    struct arena arena = {0};
    uint64_t room = 0;
    for (uint32_t i = 0; barred && room < spec->ranks && i < choice_count(spec, job->group); i++) {
        struct allocation *allocation = choice(spec, job->group, i)->allocation;
        if (allocation) {
            struct ledger empty = ledger_copy_empty(allocation_ledger(allocation), &arena);
            room += MIN(room_off_probation(job, allocation, &empty), most);
        }
    }
    arena_clear(&arena);
    return (struct terms){job, most, room >= spec->ranks ? barred : NULL};
}

static uint32_t room_in(const struct terms *terms, struct allocation *allocation,
                        const struct ledger *copy)
{
    const struct ledger *ledger = copy && copy->items ? copy : allocation_ledger(allocation);
    uint32_t room = terms->barred
                        ? room_off_probation(terms->job, allocation, ledger)
                        : ledger_room(ledger, lease_resources(terms->job->spec, allocation));
    return MIN(MIN(room, terms->most), MAX_BUNDLE_LEASES - allocation->leases);
}

static uint32_t aversion_to_bundle(const struct job *job, const struct allocation *allocation)
{
    struct aversion aversion = aversion_to(allocation->node, job);
    const struct prepare_command *terms = allocation->terms;
    bool has_device =
        aversion.devices &&
        aversion.devices & host_devices(&allocation->node->host, &terms->resources, &terms->picks);
    return 2 * aversion.level + has_device;
}

static struct offer make_offer(const struct job *job, struct allocation *allocation,
                               uint32_t position, uint32_t room)
{
    const struct job_spec *spec = job->spec;
    struct offer offer = {allocation, position, room,
                          .aversion = aversion_to_bundle(job, allocation)};
    if (spec->whole_bundles)
        return offer;
    EACH (account, allocation->ledger) {
        int64_t asked = resources_get(&spec->resources, account->name);
        if (asked)
            offer.slack += (double)account->free / (double)asked;
        else
            offer.stranded += account->free > 0;
    }
    return offer;
}

static int compare_positions(const void *a, const void *b)
{
    return COMPARE(((const struct offer *)a)->position, ((const struct offer *)b)->position);
}

/* Tightest first, so that small leases do not use up the bundles that large ones need. */
static int compare_fit(const void *left, const void *right)
{
    const struct offer *a = left;
    const struct offer *b = right;
    if (a->aversion != b->aversion)
        return COMPARE(a->aversion, b->aversion);
    if (a->stranded != b->stranded)
        return COMPARE(a->stranded, b->stranded);
    return a->slack != b->slack ? COMPARE(a->slack, b->slack) : compare_positions(a, b);
}

bool lease_book(const struct job_spec *spec, struct allocation *allocation,
                const struct index_list *picks)
{
    allocation_count_leases(allocation, -1);
    bool fits =
        ledger_take(allocation_ledger(allocation), lease_resources(spec, allocation), picks);
    allocation->leases += fits;
    allocation_count_leases(allocation, 1);
    return fits;
}

/* Within a bundle too, the devices that are placed last are taken only if they must be. */
static bool plan_lease(const struct job *job, const struct allocation *allocation,
                       struct picks_buffer *buffer, struct index_list *picks, struct arena *arena)
{
    const struct resource_list *resources = lease_resources(job->spec, allocation);
    const struct node *node = allocation->node;
    device_mask avoided[] = {aversion_to(node, job).devices,
                             probation_bars(node, job) ? node->blame->devices : 0};
    for (size_t i = 0; i < COUNT_OF(avoided) && avoided[i]; i++) {
        struct ledger others = ledger_copy(&allocation->ledger, arena);
        close_devices(&others, node, avoided[i]);
        if (ledger_plan(&others, resources, buffer, picks))
            return true;
    }
    return ledger_plan(&allocation->ledger, resources, buffer, picks);
}

static struct lease take_one(const struct job *job, struct allocation *allocation,
                             struct arena *arena)
{
    struct picks_buffer buffer;
    struct index_list picks;
    bool booked = plan_lease(job, allocation, &buffer, &picks, arena) &&
                  lease_book(job->spec, allocation, &picks);
    assert(booked);
    picks.items = (void *)arena_copy(arena, picks.items, picks.count * sizeof(uint32_t));
    return (struct lease){allocation, picks};
}

struct lease *leases_take(const struct job *job, struct arena *arena)
{
    const struct job_spec *spec = job->spec;
    const struct group *group = job->group;
    struct {
        struct offer *items;
        uint32_t count;
    } offers = {ARENA_NEW(arena, struct offer, spec->ranks == 1 ? 1 : choice_count(spec, group)),
                0};
    struct terms terms = terms_of(job);
    uint64_t room = 0;
    for (uint32_t i = 0; i < choice_count(spec, group); i++) {
        const struct bundle *bundle = choice(spec, group, i);
        uint32_t its_room = is_usable(bundle) ? room_in(&terms, bundle->allocation, NULL) : 0;
        if (!its_room)
            continue;
        room += its_room;
        struct offer offer = make_offer(job, bundle->allocation, i, its_room);
        /* One rank needs only the best, which spares it the sorting of a large group. */
        if (spec->ranks > 1 || !offers.count)
            offers.items[offers.count++] = offer;
        else if (compare_fit(&offer, offers.items) < 0)
            offers.items[0] = offer;
    }
    if (room < spec->ranks)
        return NULL;

    SORT(offers, compare_fit);
    uint32_t left = spec->ranks;
    EACH (offer, offers) {
        offer->taken = MIN(offer->room, left);
        left -= offer->taken;
    }
    SORT(offers, compare_positions);
    struct lease *leases = ARENA_NEW(arena, struct lease, spec->ranks);
    struct lease *next = leases;
    EACH (offer, offers)
        for (uint32_t i = 0; i < offer->taken; i++)
            *next++ = take_one(job, offer->allocation, arena);
    return leases;
}

void lease_return(struct coordinator *core, const struct job_spec *spec,
                  struct allocation *allocation, const struct index_list *picks)
{
    allocation_count_leases(allocation, -1);
    ledger_give(&allocation->ledger, lease_resources(spec, allocation), picks);
    allocation->leases--;
    allocation_count_leases(allocation, 1);
    if (!allocation->group)
        return;
    RECORD(core, GROUP_LEASING_CHANGED, .subject = &allocation->group->entry);
    /* An idle bundle may move off a drained node, and an idle damaged group may yield. */
    if (!allocation->leases &&
        (allocation_is_drained(allocation) || allocation->group->state == GROUP_RESCHEDULING))
        group_touch(core, allocation->group);
}

bool leases_have_room(const struct job *job, const struct ledger *copies)
{
    const struct job_spec *spec = job->spec;
    const struct group *group = job->group;
    struct terms terms = terms_of(job);
    uint64_t room = 0;
    for (uint32_t i = 0; i < choice_count(spec, group) && room < spec->ranks; i++) {
        const struct bundle *bundle = choice(spec, group, i);
        if (is_usable(bundle))
            room += room_in(&terms, bundle->allocation,
                            copies ? &copies[bundle - group->bundles.items] : NULL);
    }
    return room >= spec->ranks;
}

/* Jobs start roughly in the order they came, so those that run are near the front. */
static void name_running_jobs(const struct group *group, struct sentence *why)
{
    uint32_t seen = 0;
    uint32_t named = 0;
    EACH_IN_CHAIN (other, group->jobs, struct job, of_group) {
        if (seen++ == JOBS_SEARCHED_FOR_NAMES || named == NAMED_JOBS)
            return;
        if (job_has_active_launch(other))
            sentence_add(why, "%s%s", named++ ? " and " : ", such as ", job_describe(other).text);
    }
}

void leases_explain(const struct job *job, struct sentence *why)
{
    const struct job_spec *spec = job->spec;
    const struct group *group = job->group;
    struct terms terms = terms_of(job);
    uint64_t room = 0;
    uint64_t leases = 0;
    uint32_t unusable = 0;
    const struct allocation *example = NULL;
    for (uint32_t i = 0; i < choice_count(spec, group); i++) {
        const struct bundle *bundle = choice(spec, group, i);
        if (is_usable(bundle)) {
            room += room_in(&terms, bundle->allocation, NULL);
            leases += bundle->allocation->leases;
        } else if (bundle->allocation && unusable++ == 0) {
            example = bundle->allocation;
        }
    }
    sentence_add(why, "it needs ");
    describe_leases(spec, group, why);
    sentence_add(why, " and group %s has room for %llu", entry_title(&group->entry).text,
                 (unsigned long long)room);
    if (leases) {
        sentence_add(why, " beside the %llu lease%s of other jobs", (unsigned long long)leases,
                     plural((long long)leases));
        name_running_jobs(group, why);
    }
    if (terms.barred)
        sentence_add(why, "; node %s is on probation", terms.barred->node->entry.name);
    if (example)
        sentence_add(why, "; %u bundle%s cannot be used now, such as bundle %u on node %s (%s)",
                     unusable, plural(unusable), example->terms->key.index,
                     example->node->entry.name,
                     allocation_is_drained(example) ? "drained"
                     : example->leaving             ? "moving away"
                                                    : node_state_names.items[example->node->state]);
}
