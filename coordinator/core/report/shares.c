/* The last page of usage adds what is not on disk: new charges, and what groups still hold. */
#include "coordinator/core/report/shares.h"
#include "coordinator/core/groups/holdings.h"
#include "coordinator/core/groups/partings.h"
#include "coordinator/core/schedule/shares.h"
#include "coordinator/core/state/titles.h"

#include "protocol/checks.h"

static int compare_teams(const void *left, const void *right)
{
    return strcmp(((const struct team_view *)left)->name, ((const struct team_view *)right)->name);
}

struct team_page view_teams(const struct coordinator *core)
{
    struct team_view_list views = {
        ARENA_NEW(&core->work->scratch, struct team_view, HASH_COUNT(core->shares.teams)), 0};
    for (const struct team *team = core->shares.teams; team; team = team->hh.next) {
        const struct team_terms *terms = team->terms;
        uint32_t waiting = 0;
        EACH_IN_CHAIN (line, team->lines, struct line, of_team)
            waiting += line->groups.count;
        if (team->stored.serial)
            views.items[views.count++] = (struct team_view){team->name,
                                                            terms->guarantee,
                                                            terms->limit,
                                                            team->held->list,
                                                            waiting,
                                                            terms->min_runtime_ms,
                                                            terms->default_time_limit_ms,
                                                            terms->max_time_limit_ms};
    }
    SORT(views, compare_teams);
    return (struct team_page){views};
}

bool view_usage_search(const struct coordinator *core, const struct read_usage *read,
                       struct history_search *search, struct error *error)
{
    if (!duration_check(read->since_ms.value, "time to look back", error))
        return false;
    struct usage_cursor after = read->after;
    if (!after.key && read->since_ms.set) {
        after.from = MAX(core->now.wall_ms - read->since_ms.value, 0);
        after.key = charge_least_key(after.from) - 1;
    }
    *search = (struct history_search){SEARCH_USAGE, .usage = {read->by, after}};
    return true;
}

struct usage_page view_usage(const struct coordinator *core)
{
    const struct history_found *found = core->history.found;
    const struct usage_search *search = &core->history.search->usage;
    if (found->reached_key)
        return (struct usage_page){found->usage, {found->reached_key, search->after.from}};

    struct arena *arena = &core->work->scratch;
    struct usage_sums sums = {.by = search->by, .from_ms = search->after.from, .arena = arena};
    EACH (charge, core->journal.charges)
        usage_sums_add(&sums, charge->bytes);
    EACH_IN_CHAIN (group, core->groups.placed, struct group, placed) {
        if (!group->holding)
            continue;
        struct charge charge = holding_charge(core, group);
        usage_sums_add(&sums, charge_encode(&charge, arena));
    }
    EACH_LIVE_NODE (node, core) {
        for (const struct parting *parting = node->partings; parting; parting = parting->hh.next) {
            struct charge charge = parting_charge(core, parting->record);
            usage_sums_add(&sums, charge_encode(&charge, arena));
        }
    }
    struct usage_row_list recent = usage_sums_end(&sums);
    struct usage_row_list rows = {
        ARENA_NEW(arena, struct usage_row, found->usage.count + recent.count), 0};
    EACH (row, found->usage)
        rows.items[rows.count++] = *row;
    EACH (row, recent)
        rows.items[rows.count++] = *row;
    return (struct usage_page){.items = rows};
}

/* "team vision holds 24 of its limit of 32 GPUs" */
static void describe_share(const struct team *team, const char *what, const struct resource *term,
                           struct sentence *why)
{
    const char *name = term->name;
    bool is_counted = strcmp(name, RESOURCE_GPU) == 0 || strcmp(name, RESOURCE_CPU) == 0;
    int64_t promised = resources_get(&team->promised->list, name);
    sentence_add(why, "team %s holds %s of its %s of %s %s%s", team->name,
                 amount_text(name, resources_get(&team->held->list, name)).text, what,
                 amount_text(name, term->amount).text, name,
                 is_counted && term->amount != AMOUNT_ONE ? "s" : "");
    if (promised)
        sentence_add(why, " (%s more are being vacated for it)", amount_text(name, promised).text);
}

void explain_limit(const struct line *line, struct sentence *why)
{
    const struct resource *limit = shares_limit_passed(line, &(struct resource_list){0});
    if (!limit) {
        sentence_add(why, "team %s has just come under its limit", line->team->name);
        return;
    }
    int64_t wanted = resources_get(&line->wanted->list, limit->name);
    describe_share(line->team, "limit", limit, why);
    sentence_add(why, ", and this needs %s%s", amount_text(limit->name, wanted).text,
                 wanted > limit->amount ? ", so it cannot start until the limit is raised" : "");
}

void explain_backfill(const struct coordinator *core, int64_t start_ms, struct sentence *why)
{
    if (start_ms > core->now.wall_ms)
        sentence_add(why, ", and only work whose time limit and grace end by %s may use that",
                     time_text(start_ms).text);
}

void explain_teammate(const struct coordinator *core, const struct line *line, struct sentence *why)
{
    const struct limit_earmark *earmark = line->team->earmark;
    const struct resource *limit = shares_limit_earmarked(line);
    describe_share(line->team, "limit", limit, why);
    int64_t amount = resources_get(&earmark->group->line->wanted->list, limit->name);
    sentence_add(why, ", and has earmarked %s for %s, which is ahead of it",
                 amount_text(limit->name, amount).text, group_describe(core, earmark->group).text);
    explain_backfill(core, earmark->start_ms, why);
}

void explain_guarantee(const struct coordinator *core, const struct group *group,
                       struct sentence *why)
{
    const struct line *line = group->line;
    if (!line->team)
        return;
    EACH (guarantee, line->team->terms->guarantee) {
        if (resources_get(&line->wanted->list, guarantee->name)) {
            sentence_add(why, "; ");
            describe_share(line->team, "guarantee", guarantee, why);
        }
    }
    const struct timer *maturity = &core->shares.maturity;
    if (line->access == ACCESS_GUARANTEED && timer_is_set(maturity))
        sentence_add(
            why, "; borrowed work gives way after its minimum run time, the next in %s",
            duration_text(MAX(maturity->when_us - core->now.steady_us, 0) / MILLISECOND_US).text);
}
