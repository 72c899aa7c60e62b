/* A team's lines are judged anew when its sums change, and users are ranked a few times a second.
 */
#include "coordinator/core/schedule/shares.h"
#include "coordinator/core/schedule/claims.h"
#include "coordinator/core/schedule/ends.h"

#define RANKING_PERIOD_US (100 * MILLISECOND_US)
#define RANKING_REST_US_PER_LINE 20

static int64_t wanted_amount(const struct group *group, const char *resource)
{
    int64_t amount = 0;
    EACH (bundle, group->bundles)
        if (group->want != WANT_MOVE && bundle_is_wanted(bundle, group->want))
            amount += resources_get(&bundle_run(group, bundle)->resources, resource);
    return amount;
}

static bool has_promise(const struct line *line)
{
    const struct group *first = line_first(line);
    return first && first->claim && first->claim->promised;
}

/* What the team would hold of a resource with the line's first group placed. */
static int64_t amount_with(const struct line *line, const char *resource)
{
    return resources_get(&line->team->held->list, resource) +
           resources_get(&line->wanted->list, resource) +
           (has_promise(line) ? 0 : resources_get(&line->team->promised->list, resource));
}

const struct resource *shares_limit_passed(const struct line *line,
                                           const struct resource_list *freed)
{
    EACH (limit, line->team->terms->limit)
        if (resources_get(&line->wanted->list, limit->name) &&
            amount_with(line, limit->name) - resources_get(freed, limit->name) > limit->amount)
            return limit;
    return NULL;
}

struct resource_list shares_tally(const struct team *team, struct arena *arena)
{
    const struct resource_list *limits = &team->terms->limit;
    struct resource_list tally = {ARENA_NEW(arena, struct resource, limits->count), limits->count};
    for (uint32_t i = 0; i < limits->count; i++)
        tally.items[i].name = limits->items[i].name;
    return tally;
}

void shares_count(struct resource_list *tally, const struct amounts *amounts, int64_t times)
{
    EACH (sum, *tally)
        sum->amount += times * resources_get(&amounts->list, sum->name);
}

int shares_compare(const struct group *a, const struct group *b)
{
    struct queue_order first = group_order(a);
    struct queue_order second = group_order(b);
    if (a->tenant && b->tenant && a->tenant->team == b->tenant->team)
        first.guaranteed = second.guaranteed;
    return queue_order_compare(first, second);
}

const struct resource *shares_limit_earmarked(const struct line *line)
{
    const struct limit_earmark *earmark = line->team->earmark;
    EACH (limit, line->team->terms->limit) {
        int64_t kept = resources_get(&earmark->group->line->wanted->list, limit->name);
        int64_t leaving = resources_get(&earmark->leaving->list, limit->name);
        if (kept && resources_get(&line->wanted->list, limit->name) &&
            amount_with(line, limit->name) - leaving + kept > limit->amount)
            return limit;
    }
    return NULL;
}

bool shares_earmark_holds_back(const struct coordinator *core, const struct group *group)
{
    const struct line *line = group->line;
    return line->access == ACCESS_BEHIND_TEAMMATE && line->team->earmark &&
           shares_limit_earmarked(line) &&
           group_end_if_placed(core, group) > line->team->earmark->start_ms;
}

bool shares_is_behind_teammate(const struct line *line, const struct group *first)
{
    const struct limit_earmark *earmark = line->team->earmark;
    /* A claim stands, or the dates on room and on the limit could undo each other for ever. */
    return earmark && earmark->group->line != line && !first->claim &&
           shares_compare(earmark->group, first) < 0 && shares_limit_earmarked(line);
}

bool shares_would_borrow(const struct line *line, const struct resource_list *freed)
{
    bool wants_any = false;
    EACH (guarantee, line->team->terms->guarantee) {
        if (!resources_get(&line->wanted->list, guarantee->name))
            continue;
        if (amount_with(line, guarantee->name) - resources_get(freed, guarantee->name) >
            guarantee->amount)
            return true;
        wants_any = true;
    }
    return !wants_any;
}

static enum access access_of(const struct line *line, const struct group *first)
{
    if (shares_limit_passed(line, &(struct resource_list){0}))
        return ACCESS_OVER_LIMIT;
    if (shares_is_behind_teammate(line, first))
        return ACCESS_BEHIND_TEAMMATE;
    if (has_promise(line) && line_first(line)->claim->guaranteed)
        return ACCESS_GUARANTEED;
    return shares_would_borrow(line, &(struct resource_list){0}) ? ACCESS_ORDINARY
                                                                 : ACCESS_GUARANTEED;
}

void shares_join(struct line *line, const struct group *group)
{
    struct team *team = line->team = group->tenant->team;
    if (!team)
        return;
    struct arena arena = {0};
    struct amounts wanted = {0};
    const struct resource_list *terms[] = {&team->terms->guarantee, &team->terms->limit};
    for (size_t i = 0; i < COUNT_OF(terms); i++) {
        EACH (term, *terms[i]) {
            struct resource more = {term->name, wanted_amount(group, term->name)};
            if (!resources_get(&wanted.list, term->name))
                wanted.list =
                    resources_plus(&wanted.list, &(struct resource_list){&more, 1}, 1, &arena);
        }
    }
    line->wanted = schema_must_clone(&amounts_schema, &wanted);
    arena_clear(&arena);
    chain_append(&team->lines, &line->of_team);
    line->access = access_of(line, group);
}

void shares_leave(struct line *line)
{
    if (line->team)
        chain_remove(&line->team->lines, &line->of_team);
    free(line->wanted);
}

struct limit_earmark *shares_earmark(struct coordinator *core, struct group *group,
                                     int64_t start_ms)
{
    struct team *team = group->line->team;
    if (!team->earmark) {
        team->earmark = NEW(struct limit_earmark);
        team->earmark->leaving = schema_must_clone(&amounts_schema, &(struct amounts){0});
    }
    if (start_ms > MAX(team->earmark->start_ms, core->now.wall_ms))
        EACH_IN_CHAIN (line, team->lines, struct line, of_team)
            if (line->access == ACCESS_BEHIND_TEAMMATE)
                queue_relist(core->queue, line, true);
    team->earmark->group = group;
    team->earmark->start_ms = start_ms;
    chain_append(&core->shares.changed, &team->changed);
    return team->earmark;
}

void shares_end_earmark(struct coordinator *core, struct team *team)
{
    if (!team->earmark)
        return;
    timer_cancel(&core->timers, &team->earmark->expiry);
    free(team->earmark->leaving);
    free(team->earmark);
    team->earmark = NULL;
    chain_append(&core->shares.changed, &team->changed);
    /* Whoever should have it next must be found before anyone passes. */
    review_at_once(core, &core->claims->limits);
    core->claims->evictions.due = true;
}

void shares_note_leaving(struct coordinator *core, const struct group *group)
{
    struct team *team = group->line->team;
    if (!team || !team->earmark)
        return;
    chain_append(&core->shares.changed, &team->changed);
    if (team->earmark->group == group)
        shares_end_earmark(core, team);
}

void shares_promise(struct coordinator *core, const struct line *line, int64_t times)
{
    if (!line->team)
        return;
    amounts_add(core, &line->team->promised, &line->wanted->list, times);
    chain_append(&core->shares.changed, &line->team->changed);
}

/* Reviews and the pass begin again from the front. */
static void note_new_order(struct coordinator *core)
{
    core->queue->passing = false;
    core->claims->evictions.under_way = core->claims->earmarks.under_way = false;
    claims_reconsider(core);
}

static void count_leaving(const struct coordinator *core, const struct team *team)
{
    struct limit_earmark *earmark = team->earmark;
    struct arena arena = {0};
    struct amounts leaving = {shares_tally(team, &arena)};
    const struct timed *timed = &core->shares.timed;
    for (const struct holding *holding = timed_next(timed, NULL);
         holding && timed_filed_under(timed, holding) <= earmark->start_ms;
         holding = timed_next(timed, holding)) {
        if (holding->team == team && group_end(core, holding->group) <= earmark->start_ms)
            shares_count(&leaving.list, holding->amounts, 1);
        core->work->steps++;
    }
    free(earmark->leaving);
    earmark->leaving = schema_must_clone(&amounts_schema, &leaving);
    arena_clear(&arena);
}

/*
 * A claim binds by the order, so its group gives it up when it falls back. One with a date is kept
 * over the limit, which teammates may fill until then.
 */
static void judge_lines(struct coordinator *core, const struct team *team)
{
    if (team->earmark)
        count_leaving(core, team);
    EACH_IN_CHAIN (line, team->lines, struct line, of_team) {
        struct group *first = line_first(line);
        enum access access = access_of(line, first);
        if (access == line->access)
            continue;
        bool is_dated = first->claim && first->claim->start_ms;
        if ((access == ACCESS_OVER_LIMIT && !is_dated) || line->access == ACCESS_GUARANTEED)
            claim_drop(core, first);
        line->access = access;
        queue_relist(core->queue, line, true);
        note_new_order(core);
    }
    core->work->steps += team->lines.count;
}

struct ranked {
    struct tenant *tenant;
    double use;
};

static int compare_use(const void *left, const void *right)
{
    return COMPARE(((const struct ranked *)left)->use, ((const struct ranked *)right)->use);
}

/* True if a standing has changed. */
static bool rank_tenants(struct coordinator *core)
{
    VECTOR(struct ranked) all = {0};
    for (struct tenant *tenant = core->shares.tenants; tenant; tenant = tenant->hh.next)
        VECTOR_PUSH(all, (struct ranked){tenant, tenant_recent_use(core, tenant)});
    SORT(all, compare_use);
    bool changed = false;
    int32_t standing = 0;
    EACH (ranked, all) {
        if (ranked > all.items && ranked->use > ranked[-1].use)
            standing = (int32_t)(ranked - all.items);
        changed |= ranked->tenant->standing != standing;
        ranked->tenant->standing = standing;
    }
    VECTOR_FREE(all);
    return changed;
}

/* A line that slept behind a claim may now be ahead of it. */
static void relist_all(struct coordinator *core)
{
    VECTOR(struct line *) lines = {0};
    for (struct line *line = queue_next_line(core, NULL); line;
         line = queue_next_line(core, &line->waiter.order))
        VECTOR_PUSH(lines, line);
    EACH (line, lines)
        queue_relist(core->queue, *line, (*line)->waiter.awake || core->claims->all.count);
    core->shares.ranking_us += (int64_t)lines.count * RANKING_REST_US_PER_LINE;
    VECTOR_FREE(lines);
    note_new_order(core);
}

/* Standings matter only when a line is about to be judged. */
static bool is_ranking_due(const struct coordinator *core)
{
    const struct queue *queue = core->queue;
    return HASH_COUNT(core->shares.tenants) > 1 && queue->length &&
           core->now.steady_us >= core->shares.ranking_us &&
           (queue->freed.count || waitlist_next(&queue->lines, NULL, NULL));
}

void shares_refresh(struct coordinator *core)
{
    struct shares *shares = &core->shares;
    for (struct team *team; (team = CHAIN_ITEM(shares->changed.first, struct team, changed));) {
        chain_remove(&shares->changed, &team->changed);
        judge_lines(core, team);
        core->claims->limits.due = true;
    }
    if (!is_ranking_due(core))
        return;
    shares->ranking_us = core->now.steady_us + RANKING_PERIOD_US;
    if (rank_tenants(core))
        relist_all(core);
}

/* Takes it out of what is left of the guarantee, if it holds any of that and fits. */
static bool cover(const struct resource_list *held, struct resource_list *left)
{
    bool holds_any = false;
    EACH (resource, *left) {
        int64_t amount = resources_get(held, resource->name);
        if (amount > resource->amount)
            return false;
        holds_any |= amount > 0;
    }
    EACH (resource, *left)
        resource->amount -= resources_get(held, resource->name);
    return holds_any;
}

void shares_mark_covered(struct coordinator *core)
{
    if (core->shares.covered_known || !core->shares.guarantees)
        return;
    struct arena arena = {0};
    for (struct team *team = core->shares.teams; team; team = team->hh.next)
        team->uncovered =
            resources_plus(&team->terms->guarantee, &(struct resource_list){0}, 0, &arena);
    EACH_IN_CHAIN (group, core->groups.placed, struct group, placed) {
        struct holding *holding = group->holding;
        if (holding)
            holding->covered =
                holding->team && cover(&holding->amounts->list, &holding->team->uncovered);
    }
    arena_clear(&arena);
    core->work->steps += core->groups.placed.count;
    core->shares.covered_known = true;
}

static bool is_covered(const struct holding *holding)
{
    return holding->team && holding->team->terms->guarantee.count && holding->covered;
}

static bool asks_for_any(const struct group *group, const struct resource_list *resources)
{
    EACH (run, group->spec->bundles)
        EACH (resource, *resources)
            if (resources_get(&run->resources, resource->name))
                return true;
    return false;
}

/*
 * A teammate that asks for nothing guaranteed would only borrow the room. Its victim would take
 * another team's in turn, who could preempt that teammate, and so on for ever.
 */
bool shares_protect(const struct group *waiter, const struct group *other)
{
    const struct team *team = other->holding ? other->holding->team : NULL;
    return team && is_covered(other->holding) &&
           (team != waiter->tenant->team || !asks_for_any(waiter, &team->terms->guarantee));
}

static bool was_evicted(const struct group *group)
{
    return group->state == GROUP_RESCHEDULING && !group->progress.recovering &&
           group->progress.queued_serial != group->progress.requeued_serial;
}

/*
 * A teammate that is past the guarantee borrows too, and may lose the room to another team, who may
 * lose it to the victim. So once it has been evicted, it does not begin that round again.
 */
bool shares_protect_from_borrower(const struct group *waiter, const struct group *other)
{
    return was_evicted(waiter) && other->holding && is_covered(other->holding) &&
           other->holding->team == waiter->line->team && waiter->line->access != ACCESS_GUARANTEED;
}

bool shares_may_reclaim(const struct group *waiter, const struct group *other)
{
    const struct holding *holding = other->holding;
    const struct line *line = waiter->line;
    return line->access == ACCESS_GUARANTEED && holding && holding->team != line->team &&
           !is_covered(holding);
}

static void matured(struct coordinator *core, struct timer *timer)
{
    (void)timer;
    claims_reconsider(core);
}

bool shares_is_mature(struct coordinator *core, const struct group *group)
{
    const struct holding *holding = group->holding;
    int64_t least_ms =
        holding->team ? holding->team->terms->min_runtime_ms : DEFAULT_MIN_RUNTIME_MS;
    int64_t left_ms = holding->times.began_at + least_ms - core->now.wall_ms;
    int64_t due_us = core->now.steady_us + left_ms * MILLISECOND_US;
    struct timer *timer = &core->shares.maturity;
    if (left_ms > 0 && (!timer_is_set(timer) || due_us < timer->when_us))
        timer_set(&core->timers, timer, due_us, matured);
    return left_ms <= 0;
}
