/*
 * Why a request waits, as the plainest cause that holds: one bundle that fits nowhere, then what
 * the strategy adds, then the totals. An infeasible request is judged on the empty hosts.
 */
#include "coordinator/placement/survey.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    MAX_EXPLAINED_SHAPES = 8,
};

struct inquiry {
    struct problem problem;
    struct sentence *reason;
    bool now; /* the cause is in what is free, not in what there is */
};

static struct pool *all_hosts(struct inquiry *inquiry)
{
    return &inquiry->problem.fleet->all;
}

static void add_amount(struct sentence *reason, const char *resource, int64_t amount)
{
    sentence_add(reason, "%s %s", amount_text(resource, amount).text, resource);
}

/* For an amount below `wanted`. Memory is shown rounded, which could make the two look equal. */
static struct short_text lesser_text(const char *resource, int64_t amount, int64_t wanted)
{
    struct short_text text = amount_text(resource, amount);
    if (strcmp(text.text, amount_text(resource, wanted).text) == 0)
        snprintf(text.text, sizeof(text.text), "%lld byte%s less", (long long)(wanted - amount),
                 plural(wanted - amount));
    return text;
}

static void add_count(struct sentence *reason, const char **separator, uint32_t count,
                      const char *verb_for_one, const char *verb, const char *rest)
{
    if (count == 0)
        return;
    sentence_add(reason, "%s%u %s %s", *separator, count, count == 1 ? verb_for_one : verb, rest);
    *separator = ", ";
}

static void add_fates(struct sentence *reason, const struct shape_explanation *figures)
{
    const char *separator = "";
    sentence_add(reason, " (of %u node%s, ", figures->nodes, plural(figures->nodes));
    add_count(reason, &separator, figures->excluded_by_selector, "has", "have", "the wrong labels");
    add_count(reason, &separator, figures->too_small, "is", "are", "too small");
    add_count(reason, &separator, figures->unavailable, "is", "are", "suspect or draining");
    add_count(reason, &separator, figures->in_use, "is", "are", "in use");
    add_count(reason, &separator, figures->with_room, "has", "have", "room");
    if (figures->nearest_lacks.count) {
        sentence_add(reason, "; the nearest miss, %s, lacks ", figures->nearest_node);
        resources_describe(&figures->nearest_lacks, reason);
    }
    sentence_add(reason, ")");
}

static void explain_labels(struct inquiry *inquiry, const struct shape *shape, uint32_t index)
{
    const struct placement_request *request = inquiry->problem.request;
    struct sentence *reason = inquiry->reason;
    const struct selector_list *lists[] = {request->selectors, shape->selectors};
    const char *unknown = NULL;
    const char *separator = "";
    sentence_add(reason, "bundle %u needs a node with ", index);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        if (lists[i]->count == 0)
            continue;
        sentence_add(reason, "%s", separator);
        selectors_describe(lists[i], reason);
        separator = " and ";
        EACH (selector, *lists[i])
            if (!selector->negated && !fleet_pools(inquiry->problem.fleet, selector->key))
                unknown = selector->key;
    }
    if (request_domain(request))
        sentence_add(reason, "%s%s=%s, like the rest of the group", separator, request->same,
                     request_domain(request));
    else if (*request->same)
        sentence_add(reason, "%sthe label %s", separator, request->same);

    if (request->account)
        sentence_add(reason, "%sthe account %s", *separator || *request->same ? " and " : "",
                     request->account);

    uint32_t hosts = all_hosts(inquiry)->members.count;
    if (unknown)
        sentence_add(reason, ", and no node has the label %s", unknown);
    else if (hosts == 1)
        sentence_add(reason, ", and the only node does not match");
    else
        sentence_add(reason, ", and none of the %u nodes matches", hosts);
}

static bool any_host_has(const struct fleet *fleet, const char *resource)
{
    EACH_IN_CHAIN (member, fleet->all.members, struct member, link)
        if (ledger_account(&member->entry->empty, resource))
            return true;
    return false;
}

/* False if this resource alone is not what keeps the bundle off every host. */
static bool explain_size(struct inquiry *inquiry, const struct shape *shape,
                         const struct resource *resource, const struct shape_explanation *figures)
{
    struct sentence *reason = inquiry->reason;
    const char *name = resource->name;
    struct stock stock = survey_stock(&inquiry->problem, all_hosts(inquiry), shape, name);
    bool uneven = stock.divided == stock.hosts && !instance_amount_check(resource, NULL);
    if (stock.greatest_piece >= resource->amount && !uneven)
        return false;

    const char *matching = figures->excluded_by_selector ? " with the right labels" : "";
    sentence_add(reason, "bundle %u needs ", figures->first_index);
    add_amount(reason, name, resource->amount);
    if (!any_host_has(inquiry->problem.fleet, name)) {
        const char *similar = survey_similar_resource(inquiry->problem.fleet, name);
        sentence_add(reason, " and no node has any");
        if (similar)
            sentence_add(reason, ", but there is %s: check the spelling", similar);
    } else if (stock.hosts == 0) {
        sentence_add(reason, " and no node%s has any", matching);
    } else if (uneven) {
        sentence_add(reason, ", which are devices: ask for whole ones, or for a fraction of one");
    } else {
        sentence_add(reason, " on one node and the largest%s has %s", matching,
                     lesser_text(name, stock.greatest_piece, resource->amount).text);
    }
    return true;
}

static void add_fragments(struct inquiry *inquiry, const struct shape *shape)
{
    EACH (resource, *shape->resources) {
        struct stock stock =
            survey_stock(&inquiry->problem, all_hosts(inquiry), shape, resource->name);
        if (!stock.divided || stock.greatest_piece >= resource->amount ||
            stock.sum < resource->amount)
            continue;
        sentence_add(inquiry->reason, ": the free ");
        add_amount(inquiry->reason, resource->name, stock.sum);
        sentence_add(inquiry->reason, " is in fragments of at most %s",
                     amount_text(resource->name, stock.greatest_piece).text);
        return;
    }
}

/* For a shape of which no host takes even one. */
static void explain_misfit(struct inquiry *inquiry, const struct shape *shape,
                           const struct shape_explanation *figures)
{
    struct sentence *reason = inquiry->reason;
    if (figures->excluded_by_selector == figures->nodes) {
        explain_labels(inquiry, shape, figures->first_index);
        return;
    }
    bool never = figures->excluded_by_selector + figures->too_small == figures->nodes;
    EACH (resource, *shape->resources)
        if (never && !inquiry->now && explain_size(inquiry, shape, resource, figures))
            return;
    sentence_add(reason, "bundle %u needs ", figures->first_index);
    resources_describe(shape->resources, reason);
    if (never) {
        sentence_add(reason, " on one node and no node has all of that");
    } else if (inquiry->now) {
        sentence_add(reason, " and no node has that free");
        add_fragments(inquiry, shape);
    } else {
        sentence_add(reason, " and fits on no node beside the rest of its group");
    }
    add_fates(reason, figures);
}

static void explain_pinned_host(struct inquiry *inquiry)
{
    struct problem *problem = &inquiry->problem;
    const struct bin *home = problem->homes.items[0];
    sentence_add(inquiry->reason, "STRICT_PACK keeps the group on %s, which ",
                 home->entry->host->name);
    if (!home->standing->listed) {
        sentence_add(inquiry->reason, "is suspect or draining");
        return;
    }
    EACH (need, problem->load) {
        const struct account *account = ledger_account(&home->start, need->name);
        int64_t left = account ? account_usable(account).sum : 0;
        if (left < need->total) {
            sentence_add(inquiry->reason, "has %s %s of the ", amount_text(need->name, left).text,
                         inquiry->now ? "free" : "to spare");
            add_amount(inquiry->reason, need->name, need->total);
            sentence_add(inquiry->reason, " that it needs");
            return;
        }
    }
    sentence_add(inquiry->reason, "has the wrong labels, or devices that the bundles do not fit");
}

static void explain_strict_pack(struct inquiry *inquiry)
{
    struct problem *problem = &inquiry->problem;
    if (problem->homes.count) {
        explain_pinned_host(inquiry);
        return;
    }
    EACH (need, problem->load) {
        if (effort_exhausted(&problem->scan))
            break;
        struct stock stock = survey_stock(problem, all_hosts(inquiry), NULL, need->name);
        if (stock.greatest_sum >= need->total)
            continue;
        sentence_add(inquiry->reason, "STRICT_PACK needs ");
        add_amount(inquiry->reason, need->name, need->total);
        sentence_add(inquiry->reason, " on one node and the %s %s",
                     inquiry->now ? "most that one has free is" : "largest has",
                     lesser_text(need->name, stock.greatest_sum, need->total).text);
        return;
    }
    sentence_add(inquiry->reason, "STRICT_PACK needs one node for all %u bundles, and none has %s",
                 problem->request->wanted.count,
                 inquiry->now ? "room for them now" : "the size, devices and labels for them");
}

static bool explain_strict_spread(struct inquiry *inquiry)
{
    struct problem *problem = &inquiry->problem;
    uint32_t wanted = problem->request->wanted.count;
    uint32_t hosts = survey_vacancy(problem, all_hosts(inquiry), NULL).hosts;
    if (hosts >= wanted)
        return false;
    sentence_add(inquiry->reason, "STRICT_SPREAD needs %u %snodes and only %u %s", wanted,
                 problem->homes.count ? "more " : "", hosts,
                 inquiry->now ? "can take a bundle now" : "could take a bundle");
    return true;
}

/* How many of the shape the pool's hosts take under the group's strategy. */
static uint64_t room_in(struct inquiry *inquiry, struct pool *pool, const struct shape *shape)
{
    struct vacancy vacancy = survey_vacancy(&inquiry->problem, pool, shape);
    bool own_host = inquiry->problem.request->strategy == STRATEGY_STRICT_SPREAD;
    return own_host ? vacancy.hosts : vacancy.room;
}

static void add_bundles(struct inquiry *inquiry, const struct shape *shape)
{
    bool own_host = inquiry->problem.request->strategy == STRATEGY_STRICT_SPREAD;
    sentence_add(inquiry->reason, "%u bundle%s of ", shape->members.count,
                 plural(shape->members.count));
    resources_describe(shape->resources, inquiry->reason);
    sentence_add(inquiry->reason, "%s", own_host ? ", each on a node of its own," : "");
}

static bool explain_shape_shortage(struct inquiry *inquiry, const struct shape *shape)
{
    uint64_t room = room_in(inquiry, all_hosts(inquiry), shape);
    if (room >= shape->members.count)
        return false;
    const struct placement_request *request = inquiry->problem.request;
    sentence_add(inquiry->reason, "the group needs ");
    add_bundles(inquiry, shape);
    if (request_domain(request))
        sentence_add(inquiry->reason, " in %s %s", request->same, request_domain(request));
    sentence_add(inquiry->reason, " and there is room for %llu %s", (unsigned long long)room,
                 inquiry->now ? "now" : "even with nothing else running");
    return true;
}

static bool explain_totals(struct inquiry *inquiry)
{
    EACH (need, inquiry->problem.load) {
        if (effort_exhausted(&inquiry->problem.scan))
            break;
        struct stock stock = survey_stock(&inquiry->problem, all_hosts(inquiry), NULL, need->name);
        if (stock.sum >= need->total)
            continue;
        sentence_add(inquiry->reason, "the group needs ");
        add_amount(inquiry->reason, need->name, need->total);
        sentence_add(inquiry->reason, " in all and the %u node%s that it can use %s %s%s",
                     stock.hosts, plural(stock.hosts), stock.hosts == 1 ? "has" : "have",
                     lesser_text(need->name, stock.sum, need->total).text,
                     inquiry->now ? " free" : "");
        return true;
    }
    return false;
}

static bool explain_domains(struct inquiry *inquiry, const struct shape *shape)
{
    const char *key = inquiry->problem.request->same;
    const struct pool *best = NULL;
    uint64_t most = 0;
    for (struct pool *pool = fleet_pools(inquiry->problem.fleet, key); pool; pool = pool->hh.next) {
        uint64_t room = room_in(inquiry, pool, shape);
        if (!best || room > most || (room == most && strcmp(pool->value, best->value) < 0)) {
            best = pool;
            most = room;
        }
    }
    if (!best || most >= shape->members.count)
        return false;
    sentence_add(inquiry->reason, "the group needs ");
    add_bundles(inquiry, shape);
    sentence_add(inquiry->reason, " in one %s and the best, %s, has room for %llu%s", key,
                 best->value, (unsigned long long)most, inquiry->now ? " now" : "");
    return true;
}

static void explain_arrangement(struct inquiry *inquiry)
{
    const struct placement_request *request = inquiry->problem.request;
    sentence_add(inquiry->reason,
                 "each of the %u bundles fits some node%s, but no way was found to fit them all",
                 request->wanted.count, inquiry->now ? " now" : "");
    if (request->strategy == STRATEGY_STRICT_SPREAD)
        sentence_add(inquiry->reason, " on a node each");
    if (*request->same)
        sentence_add(inquiry->reason, " in one %s", request->same);
}

/* Every bundle fits somewhere. Returns the position of the shape whose figures tell the most. */
static uint32_t explain_group(struct inquiry *inquiry, uint32_t explained)
{
    const struct problem *problem = &inquiry->problem;
    enum strategy strategy = problem->request->strategy;
    if (strategy == STRATEGY_STRICT_PACK) {
        explain_strict_pack(inquiry);
        return 0;
    }
    if (strategy == STRATEGY_STRICT_SPREAD && explain_strict_spread(inquiry))
        return 0;
    for (uint32_t i = 0; i < explained; i++)
        if (explain_shape_shortage(inquiry, &problem->shapes.items[i]))
            return i;
    if (explain_totals(inquiry))
        return 0;
    for (uint32_t i = 0; *problem->request->same && i < explained; i++)
        if (explain_domains(inquiry, &problem->shapes.items[i]))
            return i;
    explain_arrangement(inquiry);
    return 0;
}

/* The first shape that no host takes, among as many as there is time for. */
static struct shape *find_misfit(struct problem *problem)
{
    EACH (shape, problem->shapes) {
        bool fits = false;
        for (struct chain_link *link = problem->fleet->all.members.first; link && !fits;
             link = link->next) {
            problem->scan.spent++;
            fits = survey_room(problem, shape, CHAIN_ITEM(link, struct member, link)->entry) > 0;
        }
        if (!fits)
            return shape;
        if (effort_exhausted(&problem->scan))
            break;
    }
    return NULL;
}

static int compare_indices(const void *a, const void *b)
{
    return COMPARE(((const struct shape *)a)->members.items[0],
                   ((const struct shape *)b)->members.items[0]);
}

struct shape_explanation_list placement_explain(struct fleet *fleet,
                                                const struct placement_request *request,
                                                enum placement_outcome feasible,
                                                struct sentence *reason, struct arena *arena)
{
    bool now = feasible != PLACEMENT_NONE;
    struct inquiry inquiry = {.reason = reason, .now = now};
    struct problem *problem = &inquiry.problem;
    problem_init(problem, fleet, request, now ? VIEW_NOW : VIEW_EMPTY);
    SORT(problem->shapes, compare_indices);
    uint32_t count = MIN(problem->shapes.count, MAX_EXPLAINED_SHAPES);
    struct shape *misfit = find_misfit(problem);
    /* The shape to blame is always among those shown. */
    if (misfit && misfit >= problem->shapes.items + count) {
        problem->shapes.items[count - 1] = *misfit;
        misfit = &problem->shapes.items[count - 1];
    }
    struct shape_explanation_list shapes = {ARENA_NEW(arena, struct shape_explanation, count),
                                            count};
    for (uint32_t i = 0; i < count; i++)
        shapes.items[i] = survey_shape(problem, &problem->shapes.items[i], arena);

    if (fleet->all.members.count == 0) {
        sentence_add(reason, "the cluster has no live nodes");
    } else if (misfit) {
        explain_misfit(&inquiry, misfit, &shapes.items[misfit - problem->shapes.items]);
    } else {
        const struct shape_explanation *telling = &shapes.items[explain_group(&inquiry, count)];
        if (telling->with_room < telling->nodes && (now || telling->excluded_by_selector))
            add_fates(reason, telling);
    }
    problem_clear(problem);
    return shapes;
}
