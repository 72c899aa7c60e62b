#include "tests/unit/placement/workloads.h"

#include "common/random.h"

#define GIB (INT64_C(1) << 30)

void add_busy_hosts(struct cluster *cluster, uint32_t count)
{
    uint64_t random = 1;
    for (uint32_t i = 0; i < count; i++) {
        bool gpus = i % 4 != 0;
        struct host *host =
            add_host(cluster, gpus ? "CPU=64,GPU=8,memory=5e11" : "CPU=64,memory=5e11",
                     arena_format(&cluster->arena, "rack=r%u,zone=z%u", i / 32, i % 3));
        double cpus = (double)random_between(&random, 1, 6000) / 100;
        long long memory = random_between(&random, 1, 400 * GIB);
        long long taken = gpus ? random_between(&random, 0, 8) : 0;
        use_host(cluster, host,
                 arena_format(&cluster->arena, "CPU=%g,memory=%lld,GPU=%lld", cpus, memory, taken));
    }
    static const double gpus[] = {0.25, 0.3, 0.5, 0.7, 1, 1, 2, 4, 8};
    for (size_t i = 0; i < 8 * COUNT_OF(gpus); i++) {
        double share = gpus[i % COUNT_OF(gpus)];
        add_to_mix(cluster,
                   arena_format(&cluster->arena, "%zu:GPU=%g,CPU=%g,memory=%.0f", 1 + i % 7, share,
                                share * (double)(1 + i % 8), share * (double)(1 + i % 5) * 1e10));
    }
}

static struct usual_group groups[] = {
    {"one CPU bundle", "CPU=1", "", STRATEGY_PACK, true},
    {"one GPU bundle", "CPU=4,GPU=1,memory=2e10", "", STRATEGY_PACK, true},
    {"a fraction of a GPU", "CPU=2,GPU=0.3,memory=1e10", "", STRATEGY_PACK, true},
    {"one bundle on a named node", "CPU=1@gangway/node=n77", "", STRATEGY_PACK, true},
    {"STRICT_PACK of 4", "4:CPU=4,GPU=1", "", STRATEGY_STRICT_PACK, true},
    {"PACK of 32", "32:CPU=4,GPU=1", "", STRATEGY_PACK, true},
    {"PACK of 1 + 16", "CPU=2 16:CPU=4,GPU=1", "", STRATEGY_PACK, true},
    {"PACK of 16 in one zone", "16:CPU=4,GPU=1@zone=z1", "", STRATEGY_PACK, true},
    {"PACK of 16 in the same rack", "16:CPU=4,GPU=1", "rack", STRATEGY_PACK, true},
    {"SPREAD of 8", "8:CPU=4,GPU=1", "", STRATEGY_SPREAD, true},
    {"STRICT_SPREAD of 1 + 8", "CPU=2 8:CPU=4,GPU=1", "", STRATEGY_STRICT_SPREAD, true},
    {"no room: an idle node", "CPU=64,GPU=8", "", STRATEGY_PACK, false},
    {"no room: 1 + 8 idle nodes", "CPU=1 8:CPU=64,GPU=8", "", STRATEGY_PACK, false},
    {"no room: STRICT_SPREAD", "CPU=1 8:CPU=64", "", STRATEGY_STRICT_SPREAD, false},
};

const struct usual_group_list usual_groups = {groups, COUNT_OF(groups)};

struct placement_request usual_request(struct cluster *cluster, const struct usual_group *group)
{
    struct placement_request request = make_request(cluster, group->strategy, group->bundles);
    request.same = group->same;
    return request;
}

struct placement_request different_bundles(struct cluster *cluster, enum strategy strategy,
                                           uint32_t count)
{
    uint64_t random = count;
    struct placement_request request =
        make_request(cluster, strategy, arena_format(&cluster->arena, "%u:CPU=1", count));
    EACH (bundle, request.wanted) {
        struct resource_list *resources = ARENA_NEW(&cluster->arena, struct resource_list, 1);
        *resources = (struct resource_list){ARENA_NEW(&cluster->arena, struct resource, 2), 2};
        resources->items[0] =
            (struct resource){RESOURCE_CPU, random_between(&random, 1, 2 * AMOUNT_ONE)};
        resources->items[1] = (struct resource){
            RESOURCE_MEMORY, random_between(&random, 1, 32767) * MAX_BUNDLES + bundle->index};
        bundle->resources = resources;
    }
    return request;
}

struct placement_request hopeless_group(struct cluster *cluster, enum strategy strategy)
{
    uint64_t random = 1;
    struct sentence bundles = {0};
    for (int host = 0; host < 8; host++) {
        long long memory = 1;
        for (int i = 0; i < 8; i++) {
            long long amount = 2 * random_between(&random, GIB, 2 * GIB);
            sentence_add(&bundles, "memory=%lld ", amount + (host + i == 0 ? 2 : 0));
            memory += amount;
        }
        add_host(cluster, arena_format(&cluster->arena, "memory=%lld", memory), "");
    }
    return make_request(cluster, strategy, bundles.text);
}
