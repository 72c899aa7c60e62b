/*
 * Users in teams whose terms keep changing. The checks count GPUs from the groups' allocations, and
 * do not trust the sums that the coordinator keeps.
 */
#include "coordinator/core/schedule/shares.h"
#include "coordinator/core/groups/holdings.h"
#include "coordinator/core/groups/partings.h"
#include "coordinator/core/schedule/claims.h"
#include "tests/sim/sim.h"

#include <math.h>

enum {
    TEAMS = 2,
};

static const char *const TEAM_NAMES[TEAMS] = {"t1", "t2"};
static const char *const USER_NAMES[MOST_CLIENTS] = {"u1", "u2", "u3"};

/* As of the end of the last turn. */
static struct {
    bool is_comparable; /* no terms or members have changed since, and the head has not restarted */
    int64_t held[TEAMS];
    int64_t incarnation;
    uint64_t clock_jumps;
    int64_t wall_ms;
    int64_t all_held;
    double billed;
    int64_t first_input_ms; /* since then, or zero */
} last;

/* What had been billed when a batch was made, in GPU milliseconds. */
static struct bill {
    int64_t wall_ms;
    double billed;
} bill_of_batch, bill_on_disk;

/* Administrators, so that the workload may ask for anything. The last client has no team at first.
 */
void shares_add_users(void)
{
    for (uint32_t i = 0; world.plan.teams && i < MOST_CLIENTS; i++) {
        const char *name = USER_NAMES[i];
        if (!user_find(world.head.core, name))
            user_put(world.head.core, &(struct user_record){.name = name,
                                                            .account = name,
                                                            .team = i < TEAMS ? TEAM_NAMES[i] : "",
                                                            .admin = true,
                                                            .key = shares_principal(i).id});
    }
}

struct principal shares_principal(uint32_t client)
{
    return world.plan.teams ? (struct principal){PRINCIPAL_USER, {{(uint8_t)(client + 1)}}}
                            : CLUSTER_PRINCIPAL;
}

void shares_change(struct client *client)
{
    const char *team = TEAM_NAMES[between(0, TEAMS - 1)];
    struct resource guarantee = {RESOURCE_GPU, between(1, 5) * AMOUNT_ONE};
    struct resource limit = {RESOURCE_GPU, guarantee.amount + between(0, 3) * AMOUNT_ONE};
    struct team_terms terms = {.name = team, .guarantee = {&guarantee, chance(85)}};
    terms.limit = (struct resource_list){&limit, chance(40)};
    terms.min_runtime_ms = chance(50) ? 0 : between(1, 2000);
    struct operation operation = {OPERATION_TEAM_SET,
                                  .team_set = {terms, true, true, .min_runtime = true}};
    if (chance(10))
        operation = (struct operation){OPERATION_TEAM_REMOVE, .team_remove = {team}};
    else if (chance(15))
        operation = (struct operation){
            OPERATION_USER_SET,
            .user_set = {USER_NAMES[between(0, MOST_CLIENTS - 1)], new_id(), .team = team}};
    client_call(client, NULL, &operation);
}

static const struct team *team_of(const struct coordinator *core, const struct group *group)
{
    const struct user *user = user_of(core, &group->entry);
    return user ? team_find(core, user->record->team) : NULL;
}

static int64_t gpus_held(const struct group *group)
{
    int64_t gpus = 0;
    EACH (bundle, group->bundles) {
        const struct allocation *allocation = bundle->allocation ?: bundle->next;
        gpus += allocation ? resources_get(&allocation->terms->resources, RESOURCE_GPU) : 0;
    }
    return gpus;
}

static int64_t gpus_of_team(const struct coordinator *core, const struct team *team)
{
    int64_t gpus = 0;
    EACH_IN_CHAIN (group, core->groups.catalog.live, struct group, entry.in_catalog)
        gpus += team_of(core, group) == team ? gpus_held(group) : 0;
    return gpus;
}

static int64_t guarantee_of(const struct team *team)
{
    return team ? resources_get(&team->terms->guarantee, RESOURCE_GPU) : 0;
}

static int64_t gpus_wanted(const struct group *group)
{
    int64_t gpus = 0;
    EACH (bundle, group->bundles)
        if (group->want != WANT_MOVE && bundle_is_wanted(bundle, group->want))
            gpus += resources_get(&bundle_run(group, bundle)->resources, RESOURCE_GPU);
    return gpus;
}

/* Were the group placed, and those of its team that have evicted others. */
static int64_t gpus_with(const struct coordinator *core, const struct team *team,
                         const struct group *group)
{
    int64_t gpus = gpus_of_team(core, team) + gpus_wanted(group);
    EACH_IN_CHAIN (claim, core->claims->all, struct claim, link)
        if (claim != core->claims->earmark && claim->group != group &&
            team_of(core, claim->group) == team)
            gpus += gpus_wanted(claim->group);
    return gpus;
}

bool shares_would_pass_limit(const struct group *group, int64_t freed_gpus)
{
    const struct team *team = team_of(world.head.core, group);
    return team && team->terms->limit.count && gpus_wanted(group) &&
           gpus_with(world.head.core, team, group) - freed_gpus > team->terms->limit.items->amount;
}

/* Alone, or with the teammate that has earmarked a part of the limit. */
bool shares_limit_holds_back(const struct group *group)
{
    const struct team *team = team_of(world.head.core, group);
    const struct group *ahead = team && team->earmark ? team->earmark->group : NULL;
    return shares_would_pass_limit(group, 0) ||
           (ahead && ahead != group && shares_would_pass_limit(group, -gpus_wanted(ahead)) &&
            shares_earmark_holds_back(world.head.core, group));
}

static bool has_own_teams_evictor(const struct coordinator *core, const struct group *victim)
{
    EACH_IN_CHAIN (claim, core->claims->all, struct claim, link)
        if (claim != core->claims->earmark && team_of(core, claim->group) == team_of(core, victim))
            return true;
    return false;
}

static void check_eviction(const struct coordinator *core)
{
    EACH_IN_CHAIN (group, core->groups.catalog.live, struct group, entry.in_catalog) {
        struct item *item = item_find(group->entry.id);
        const char *note = group->entry.note ?: "";
        if (!item || gpus_held(group) ||
            !(text_starts_with(note, "it was preempted") || text_starts_with(note, "it yielded")))
            continue;
        require(!last.is_comparable || item->sheltered_serial != group->progress.placed_serial ||
                    has_own_teams_evictor(core, group),
                "rule 11: %s was within its team's guarantee, and %s", NAME(item->id), note);
        item->sheltered_serial = 0;
    }
}

/* Whether the line tells of a group that loses bundles, other than by an eviction. */
static bool tells_of_loss(const char *line)
{
    return text_starts_with(line, "group_resize of ") ||
           (text_starts_with(line, "group ") &&
            (strstr(line, " is RESCHEDULING: node ") || strstr(line, " is RESCHEDULING: GPU ") ||
             strstr(line, " is RESCHEDULING: the deadline for draining ")));
}

void shares_take_log_line(const char *line)
{
    /* The GPUs that sheltered a group may be among them. */
    if (tells_of_loss(line))
        EACH (item, world.items)
            if (strstr(line, id_text(item->id).text))
                item->sheltered_serial = 0;
    if (text_starts_with(line, "team_") || text_starts_with(line, "user "))
        last.is_comparable = false;
    coverage.reclaims += strstr(line, " is RESCHEDULING: ") && strstr(line, "room was borrowed");
    if (world.plan.teams && strstr(line, " is RESCHEDULING: it "))
        check_eviction(world.head.core);
}

/* Those of an attempt in flight are gone if it is aborted. */
static bool has_gpus_for_good(const struct group *group)
{
    EACH (bundle, group->bundles)
        if (bundle->allocation &&
            resources_get(&bundle->allocation->terms->resources, RESOURCE_GPU))
            return true;
    return false;
}

static void check_teams(const struct coordinator *core)
{
    for (int i = 0; i < TEAMS; i++) {
        const struct team *team = team_find(core, TEAM_NAMES[i]);
        int64_t held = team ? gpus_of_team(core, team) : 0;
        require(!team || held == resources_get(&team->held->list, RESOURCE_GPU),
                "what team %s holds is miscounted", TEAM_NAMES[i]);
        require(!team || !last.is_comparable || held <= last.held[i] || !team->terms->limit.count ||
                    held <= team->terms->limit.items->amount,
                "rule 11: team %s grew past its limit", TEAM_NAMES[i]);
        last.held[i] = held;
    }
    EACH_IN_CHAIN (group, core->groups.catalog.live, struct group, entry.in_catalog) {
        struct item *item = item_find(group->entry.id);
        const struct team *team = team_of(core, group);
        bool is_within = team && has_gpus_for_good(group) &&
                         resources_get(&team->held->list, RESOURCE_GPU) <= guarantee_of(team);
        if (item)
            item->sheltered_serial = is_within ? group->progress.placed_serial : 0;
    }
}

static bool is_surely_borrowed(const struct coordinator *core, const struct group *group)
{
    const struct team *team = team_of(core, group);
    return team && (!gpus_held(group) || gpus_held(group) > guarantee_of(team)) &&
           group->phase == ATTEMPT_NONE;
}

const char *shares_unsettled(struct coordinator *core, const struct group *group)
{
    const struct team *team = team_of(core, group);
    if (!team || !gpus_wanted(group) || gpus_with(core, team, group) > guarantee_of(team) ||
        line_first(group->line) != group || group->line->access == ACCESS_BEHIND_TEAMMATE)
        return NULL;
    struct arena arena = {0};
    struct what_if what_if = {0};
    EACH_IN_CHAIN (other, core->groups.placed, struct group, placed)
        if (team_of(core, other) != team && is_surely_borrowed(core, other) &&
            team_of(core, other)->stored.serial)
            assume_group_gone(core, &what_if, other);
    struct placement_request request = group_request(group, &arena);
    claims_keep_off(core, group);
    bool fits = what_if.newest &&
                placement_find(core->nodes.fleet, &request, &arena).outcome == PLACEMENT_FOUND;
    claims_lift(core);
    what_if_end(&what_if);
    arena_clear(&arena);
    return fits ? "rule 11: a guaranteed group waits for borrowed room" : NULL;
}

/* In the charges, wherever they are, and in what is still held. */
static double billed_by(const struct coordinator *core, int64_t wall_ms)
{
    struct arena arena = {0};
    struct usage_sums sums = {.by = USAGE_BY_TEAM, .arena = &arena};
    int64_t stored_key = 0;
    for (const struct record *row = world.head.disk.charges; row; row = row->hh.next) {
        require(usage_sums_add(&sums, (struct bytes){row->data, row->size}), "a charge is unsound");
        stored_key = MAX(stored_key, row->key);
    }
    EACH (change, core->journal.batch)
        if (change->is_charge && change->key > stored_key)
            usage_sums_add(&sums, change->bytes);
    EACH (change, core->journal.charges)
        usage_sums_add(&sums, change->bytes);
    EACH_IN_CHAIN (group, core->groups.catalog.live, struct group, entry.in_catalog) {
        if (!group->holding)
            continue;
        struct charge charge = holding_charge(core, group);
        charge.ended_ms = wall_ms;
        usage_sums_add(&sums, charge_encode(&charge, &arena));
    }
    EACH_LIVE_NODE (node, core) {
        for (const struct parting *parting = node->partings; parting; parting = parting->hh.next) {
            struct charge charge = parting_charge(core, parting->record);
            charge.ended_ms = wall_ms;
            usage_sums_add(&sums, charge_encode(&charge, &arena));
        }
    }
    double hours = 0;
    struct usage_row_list rows = usage_sums_end(&sums);
    EACH (row, rows)
        EACH (total, row->hours)
            hours += strcmp(total->name, RESOURCE_GPU) == 0 ? total->hours : 0;
    arena_clear(&arena);
    return hours * 3600e3;
}

void shares_note_input(void)
{
    last.first_input_ms = last.first_input_ms ?: world.head.core->now.wall_ms;
}

/* Of bundles that were given up while ranks ran in them. Those that still have leases must be. */
static int64_t gpus_parting(const struct coordinator *core)
{
    int64_t gpus = 0;
    EACH_LIVE_NODE (node, core) {
        for (const struct parting *parting = node->partings; parting; parting = parting->hh.next) {
            const struct allocation *allocation = allocation_find(core, &parting->record->bundle);
            require(
                allocation ? allocation->state == ALLOCATION_RELEASING : !node->session.reconciled,
                "rule 12: room on %s is billed that is free, or billed twice", node->entry.name);
            gpus += resources_get(&parting->record->amounts, RESOURCE_GPU);
        }
    }
    EACH_IN_CHAIN (allocation, core->allocations.releasing, struct allocation, releasing) {
        const struct parting *parting;
        HASH_FIND(hh, allocation->node->partings, &allocation->terms->key,
                  sizeof(struct bundle_key), parting);
        require(parting || !allocation->leases || !allocation->terms->resources.count,
                "rule 12: a rank's grace time is not billed");
    }
    return gpus;
}

/* From one turn to the next the bill grows by what was held, unless an input changed that. */
static void check_usage(const struct coordinator *core)
{
    int64_t now_ms = core->now.wall_ms;
    double billed = billed_by(core, now_ms);
    double expected = last.billed + (double)(last.all_held * (now_ms - last.wall_ms)) / AMOUNT_ONE;
    int64_t unsure_ms = last.first_input_ms ? now_ms - last.first_input_ms : 0;
    require(last.incarnation != world.head.incarnation ||
                last.clock_jumps != coverage.clock_jumps ||
                fabs(billed - expected) < 0.01 + (double)(unsure_ms * MOST_MACHINES * MOST_GPUS),
            "rule 12: %.1f GPU milliseconds are billed, and %.1f were held", billed, expected);
    last.all_held = gpus_parting(core);
    EACH_IN_CHAIN (group, core->groups.catalog.live, struct group, entry.in_catalog)
        last.all_held += gpus_held(group);
    last.billed = billed;
    last.wall_ms = now_ms;
    last.first_input_ms = 0;
    last.clock_jumps = coverage.clock_jumps;
}

void shares_check_turn(void)
{
    if (!world.plan.teams)
        return;
    check_teams(world.head.core);
    check_usage(world.head.core);
    last.incarnation = world.head.incarnation;
    last.is_comparable = true;
}

void shares_note_batch(void)
{
    const struct coordinator *core = world.head.core;
    if (world.plan.teams)
        bill_of_batch = (struct bill){core->now.wall_ms, billed_by(core, core->now.wall_ms)};
}

void shares_note_stored(void)
{
    bill_on_disk = bill_of_batch;
}

void shares_check_start(void)
{
    last.is_comparable = false;
    last.incarnation = 0;
    if (!world.plan.teams || !world.head.disk.records || world.head.clock_misled)
        return;
    double billed = billed_by(world.head.core, bill_on_disk.wall_ms);
    require(fabs(billed - bill_on_disk.billed) < 0.01,
            "rule 12: %.1f GPU milliseconds were stored, and after a restart there are %.1f",
            bill_on_disk.billed, billed);
}
