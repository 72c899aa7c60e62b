/*
 * A group's record says since when it has held what it holds. When that changes, the stretch that
 * has ended becomes a charge, which is stored in the same transaction as the record. So no crash
 * can lose time or count it twice.
 */
#include "coordinator/core/groups/holdings.h"

enum {
    CPUS_AS_ONE_GPU = 16, /* in recent use */
};

static struct resource_list held_now(struct coordinator *core, const struct group *group)
{
    struct resource_list held = {0};
    int64_t count = 0;
    for (uint32_t i = 0; i < group->bundles.count; i++) {
        const struct bundle *bundle = &group->bundles.items[i];
        count += bundle->allocation || bundle->next;
        if (count && (i + 1 == group->bundles.count || bundle[1].run != bundle->run)) {
            held = resources_plus(&held, &bundle_run(group, bundle)->resources, count,
                                  &core->work->scratch);
            count = 0;
        }
    }
    return held;
}

struct charge holding_charge(const struct coordinator *core, const struct group *group)
{
    const struct holding *holding = group->holding;
    const struct job *job = job_find(core, group->progress.job);
    const char *name = job ? job->entry.name : group->entry.name;
    return (struct charge){holding->times.charged_at,
                           core->now.wall_ms,
                           id_is_set(group->progress.job) ? group->progress.job : group->entry.id,
                           name ? name : "",
                           group->spec->user,
                           holding->team ? holding->team->name : "",
                           holding->amounts->list};
}

/* Adds it to its tenant's and its team's sums, or takes it out of them. */
static void count(struct coordinator *core, const struct holding *holding, int64_t times)
{
    const struct resource_list *amounts = &holding->amounts->list;
    holding->tenant->weight += times * (resources_get(amounts, RESOURCE_GPU) +
                                        resources_get(amounts, RESOURCE_CPU) / CPUS_AS_ONE_GPU);
    core->shares.covered_known = false;
    if (holding->team) {
        amounts_add(core, &holding->team->held, amounts, times);
        chain_append(&core->shares.changed, &holding->team->changed);
    }
}

void charge_record(struct coordinator *core, struct charge charge)
{
    if (charge.ended_ms <= charge.began_ms)
        return;
    int64_t *key = &core->counters.charge_key;
    *key = MAX(*key + 1, charge_least_key(charge.ended_ms));
    VECTOR_PUSH(core->journal.charges,
                (struct record_change){*key, charge_encode(&charge, &core->journal.charge_bytes),
                                       .is_charge = true});
}

static void end_stretch(struct coordinator *core, struct group *group)
{
    struct holding *holding = group->holding;
    charge_record(core, holding_charge(core, group));
    tenant_accrue(core, holding->tenant);
    count(core, holding, -1);
    free(holding->amounts);
    holding->amounts = NULL;
}

static void take_up(struct coordinator *core, struct group *group, struct resource_list held)
{
    struct holding *holding = group->holding;
    holding->amounts = schema_must_clone(&amounts_schema, &(struct amounts){held});
    holding->tenant = group->tenant;
    holding->team = group->tenant->team;
    count(core, holding, 1);
}

void holding_restore(struct group *group, const struct holding_record *times)
{
    group->holding = NEW(struct holding);
    group->holding->times = times ? *times : (struct holding_record){MAX_TIME_MS, MAX_TIME_MS};
}

/* If its times are unknown, or the clock was set back past them meanwhile, it counts from now. */
static void resume(struct coordinator *core, struct group *group, struct resource_list held)
{
    struct holding_record *times = &group->holding->times;
    if (times->charged_at > core->now.wall_ms) {
        times->began_at = MIN(times->began_at, core->now.wall_ms);
        times->charged_at = core->now.wall_ms;
        journal_note(core, &group->entry.stored);
    }
    take_up(core, group, held);
}

void holding_update(struct coordinator *core, struct group *group)
{
    struct resource_list held = held_now(core, group);
    struct tenant *tenant = group->tenant = tenant_of(core, user_of(core, &group->entry));
    struct holding *holding = group->holding;
    if (holding && !holding->amounts)
        resume(core, group, held);
    if (holding ? held.count && holding->tenant == tenant && holding->team == tenant->team &&
                      resources_compare(&held, &holding->amounts->list) == 0
                : !held.count)
        return;

    journal_note(core, &group->entry.stored);
    if (holding)
        end_stretch(core, group);
    if (!held.count) {
        if (holding)
            timed_remove(&core->shares.timed, holding);
        holding_free(group);
        return;
    }
    if (!holding) {
        holding = group->holding = NEW(struct holding);
        holding->times.began_at = core->now.wall_ms;
    }
    holding->times.charged_at = core->now.wall_ms;
    tenant_accrue(core, tenant);
    take_up(core, group, held);
}

void holding_free(struct group *group)
{
    if (group->holding)
        free(group->holding->amounts);
    free(group->holding);
    group->holding = NULL;
}

void groups_touch_of_user(struct coordinator *core, const char *user)
{
    EACH_IN_CHAIN (group, core->groups.catalog.live, struct group, entry.in_catalog)
        if (strcmp(group->spec->user, user) == 0)
            group_touch(core, group);
}
