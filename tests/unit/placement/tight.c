/* Groups cut out of their nodes, so that they are known to fit and leave next to nothing over. */
#include "common/random.h"
#include "tests/unit/placement/cluster.h"
#include "tests/unit/placement/seeds.h"
#include "tests/unit/test.h"

enum {
    SEEDS = 40,
    MOST_HOSTS = 8,
    MOST_BUNDLES = 24,
    MOST_RESOURCES = 3,
};

struct cutting {
    struct {
        const char *name;
        int64_t largest; /* of a bundle, in units of: */
        double unit;
    } amounts[MOST_RESOURCES];
    int resources;
    bool equal_hosts;
};

static const struct cutting cuttings[] = {
    {{{"CPU", 32, 1}}, 1, false},
    {{{"CPU", 32, 1}}, 1, true},
    {{{"CPU", 3200, 0.01}}, 1, false},
    {{{"CPU", 3200, 0.01}}, 1, true},
    {{{"memory", 64000000000, 1}}, 1, false},
    {{{"memory", 64000000000, 1}}, 1, true},
    {{{"CPU", 32, 1}, {"memory", 128, 1 << 30}}, 2, false},
    {{{"CPU", 32, 1}, {"memory", 128, 1 << 30}}, 2, true},
    {{{"CPU", 3200, 0.01}, {"memory", 64000000000, 1}}, 2, false},
    {{{"CPU", 3200, 0.01}, {"memory", 64000000000, 1}}, 2, true},
    {{{"CPU", 32, 1}, {"memory", 128, 1 << 30}, {"GPU", 4, 1}}, 3, false},
    {{{"CPU", 32, 1}, {"memory", 128, 1 << 30}, {"GPU", 4, 1}}, 3, true},
    {{{"CPU", 3200, 0.01}, {"memory", 64000000000, 1}, {"disk", 1000, 1}}, 3, false},
};

/* Divides `total` at random into `count` parts, none of them zero. */
static void cut(uint64_t *random, int64_t total, int count, int64_t *parts)
{
    int64_t weights = 0;
    for (int i = 0; i < count; i++)
        weights += parts[i] = random_between(random, 1000, 20000);
    for (int i = 0; i < count; i++) {
        int64_t weight = parts[i];
        parts[i] = 1 + (total - (count - i)) * weight / weights;
        total -= parts[i];
        weights -= weight;
    }
}

static void add_amounts(struct sentence *text, const struct cutting *cutting, int resource,
                        int64_t amount)
{
    sentence_add(text, "%s=%.2f,", cutting->amounts[resource].name,
                 (double)amount * cutting->amounts[resource].unit);
}

/* Adds a host, and to `bundles` some that fill `percent` of it, or a little more. */
static void cut_host(struct cluster *cluster, uint64_t *random, const struct cutting *cutting,
                     int count, int usual_count, int percent, struct sentence *bundles)
{
    int64_t parts[MOST_RESOURCES][MOST_BUNDLES];
    struct sentence host = {0};
    for (int r = 0; r < cutting->resources; r++) {
        int64_t largest = cutting->amounts[r].largest;
        int64_t total = cutting->equal_hosts
                            ? largest * usual_count / 2
                            : random_between(random, largest * count / 4, largest * count * 3 / 4);
        add_amounts(&host, cutting, r, total);
        cut(random, (total * percent + 99) / 100, count, parts[r]);
    }
    add_host(cluster, host.text, "");
    for (int i = 0; i < count; i++) {
        for (int r = 0; r < cutting->resources; r++)
            add_amounts(bundles, cutting, r, parts[r][i]);
        sentence_add(bundles, " ");
    }
}

static struct placement_request cut_group(struct cluster *cluster, const struct cutting *cutting,
                                          uint64_t seed)
{
    uint64_t random = seed;
    int hosts = (int)random_between(&random, 2, MOST_HOSTS);
    int bundles = seed % 4 ? MOST_BUNDLES : (int)random_between(&random, hosts, MOST_BUNDLES);
    int percent = seed % 3 ? (int)random_between(&random, 95, 99) : 100;
    int usual_count = (bundles + hosts - 1) / hosts;
    int counts[MOST_HOSTS];
    for (int i = 0; i < hosts; i++)
        counts[i] = 1;
    for (int left = bundles - hosts; left > 0;) {
        int *count = &counts[random_between(&random, 0, hosts - 1)];
        left -= *count < 2 * usual_count;
        *count += *count < 2 * usual_count;
    }
    struct sentence text = {0};
    for (int i = 0; i < hosts; i++)
        cut_host(cluster, &random, cutting, counts[i], usual_count, percent, &text);
    return make_request(cluster, seed % 5 ? STRATEGY_PACK : STRATEGY_SPREAD, text.text);
}

static void must_place(struct cluster *cluster, const struct placement_request *request,
                       uint64_t seed)
{
    struct placement placement = placement_find(cluster->fleet, request, &cluster->arena);
    if (!placement.spots || !take_spots(cluster, request, placement.spots))
        ck_abort_msg("seed %lu: outcome %d", seed, placement.outcome);
}

TEST_REPEATED(groups_cut_out_of_their_nodes_are_placed, COUNT_OF(cuttings))
{
    for (uint64_t seed = 0; seed < seed_count(SEEDS); seed++) {
        struct cluster cluster;
        cluster_open(&cluster);
        struct placement_request request = cut_group(&cluster, &cuttings[_i], seed);
        must_place(&cluster, &request, seed);
        cluster_close(&cluster);
    }
}

/* Eight devices, on one, two, four or eight hosts. */
TEST_REPEATED(fractions_cut_out_of_their_devices_are_placed, 4)
{
    enum {
        EACH_DEVICE = MOST_BUNDLES / MOST_HOSTS,
    };
    for (uint64_t seed = 0; seed < seed_count(SEEDS); seed++) {
        struct cluster cluster;
        cluster_open(&cluster);
        add_hosts(&cluster, 1U << _i, arena_format(&cluster.arena, "GPU=%d", MOST_HOSTS >> _i), "");
        uint64_t random = seed;
        int64_t percent = seed % 3 ? random_between(&random, 95, 99) : 100;
        struct sentence text = {0};
        for (int device = 0; device < MOST_HOSTS; device++) {
            int64_t parts[EACH_DEVICE];
            cut(&random, percent, EACH_DEVICE, parts);
            for (int i = 0; i < EACH_DEVICE; i++)
                sentence_add(&text, "GPU=%g ", (double)parts[i] / 100);
        }
        struct placement_request request = make_request(&cluster, STRATEGY_PACK, text.text);
        must_place(&cluster, &request, seed);
        cluster_close(&cluster);
    }
}
