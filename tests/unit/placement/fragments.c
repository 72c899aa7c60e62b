/* How the mix decides among hosts and devices that serve a strategy equally. */
#include "common/random.h"
#include "tests/unit/placement/fixture.h"
#include "tests/unit/placement/seeds.h"

/* Where the group would go, were it live beside those of `others`. Nothing is taken. */
static const char *choice(struct cluster *cluster, enum strategy strategy, const char *bundles,
                          const char *others)
{
    mix_clear(fleet_mix(cluster->fleet));
    if (others) {
        add_to_mix(cluster, others);
        add_to_mix(cluster, bundles);
    }
    struct placement_request request = make_request(cluster, strategy, bundles);
    struct placement placement = placement_find(cluster->fleet, &request, &cluster->arena);
    ck_assert_int_eq(placement.outcome, PLACEMENT_FOUND);
    return spots_text(cluster, &request, placement.spots);
}

static void add_used_host(struct cluster *cluster, const char *resources, const char *used)
{
    use_host(cluster, add_host(cluster, resources, ""), used);
}

TEST(no_strategy_takes_the_last_cpus_from_beside_free_gpus)
{
    for (int strategy = 0; strategy <= STRATEGY_STRICT_SPREAD; strategy++) {
        struct cluster *cluster = fresh_cluster();
        add_used_host(cluster, "CPU=64,GPU=4", "CPU=48,GPU=2");
        add_used_host(cluster, "CPU=64,GPU=4", "CPU=8,GPU=2");
        ck_assert_str_eq(choice(cluster, strategy, "CPU=16,GPU=1", NULL), "n0/2");
        ck_assert_str_eq(choice(cluster, strategy, "CPU=16,GPU=1", "9:CPU=4,GPU=1"), "n1/2");
        ck_assert_str_eq(choice(cluster, strategy, "CPU=16", "9:CPU=4,GPU=1"), "n1");
        ck_assert_str_eq(choice(cluster, strategy, "CPU=4,GPU=1", "9:CPU=8,GPU=1"), "n0/2");
    }
}

TEST(nor_the_last_memory)
{
    struct cluster *cluster = fresh_cluster();
    add_used_host(cluster, "GPU=4,memory=64", "GPU=2,memory=48");
    add_used_host(cluster, "GPU=4,memory=64", "GPU=2,memory=8");
    ck_assert_str_eq(choice(cluster, STRATEGY_PACK, "GPU=1,memory=16", "9:GPU=1,memory=4"), "n1/2");
}

TEST(each_host_of_a_group_is_chosen_so)
{
    for (int strategy = 0; strategy <= STRATEGY_STRICT_SPREAD; strategy++) {
        if (strategy == STRATEGY_STRICT_PACK)
            continue;
        struct cluster *cluster = fresh_cluster();
        add_used_host(cluster, "CPU=64,GPU=4", "CPU=48,GPU=1");
        for (int i = 0; i < 2; i++)
            add_used_host(cluster, "CPU=64,GPU=4", "CPU=8,GPU=1");
        ck_assert_str_eq(choice(cluster, strategy, "2:CPU=16,GPU=2", NULL), "n0/1+2 n1/1+2");
        ck_assert_str_eq(choice(cluster, strategy, "2:CPU=16,GPU=2", "9:CPU=4,GPU=1"),
                         "n1/1+2 n2/1+2");
    }
}

TEST(room_for_four_gpus_is_kept_while_such_bundles_are_live)
{
    struct cluster *cluster = fresh_cluster();
    add_used_host(cluster, "GPU=8", "GPU=4");
    add_used_host(cluster, "GPU=8", "GPU=3");
    ck_assert_str_eq(choice(cluster, STRATEGY_PACK, "GPU=1", "GPU=4"), "n1/3");
    ck_assert_str_eq(choice(cluster, STRATEGY_PACK, "GPU=1", "4:GPU=1"), "n0/4");

    struct placement_request gang = make_request(cluster, STRATEGY_STRICT_PACK, "4:GPU=1");
    struct group_spec spec = spec_of(cluster, &gang);
    mix_add(fleet_mix(cluster->fleet), &spec);
    ck_assert_str_eq(place(cluster, STRATEGY_PACK, "GPU=1"), "n1/3");
}

TEST(a_fraction_leaves_the_fragment_that_others_can_use)
{
    struct cluster *cluster = fresh_cluster();
    add_used_host(cluster, "GPU=3", "GPU=0.5");
    ck_assert_str_eq(choice(cluster, STRATEGY_PACK, "GPU=0.3", "9:GPU=0.5"), "n0/0");

    struct host *host = cluster->hosts.items[0];
    ck_assert(ledger_take(&host->ledger, parse_resources(cluster, "GPU=0.2"),
                          &(struct index_list){&(uint32_t){1}, 1}));
    fleet_touch(cluster->fleet, host);
    ck_assert_str_eq(choice(cluster, STRATEGY_PACK, "GPU=0.3", NULL), "n0/0");
    ck_assert_str_eq(choice(cluster, STRATEGY_PACK, "GPU=0.3", "9:GPU=0.5"), "n0/1");
    ck_assert_str_eq(choice(cluster, STRATEGY_PACK, "GPU=0.3", "9:GPU=0.8"), "n0/0");
}

TEST(a_model_that_others_select_is_left_to_them)
{
    struct cluster *cluster = fresh_cluster();
    use_host(cluster, add_host(cluster, "GPU=4", "model=new"), "GPU=3");
    use_host(cluster, add_host(cluster, "GPU=4", "model=old"), "GPU=1");
    ck_assert_str_eq(choice(cluster, STRATEGY_PACK, "GPU=1", "GPU=1@model=old"), "n0/3");
    ck_assert_str_eq(choice(cluster, STRATEGY_PACK, "GPU=1", "GPU=1@model=new"), "n1/1");
    ck_assert_str_eq(choice(cluster, STRATEGY_PACK, "GPU=1@model=new|old", "GPU=1@model=new"),
                     "n1/1");
}

TEST(an_idle_host_is_taken_needlessly_only_if_many_as_large_are_left)
{
    struct cluster *cluster = fresh_cluster();
    add_used_host(cluster, "CPU=64,GPU=8", "CPU=48,GPU=2");
    add_hosts(cluster, 40, "CPU=8,GPU=1", "");
    add_hosts(cluster, 32, "CPU=64,GPU=8", "");
    ck_assert_str_eq(choice(cluster, STRATEGY_PACK, "CPU=16,GPU=1", "9:CPU=2,GPU=1"), "n0/2");
    add_host(cluster, "CPU=64,GPU=8", "");
    ck_assert_str_eq(choice(cluster, STRATEGY_PACK, "CPU=16,GPU=1", "9:CPU=2,GPU=1"), "n41/0");
}

TEST(nor_is_the_idle_host_of_one_label_when_another_label_has_one_in_use)
{
    struct cluster *cluster = fresh_cluster();
    add_host(cluster, "CPU=64,GPU=8", "zone=a");
    use_host(cluster, add_host(cluster, "CPU=64,GPU=8", "zone=b"), "CPU=48,GPU=2");
    add_host(cluster, "CPU=64,GPU=8", "zone=c");
    ck_assert_str_eq(choice(cluster, STRATEGY_PACK, "CPU=16,GPU=1@zone=a|b", "9:CPU=2,GPU=1"),
                     "n1/2");
}

static const char *mix_text(struct cluster *cluster, struct mix *mix)
{
    const char *text = "";
    EACH (kind, *mix_common(mix))
        text =
            arena_format(&cluster->arena, "%s%ld:%ld,%ld,%ld,%u ", text, (*kind)->count,
                         (*kind)->gpus, (*kind)->cpus, (*kind)->memory, (*kind)->selectors->count);
    return text;
}

TEST(the_mix_depends_on_nothing_but_the_live_groups)
{
    enum {
        GROUPS = 300
    };
    struct cluster *cluster = fresh_cluster();
    uint64_t random = 1;
    struct group_spec specs[GROUPS];
    struct mix with_past = {0};
    struct mix without = {0};
    for (int i = 0; i < GROUPS; i++) {
        long long cpus = random_between(&random, 0, 40);
        long long memory = random_between(&random, 0, 9);
        struct placement_request request =
            make_request(cluster, (enum strategy)(i % 4),
                         arena_format(&cluster->arena, "%d:GPU=1,CPU=%lld,memory=%lld@%s",
                                      1 + i % 5, cpus, memory, i % 7 ? "" : "zone=a"));
        specs[i] = spec_of(cluster, &request);
        mix_add(&with_past, &specs[i]);
        mix_common(&with_past);
    }
    for (int i = GROUPS - 1; i >= 0; i--)
        i % 3 ? mix_add(&without, &specs[i]) : mix_remove(&with_past, &specs[i]);
    ck_assert_uint_eq(mix_common(&without)->count, COMMON_KINDS);
    ck_assert_str_eq(mix_text(cluster, &with_past), mix_text(cluster, &without));
    mix_clear(&with_past);
    mix_clear(&without);
}

struct lab_group {
    struct placement_request request;
    struct group_spec spec;
    struct spot *spots;
};

/* A lab with rooms of 48 nodes in two sizes, whose work comes one bundle at a time. */
struct lab {
    struct cluster *cluster;
    uint64_t random;
    bool has_mix;
    VECTOR(struct lab_group) groups;
};

static struct lab lab_begin(uint32_t rooms, uint64_t seed, bool has_mix)
{
    struct lab lab = {fresh_cluster(), seed, .has_mix = has_mix};
    add_hosts(lab.cluster, rooms * 32, "CPU=64,GPU=8", "");
    add_hosts(lab.cluster, rooms * 16, "CPU=96,GPU=4", "");
    return lab;
}

static int64_t free_gpus(const struct host *host)
{
    return ledger_account(&host->ledger, RESOURCE_GPU)->free;
}

/* A group that does not fit at once is dropped. */
static void lab_arrive(struct lab *lab)
{
    static const char *const work[] = {
        "CPU=2,GPU=0.25", "CPU=4,GPU=0.4", "CPU=3,GPU=0.6", "CPU=4,GPU=1",  "CPU=4,GPU=1",
        "CPU=8,GPU=1",    "CPU=20,GPU=1",  "CPU=12,GPU=2",  "CPU=24,GPU=4", "CPU=24",
    };
    struct cluster *cluster = lab->cluster;
    struct lab_group group = {
        .request = make_request(cluster, STRATEGY_PACK,
                                work[random_between(&lab->random, 0, COUNT_OF(work) - 1)])};
    group.spec = spec_of(cluster, &group.request);
    if (lab->has_mix)
        mix_add(fleet_mix(cluster->fleet), &group.spec);
    group.spots = placement_find(cluster->fleet, &group.request, &cluster->arena).spots;
    if (group.spots) {
        ck_assert(take_spots(cluster, &group.request, group.spots));
        VECTOR_PUSH(lab->groups, group);
    } else if (lab->has_mix) {
        mix_remove(fleet_mix(cluster->fleet), &group.spec);
    }
}

static void lab_leave(struct lab *lab)
{
    struct lab_group *group =
        &lab->groups.items[random_between(&lab->random, 0, lab->groups.count - 1)];
    give_spots(lab->cluster, &group->request, group->spots);
    if (lab->has_mix)
        mix_remove(fleet_mix(lab->cluster->fleet), &group->spec);
    *group = lab->groups.items[--lab->groups.count];
}

TEST(a_lab_that_fills_up_strands_fewer_gpus)
{
    enum {
        ROOMS = 4
    };
    int64_t stranded[2] = {0};
    for (uint64_t run = 0; run < 2 * seed_count(3); run++) {
        struct lab lab = lab_begin(ROOMS, run / 2, run % 2);
        for (int i = 0; i < ROOMS * 360; i++)
            lab_arrive(&lab);
        EACH (host, lab.cluster->hosts)
            stranded[lab.has_mix] += free_gpus(*host);
        VECTOR_FREE(lab.groups);
    }
    ck_assert_int_lt(stranded[true], stranded[false] * 2 / 3);
}

TEST(a_lab_whose_work_comes_and_goes_keeps_its_whole_nodes)
{
    int64_t whole[2] = {0};
    for (uint64_t run = 0; run < 2 * seed_count(3); run++) {
        struct lab lab = lab_begin(1, run / 2, run % 2);
        for (int i = 0; i < 2000; i++) {
            lab_arrive(&lab);
            if (lab.groups.count > 150)
                lab_leave(&lab);
            EACH (host, lab.cluster->hosts)
                whole[lab.has_mix] += free_gpus(*host) == 8 * AMOUNT_ONE;
        }
        VECTOR_FREE(lab.groups);
    }
    ck_assert_int_gt(whole[true], whole[false] * 98 / 100);
}
