/* New terms touch the team's groups, which then enter the queue anew. schedule/shares.c applies
 * them. */
#include "coordinator/core/groups/teams.h"

#include "protocol/checks.h"

static bool check_amounts(const struct resource_list *amounts, int64_t least, struct error *error)
{
    if (amounts->count > MAX_BUNDLE_RESOURCES)
        return fail(error, ERROR_INVALID, "%u resource names are past the limit of %d a list",
                    amounts->count, MAX_BUNDLE_RESOURCES);
    EACH (resource, *amounts) {
        if (!resource_name_check(resource->name, error))
            return false;
        if (resource > amounts->items && strcmp(resource[-1].name, resource->name) >= 0)
            return fail(error, ERROR_INVALID, "the resources are not in order");
        if (resource->amount < least || resource->amount > INT64_MAX / 4)
            return fail(error, ERROR_INVALID, "the amount of %s is out of range", resource->name);
    }
    return true;
}

static bool check_time_limit(struct maybe_int limit_ms, struct error *error)
{
    return !limit_ms.set ||
           (duration_check(limit_ms.value, "time limit", error) &&
            (limit_ms.value || fail(error, ERROR_INVALID, "a time limit must be above zero")));
}

static bool team_terms_check(const struct team_terms *terms, struct error *error)
{
    struct maybe_int usual_ms = terms->default_time_limit_ms;
    struct maybe_int longest_ms = terms->max_time_limit_ms;
    if (!name_check(terms->name, "team name", error) ||
        !check_amounts(&terms->guarantee, 1, error) || !check_amounts(&terms->limit, 0, error) ||
        !duration_check(terms->min_runtime_ms, "minimum run time", error) ||
        !check_time_limit(usual_ms, error) || !check_time_limit(longest_ms, error))
        return false;
    EACH (limit, terms->limit) {
        int64_t guaranteed = resources_get(&terms->guarantee, limit->name);
        if (guaranteed > limit->amount)
            return fail(error, ERROR_INVALID, "the guarantee of %s %s is above the limit of %s",
                        amount_text(limit->name, guaranteed).text, limit->name,
                        amount_text(limit->name, limit->amount).text);
    }
    return !usual_ms.set || !longest_ms.set || usual_ms.value <= longest_ms.value ||
           fail(error, ERROR_INVALID, "the default time limit of %s is above the longest, %s",
                duration_text(usual_ms.value).text, duration_text(longest_ms.value).text);
}

static struct team_terms terms_after(const struct team *team, const struct set_team *set)
{
    struct team_terms terms = team ? *team->terms : team_default_terms(set->terms.name);
    if (set->guarantee)
        terms.guarantee = set->terms.guarantee;
    if (set->limit)
        terms.limit = set->terms.limit;
    if (set->min_runtime)
        terms.min_runtime_ms = set->terms.min_runtime_ms;
    if (set->default_time_limit)
        terms.default_time_limit_ms = set->terms.default_time_limit_ms;
    if (set->max_time_limit)
        terms.max_time_limit_ms = set->terms.max_time_limit_ms;
    return terms;
}

bool team_is_as_set(struct coordinator *core, const struct set_team *set)
{
    const struct team *team = team_find(core, set->terms.name);
    if (!team || !team->stored.serial)
        return false;
    struct team_terms terms = terms_after(team, set);
    struct bytes wanted = core_encode(core, &team_terms_schema, &terms);
    const char *copy = arena_copy(&core->work->scratch, wanted.data, wanted.size);
    struct bytes present = core_encode(core, &team_terms_schema, team->terms);
    return present.size == wanted.size && memcmp(present.data, copy, wanted.size) == 0;
}

static void apply(struct coordinator *core, struct team *team, const struct team_terms *terms)
{
    team_take_terms(core, team, terms);
    struct sentence shares = {0};
    resources_describe(&team->terms->guarantee, &shares);
    sentence_add(&shares, ", and is limited in ");
    resources_describe(&team->terms->limit, &shares);
    log_info("team %s is guaranteed %s", team->name, shares.text);
    core->counters.teams_revision = journal_next_revision(core);
    EACH_IN_CHAIN (group, core->groups.catalog.live, struct group, entry.in_catalog)
        if (group->tenant && group->tenant->team == team)
            group_touch(core, group);
}

bool team_set(struct coordinator *core, const struct set_team *set, struct error *error)
{
    struct team *team = team_find(core, set->terms.name);
    struct team_terms terms = terms_after(team, set);
    if (!team_terms_check(&terms, error))
        return false;
    if (!team && HASH_COUNT(core->shares.teams) >= MAX_TEAMS)
        return fail(error, ERROR_REFUSED, "the limit of %d teams is reached", MAX_TEAMS);
    team = team_named(core, terms.name);
    apply(core, team, &terms);
    team->stored.serial = team->stored.serial ?: ++core->counters.serial;
    journal_change(core, &team->stored);
    return true;
}

bool team_remove(struct coordinator *core, const char *name, struct error *error)
{
    struct team *team = team_find(core, name);
    if (!team || !team->stored.serial)
        return fail(error, ERROR_NOT_FOUND, "no terms are set for a team %s", name);
    struct team_terms terms = team_default_terms(name);
    apply(core, team, &terms);
    journal_delete(core, &team->stored);
    team->stored.serial = 0;
    return true;
}

bool team_restore(struct coordinator *core, int64_t serial, const struct team_terms *terms,
                  struct error *error)
{
    if (!team_terms_check(terms, error))
        return false;
    struct team *team = team_named(core, terms->name);
    if (team->stored.serial)
        return fail(error, ERROR_INVALID, "team %s has two records", terms->name);
    team->stored.serial = serial;
    team_take_terms(core, team, terms);
    return true;
}

bool team_bound_time_limit(struct coordinator *core, const struct user *user,
                           struct maybe_int *limit_ms, struct error *error)
{
    const struct team *team = user ? team_find(core, user->record->team) : NULL;
    if (!team)
        return true;
    struct maybe_int longest_ms = team->terms->max_time_limit_ms;
    if (!limit_ms->set)
        *limit_ms = team->terms->default_time_limit_ms.set ? team->terms->default_time_limit_ms
                                                           : longest_ms;
    return !longest_ms.set || limit_ms->value <= longest_ms.value ||
           fail(error, ERROR_REFUSED, "a time limit of %s is above team %s's longest, %s",
                duration_text(limit_ms->value).text, team->name,
                duration_text(longest_ms.value).text);
}
