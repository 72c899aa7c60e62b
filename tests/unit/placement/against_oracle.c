/* Small random clusters and groups, placed both by placement and by brute force. */
#include "common/random.h"
#include "tests/unit/placement/cluster.h"
#include "tests/unit/placement/oracle.h"
#include "tests/unit/placement/seeds.h"
#include "tests/unit/test.h"

#include <sys/param.h>

enum {
    SEEDS = 2500,
};

/* Unlike ck_assert, this costs nothing while it holds. */
#define require(trial, condition) \
    ((condition) ? (void)0 : ck_abort_msg("seed %lu: %s", (trial)->seed, #condition))

struct trial {
    uint64_t seed;
    uint64_t random;
    struct cluster cluster;
    struct placement_request request;
    struct world now;
    struct world empty; /* but for the survivors */
};

static int between(struct trial *trial, int low, int high)
{
    return (int)random_between(&trial->random, low, high);
}

static bool one_in(struct trial *trial, int count)
{
    return between(trial, 1, count) == 1;
}

static int random_selector(struct trial *trial)
{
    return one_in(trial, 7) ? between(trial, -2, 2) : 0;
}

static const char *selector_text(struct trial *trial, const char *key, int selector)
{
    /* No host has the value 9; it makes the selector a list. */
    return selector == 0 ? ""
                         : arena_format(&trial->cluster.arena, "%s=%s9|%d", key,
                                        selector < 0 ? "!" : "", abs(selector));
}

static const char *bundle_text(struct trial *trial, struct toy_bundle bundle)
{
    /* In GiB, so that sums are as large as real ones. */
    return arena_format(&trial->cluster.arena, "CPU=%d,memory=%lld,GPU=%g", bundle.cpus,
                        (long long)bundle.memory << 30, (double)bundle.tenths / TENTHS);
}

static struct toy_bundle random_bundle(struct trial *trial, bool gpus)
{
    struct toy_bundle bundle = {.cpus = between(trial, 0, 4), .zone = random_selector(trial)};
    bundle.memory = one_in(trial, 2) ? between(trial, 1, 4) : 0;
    if (gpus && !one_in(trial, 3))
        bundle.tenths = one_in(trial, 4) ? TENTHS * between(trial, 1, 2) : between(trial, 2, 7);
    if (bundle.memory + bundle.tenths == 0)
        bundle.cpus = MAX(bundle.cpus, 1);
    return bundle;
}

static void make_group(struct trial *trial, enum strategy strategy, bool gpus)
{
    struct world *world = &trial->now;
    world->strategy = strategy;
    world->rack = random_selector(trial);
    world->same_rack = one_in(trial, 4);
    bool strict = strategy == STRATEGY_STRICT_PACK || strategy == STRATEGY_STRICT_SPREAD;
    world->bundle_count = between(trial, 1, strict ? WORLD_BUNDLES - 2 : WORLD_BUNDLES);
    int variety = between(trial, 1, WORLD_BUNDLES);
    struct sentence text = {0};
    for (int i = 0; i < world->bundle_count; i++) {
        world->bundles[i] = i < variety ? random_bundle(trial, gpus)
                                        : world->bundles[between(trial, 0, variety - 1)];
        sentence_add(&text, "%s@%s ", bundle_text(trial, world->bundles[i]),
                     selector_text(trial, "zone", world->bundles[i].zone));
    }
    trial->request = make_request(&trial->cluster, strategy, text.text);
    trial->request.selectors =
        parse_selectors(&trial->cluster, selector_text(trial, "rack", world->rack));
    trial->request.same = world->same_rack ? "rack" : "";
}

static void make_hosts(struct trial *trial, bool gpus)
{
    struct world *world = &trial->now;
    world->host_count = between(trial, 1, 2) + between(trial, 0, WORLD_HOSTS - 2);
    for (int i = 0; i < world->host_count; i++) {
        struct toy_host host = {
            .cpus = between(trial, 1, 10),
            .memory = between(trial, 0, 10),
            .devices = gpus || one_in(trial, 3) ? between(trial, 0, WORLD_DEVICES) : 0,
            .tenths = {TENTHS, TENTHS, TENTHS},
            .rack = between(trial, 0, 2),
            .zone = between(trial, 1, 2),
            .open = true,
        };
        host = world->hosts[i] = i > 0 && one_in(trial, 3) ? world->hosts[i - 1] : host;
        struct toy_bundle size = {host.cpus, host.memory, host.devices * TENTHS, 0};
        add_host(&trial->cluster, bundle_text(trial, size),
                 arena_format(&trial->cluster.arena, "zone=%d,%s=%d", host.zone,
                              host.rack ? "rack" : "shelf", host.rack));
    }
}

static unsigned picked_bits(const struct index_list *picks)
{
    unsigned mask = 0;
    EACH (pick, *picks)
        mask |= 1U << *pick;
    return mask;
}

/* The group's first bundle, once or twice more, wherever the rules and the ledger allow it. */
static void make_survivors(struct trial *trial)
{
    for (int tries = one_in(trial, 3) ? 2 : 0; tries > 0; tries--) {
        int position = between(trial, 0, trial->now.host_count - 1);
        struct host *host = trial->cluster.hosts.items[position];
        struct picks_buffer buffer;
        struct index_list picks;
        if (!ledger_plan(&host->ledger, trial->request.wanted.items->resources, &buffer, &picks) ||
            !oracle_put(&trial->now, 0, position, picked_bits(&picks)))
            continue;
        trial->now.hosts[position].placed--;
        trial->now.hosts[position].survivors++;
        add_survivor(&trial->cluster, &trial->request, host,
                     bundle_text(trial, trial->now.bundles[0]));
    }
}

static void overdraw(struct trial *trial, struct host *host, struct toy_bundle bundle,
                     uint32_t device)
{
    ledger_overdraw(&host->ledger, parse_resources(&trial->cluster, bundle_text(trial, bundle)),
                    &(struct index_list){&device, bundle.tenths > 0});
}

/* Other groups, earmarks that go below zero, and drains. */
static void disturb(struct trial *trial, struct toy_host *toy, struct host *host)
{
    int cpus = one_in(trial, 3) ? between(trial, 0, toy->cpus + 1) : 0;
    toy->cpus -= cpus;
    overdraw(trial, host, (struct toy_bundle){.cpus = cpus}, 0);
    for (int device = 0; device < toy->devices; device++) {
        int tenths = one_in(trial, 3) ? between(trial, 1, TENTHS) : 0;
        toy->tenths[device] -= tenths;
        overdraw(trial, host, (struct toy_bundle){.tenths = tenths}, device);
        if (one_in(trial, 12)) {
            toy->tenths[device] = 0;
            ledger_account(&host->ledger, RESOURCE_GPU)->instances.items[device].closed = true;
        }
    }
    host->open = toy->open = !one_in(trial, 10);
    fleet_touch(trial->cluster.fleet, host);
}

/* The other live groups, in most trials. They may change the choice, but nothing that is checked.
 */
static void make_mix(struct trial *trial)
{
    trial->random = ~trial->seed;
    for (int kinds = between(trial, 0, 4); kinds > 0; kinds--) {
        struct toy_bundle bundle = random_bundle(trial, true);
        int count = between(trial, 1, 9);
        add_to_mix(&trial->cluster, arena_format(&trial->cluster.arena, "%d:%s@%s", count,
                                                 bundle_text(trial, bundle),
                                                 selector_text(trial, "zone", bundle.zone)));
    }
}

static void make_trial(struct trial *trial, enum strategy strategy, uint64_t seed)
{
    *trial = (struct trial){.seed = seed, .random = seed << 2 | strategy};
    cluster_open(&trial->cluster);
    bool gpus = !one_in(trial, 3);
    make_group(trial, strategy, gpus);
    make_hosts(trial, gpus);
    /* Builds the index, so that what follows has to mend it. */
    placement_find(trial->cluster.fleet, &trial->request, &trial->cluster.arena);
    make_survivors(trial);
    trial->empty = trial->now;
    for (int i = 0; i < trial->now.host_count; i++)
        disturb(trial, &trial->now.hosts[i], trial->cluster.hosts.items[i]);
    make_mix(trial);
}

static void check_rank_order(struct trial *trial, const struct spot *spots)
{
    const struct toy_bundle *bundles = trial->now.bundles;
    for (int first = 0; first < trial->now.bundle_count; first++) {
        bool moved_on = false;
        for (int later = first + 1; later < trial->now.bundle_count; later++) {
            if (memcmp(&bundles[first], &bundles[later], sizeof(*bundles)) != 0)
                continue;
            bool together = spots[later].host == spots[first].host;
            require(trial, !(together && moved_on));
            require(trial, !together || !bundles[first].tenths ||
                               spots[first].picks.items[0] <= spots[later].picks.items[0]);
            moved_on |= !together;
        }
    }
}

/* No bundle without GPUs could trade its GPU host for another at no cost to the strategy. */
static void check_gpu_hosts_spared(struct trial *trial, const struct world *after,
                                   const struct spot *spots)
{
    struct score score = oracle_score(after);
    for (int bundle = 0; bundle < after->bundle_count; bundle++) {
        int64_t from = spots[bundle].host->serial;
        if (after->bundles[bundle].tenths || !after->hosts[from].devices)
            continue;
        for (int to = 0; to < after->host_count; to++) {
            struct world moved = *after;
            moved.hosts[from].placed--;
            if (after->hosts[to].devices ||
                (after->same_rack && after->hosts[to].rack != after->hosts[from].rack) ||
                !oracle_put(&moved, bundle, to, 0))
                continue;
            struct score other = oracle_score(&moved);
            if (after->strategy == STRATEGY_SPREAD)
                require(trial, other.hosts < score.hosts || other.squares > score.squares);
            else
                require(trial, other.hosts > score.hosts);
        }
    }
}

static void check_spots(struct trial *trial, const struct spot *spots)
{
    struct world after = trial->now;
    for (int i = 0; i < after.bundle_count; i++)
        require(trial,
                oracle_put(&after, i, (int)spots[i].host->serial, picked_bits(&spots[i].picks)));
    check_rank_order(trial, spots);
    check_gpu_hosts_spared(trial, &after, spots);

    /* The rack is chosen by tightness, and the strategy does its best within it. */
    struct world rack = trial->now;
    for (int i = 0; rack.same_rack && i < rack.host_count; i++)
        rack.hosts[i].open &= rack.hosts[i].rack == rack.hosts[spots->host->serial].rack;
    struct verdict best = oracle_judge(rack);
    struct score score = oracle_score(&after);
    if (after.strategy == STRATEGY_PACK)
        require(trial, score.hosts == best.fewest_hosts);
    if (after.strategy == STRATEGY_SPREAD)
        require(trial, score.hosts == best.widest.hosts && score.squares == best.widest.squares);
}

static void check_fresh_fleet_agrees(struct trial *trial, const struct placement *first)
{
    struct cluster *cluster = &trial->cluster;
    fleet_free(cluster->fleet);
    cluster->fleet = fleet_new();
    for (uint32_t i = cluster->hosts.count; i-- > 0;)
        fleet_add(cluster->fleet, cluster->hosts.items[i]);
    make_mix(trial);
    struct placement again = placement_find(cluster->fleet, &trial->request, &cluster->arena);
    require(trial, again.outcome == first->outcome && again.steps == first->steps);
    for (uint32_t i = 0; first->spots && i < trial->request.wanted.count; i++) {
        require(trial, again.spots[i].host == first->spots[i].host);
        require(trial, picked_bits(&again.spots[i].picks) == picked_bits(&first->spots[i].picks));
    }
}

static void check_explanation(struct trial *trial, enum placement_outcome feasible)
{
    struct sentence reason = {0};
    struct shape_explanation_list shapes = placement_explain(
        trial->cluster.fleet, &trial->request, feasible, &reason, &trial->cluster.arena);
    require(trial, reason.length > 0);
    uint32_t bundles = 0;
    EACH (shape, shapes) {
        bundles += shape->count;
        require(trial, shape->excluded_by_selector + shape->too_small + shape->unavailable +
                               shape->in_use + shape->with_room ==
                           trial->cluster.hosts.count);
    }
    require(trial, bundles == trial->request.wanted.count);
}

/* True if the group was placed. */
static bool run_trial(struct trial *trial)
{
    struct cluster *cluster = &trial->cluster;
    struct placement found = placement_find(cluster->fleet, &trial->request, &cluster->arena);
    if (found.outcome == PLACEMENT_FOUND) {
        check_spots(trial, found.spots);
    } else {
        require(trial, found.outcome == PLACEMENT_NONE);
        require(trial, !oracle_judge(trial->now).exists);
    }
    enum placement_outcome feasible =
        placement_feasible(cluster->fleet, &trial->request, &cluster->arena).outcome;
    bool fits_empty = found.spots || oracle_judge(trial->empty).exists;
    require(trial, feasible == (fits_empty ? PLACEMENT_FOUND : PLACEMENT_NONE));
    if (!found.spots)
        check_explanation(trial, feasible);
    check_fresh_fleet_agrees(trial, &found);
    require(trial, !found.spots || take_spots(cluster, &trial->request, found.spots));
    return found.spots != NULL;
}

TEST_REPEATED(every_strategy_agrees_with_brute_force, 4)
{
    uint64_t seeds = seed_count(SEEDS);
    uint64_t placed = 0;
    for (uint64_t seed = 0; seed < seeds; seed++) {
        struct trial trial;
        make_trial(&trial, (enum strategy)_i, seed);
        placed += run_trial(&trial);
        cluster_close(&trial.cluster);
    }
    ck_assert_uint_gt(placed, seeds / 10);
    ck_assert_uint_lt(placed, seeds - seeds / 10);
}
