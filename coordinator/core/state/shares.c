/* Teams and tenants as data, and sums of amounts. */
#include "coordinator/core/state/shares.h"
#include "coordinator/core/state/state.h"

#include <math.h>
#include <stdio.h>

struct resource_list resources_plus(const struct resource_list *a, const struct resource_list *b,
                                    int64_t times, struct arena *arena)
{
    struct resource_list sum = {ARENA_NEW(arena, struct resource, a->count + b->count), 0};
    for (uint32_t i = 0, j = 0; i < a->count || j < b->count;) {
        int order = i == a->count   ? 1
                    : j == b->count ? -1
                                    : strcmp(a->items[i].name, b->items[j].name);
        struct resource next = order <= 0 ? a->items[i++] : (struct resource){b->items[j].name, 0};
        if (order >= 0)
            next.amount += times * b->items[j++].amount;
        if (next.amount)
            sum.items[sum.count++] = next;
    }
    return sum;
}

void amounts_add(struct coordinator *core, struct amounts **total, const struct resource_list *more,
                 int64_t times)
{
    struct amounts *previous = *total;
    struct amounts sum = {resources_plus(&previous->list, more, times, &core->work->scratch)};
    *total = schema_must_clone(&amounts_schema, &sum);
    free(previous);
}

struct team *team_find(const struct coordinator *core, const char *name)
{
    struct team *team;
    HASH_FIND_STR(core->shares.teams, name, team);
    return team;
}

struct team_terms team_default_terms(const char *name)
{
    return (struct team_terms){.name = name, .min_runtime_ms = DEFAULT_MIN_RUNTIME_MS};
}

void team_take_terms(struct coordinator *core, struct team *team, const struct team_terms *terms)
{
    struct team_terms *previous = team->terms;
    team->terms = schema_must_clone(&team_terms_schema, terms);
    core->shares.guarantees += team->terms->guarantee.count > 0;
    core->shares.guarantees -= previous && previous->guarantee.count;
    core->shares.covered_known = false;
    free(previous);
}

struct team *team_named(struct coordinator *core, const char *name)
{
    struct team *team = team_find(core, name);
    if (team)
        return team;
    team = NEW(struct team);
    team->stored.kind = RECORD_TEAM;
    snprintf(team->name, sizeof(team->name), "%s", name);
    team->held = NEW(struct amounts);
    team->promised = NEW(struct amounts);
    struct team_terms terms = team_default_terms(name);
    team_take_terms(core, team, &terms);
    HASH_ADD_STR(core->shares.teams, name, team);
    return team;
}

static struct tenant *tenant_named(struct coordinator *core, const char *name)
{
    struct tenant *tenant;
    HASH_FIND_STR(core->shares.tenants, name, tenant);
    if (tenant)
        return tenant;
    tenant = NEW(struct tenant);
    tenant->stored.kind = RECORD_TENANT;
    snprintf(tenant->name, sizeof(tenant->name), "%s", name);
    tenant->use_at = core->now.wall_ms;
    HASH_ADD_STR(core->shares.tenants, name, tenant);
    core->shares.ranking_us = 0;
    return tenant;
}

struct tenant *tenant_of(struct coordinator *core, const struct user *user)
{
    struct tenant *tenant = tenant_named(core, user ? user->record->name : "");
    tenant->team = user && *user->record->team ? team_named(core, user->record->team) : NULL;
    tenant->revoked = user_is_revoked(user);
    return tenant;
}

double tenant_recent_use(const struct coordinator *core, const struct tenant *tenant)
{
    double faded = -expm1(-M_LN2 * (double)MAX(core->now.wall_ms - tenant->use_at, 0) /
                          (double)core->options.half_life_ms);
    return tenant->use * (1 - faded) + (double)tenant->weight * faded;
}

void tenant_accrue(struct coordinator *core, struct tenant *tenant)
{
    tenant->use = tenant_recent_use(core, tenant);
    tenant->use_at = core->now.wall_ms;
    if (!*tenant->name && HASH_COUNT(core->shares.tenants) == 1)
        return;
    tenant->stored.serial = tenant->stored.serial ?: ++core->counters.serial;
    journal_note(core, &tenant->stored);
}

bool tenant_restore(struct coordinator *core, int64_t serial, const struct tenant_record *record)
{
    struct tenant *tenant = tenant_named(core, record->name);
    if (tenant->stored.serial || !isfinite(record->use))
        return false;
    tenant->stored.serial = serial;
    tenant->use = record->use;
    tenant->use_at = record->use_at;
    return true;
}

void shares_free(struct coordinator *core)
{
    struct team *team = core->shares.teams;
    struct tenant *tenant = core->shares.tenants;
    HASH_CLEAR(hh, core->shares.teams);
    HASH_CLEAR(hh, core->shares.tenants);
    for (struct team *next; team; team = next) {
        next = team->hh.next;
        free(team->terms);
        free(team->held);
        free(team->promised);
        free(team);
    }
    for (struct tenant *next; tenant; tenant = next) {
        next = tenant->hh.next;
        free(tenant);
    }
}
