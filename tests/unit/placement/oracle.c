#include "tests/unit/placement/oracle.h"

static bool passes(int selector, int label)
{
    return selector >= 0 ? selector == 0 || label == selector : label != -selector;
}

static bool strategy_allows(const struct world *world, int host)
{
    if (world->same_rack && world->hosts[host].rack == 0)
        return false;
    for (int other = 0; other < world->host_count; other++) {
        if (world->hosts[other].survivors + world->hosts[other].placed == 0)
            continue;
        if ((world->strategy == STRATEGY_STRICT_PACK && other != host) ||
            (world->strategy == STRATEGY_STRICT_SPREAD && other == host) ||
            (world->same_rack && world->hosts[other].rack != world->hosts[host].rack))
            return false;
    }
    return true;
}

bool oracle_put(struct world *world, int bundle, int host, unsigned devices)
{
    const struct toy_bundle *wanted = &world->bundles[bundle];
    struct toy_host after = world->hosts[host];
    if (__builtin_popcount(devices) != (wanted->tenths + TENTHS - 1) / TENTHS ||
        devices >> after.devices || !after.open || !passes(world->rack, after.rack) ||
        !passes(wanted->zone, after.zone) || !strategy_allows(world, host))
        return false;
    after.placed++;
    after.cpus -= wanted->cpus;
    after.memory -= wanted->memory;
    if ((wanted->cpus && after.cpus < 0) || (wanted->memory && after.memory < 0))
        return false;
    for (int device = 0; device < after.devices; device++) {
        if (!(devices >> device & 1))
            continue;
        after.tenths[device] -= wanted->tenths < TENTHS ? wanted->tenths : TENTHS;
        if (after.tenths[device] < 0)
            return false;
    }
    world->hosts[host] = after;
    return true;
}

struct score oracle_score(const struct world *world)
{
    struct score score = {0};
    for (int host = 0; host < world->host_count; host++) {
        int load = world->hosts[host].survivors + world->hosts[host].placed;
        score.hosts += load > 0;
        score.squares += load * load;
    }
    return score;
}

static void record(struct verdict *verdict, struct score score)
{
    if (!verdict->exists || score.hosts < verdict->fewest_hosts)
        verdict->fewest_hosts = score.hosts;
    if (score.hosts > verdict->widest.hosts ||
        (score.hosts == verdict->widest.hosts && score.squares < verdict->widest.squares))
        verdict->widest = score;
    verdict->exists = true;
}

static void try_all(struct world *world, int bundle, struct verdict *verdict)
{
    if (bundle == world->bundle_count) {
        record(verdict, oracle_score(world));
        return;
    }
    for (int host = 0; host < world->host_count; host++) {
        struct toy_host before = world->hosts[host];
        unsigned masks = world->bundles[bundle].tenths ? 1U << before.devices : 1;
        for (unsigned devices = 0; devices < masks; devices++) {
            if (oracle_put(world, bundle, host, devices))
                try_all(world, bundle + 1, verdict);
            world->hosts[host] = before;
        }
    }
}

struct verdict oracle_judge(struct world world)
{
    struct verdict verdict = {0};
    try_all(&world, 0, &verdict);
    return verdict;
}
