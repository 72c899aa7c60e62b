/* A tally for each kind, found by a hash table and ranked by a tree. */
#include "coordinator/placement/mix.h"

#include "common/memory.h"
#include "common/random.h"

#include <uthash.h>

/* These bound what one group can add to the cost of every placement, and to the memory. */
enum {
    MOST_RUNS = 8,
    MOST_SELECTOR_VALUES = 16,
};

/* Hashed whole, so it has no padding. */
struct kind_key {
    int64_t gpus;
    int32_t cpu_digits; /* binary */
    int32_t memory_digits;
    uint64_t selectors; /* a hash: a collision could only make a choice of node less good */
};

struct kind_tally {
    struct kind kind;
    struct kind_key key;
    __int128_t cpus; /* sums, which stay exact in any order */
    __int128_t memory;
    struct group_spec *selection; /* holds the kind's selectors, and nothing else */
    struct tree_node node;
    UT_hash_handle hh;
};

#define TALLY_OF(pointer) CONTAINER_OF(pointer, struct kind_tally, node)

static int compare_tallies(const struct tree_node *first, const struct tree_node *second)
{
    const struct kind_tally *a = TALLY_OF(first);
    const struct kind_tally *b = TALLY_OF(second);
    return COMPARE(b->kind.count, a->kind.count) ?: memcmp(&a->key, &b->key, sizeof(a->key));
}

static void summarize_nothing(struct tree_node *node)
{
    (void)node;
}

static const struct tree_type tally_tree = {compare_tallies, summarize_nothing};

static int32_t binary_digits(int64_t amount)
{
    return amount ? 64 - __builtin_clzll((uint64_t)amount) : 0;
}

static uint64_t stir(uint64_t hash, uint64_t value)
{
    hash ^= value;
    return random_next(&hash);
}

static uint64_t stir_text(uint64_t hash, const char *text)
{
    unsigned value;
    HASH_VALUE(text, strlen(text), value);
    return stir(hash, value);
}

static struct kind_key key_of(const struct kind *kind)
{
    struct kind_key key = {kind->gpus, binary_digits(kind->cpus), binary_digits(kind->memory), 0};
    EACH (selector, *kind->selectors) {
        key.selectors = stir_text(stir(key.selectors, selector->negated), selector->key);
        EACH (value, selector->values)
            key.selectors = stir_text(key.selectors, *value);
    }
    return key;
}

static void drop_tally(struct mix *mix, struct kind_tally *tally)
{
    HASH_DELETE(hh, mix->by_key, tally);
    free(tally->selection);
    free(tally);
}

/* The count of `bundles` is negative for those that go. */
static void count_bundles(struct mix *mix, const struct kind *bundles)
{
    struct kind_key key = key_of(bundles);
    struct kind_tally *tally;
    HASH_FIND(hh, mix->by_key, &key, sizeof(key), tally);
    if (tally) {
        mix->by_count = tree_remove(&tally_tree, mix->by_count, &tally->node);
    } else {
        tally = NEW(struct kind_tally);
        tally->key = key;
        tally->selection = schema_must_clone(
            &group_spec_schema, &(struct group_spec){.selectors = *bundles->selectors});
        tally->kind = (struct kind){.gpus = key.gpus, .selectors = &tally->selection->selectors};
        HASH_ADD(hh, mix->by_key, key, sizeof(key), tally);
    }
    mix->changed = true;
    tally->kind.count += bundles->count;
    assert(tally->kind.count >= 0);
    if (tally->kind.count == 0) {
        drop_tally(mix, tally);
        return;
    }
    tally->cpus += (__int128_t)bundles->cpus * bundles->count;
    tally->memory += (__int128_t)bundles->memory * bundles->count;
    tally->kind.cpus = (int64_t)(tally->cpus / tally->kind.count);
    tally->kind.memory = (int64_t)(tally->memory / tally->kind.count);
    mix->by_count = tree_insert(&tally_tree, mix->by_count, &tally->node, tally->hh.hashv);
}

/* False if that makes more values than are counted. */
static bool append_selectors(struct selector_list *all, const struct selector_list *more,
                             uint32_t *values)
{
    EACH (selector, *more) {
        *values += selector->values.count ?: 1;
        if (*values > MOST_SELECTOR_VALUES)
            return false;
        all->items[all->count++] = *selector;
    }
    return true;
}

static void count_run(struct mix *mix, const struct group_spec *spec, const struct bundle_run *run,
                      int64_t sign)
{
    struct selector items[MOST_SELECTOR_VALUES];
    struct selector_list selectors = {items, 0};
    uint32_t values = 0;
    if (!append_selectors(&selectors, &spec->selectors, &values) ||
        !append_selectors(&selectors, &run->selectors, &values))
        return;
    int64_t gpus = resources_get(&run->resources, RESOURCE_GPU);
    /* Whole GPUs that must share a node ask of it what one large bundle would. */
    int64_t together =
        spec->strategy == STRATEGY_STRICT_PACK && gpus >= AMOUNT_ONE ? run->count : 1;
    count_bundles(mix, &(struct kind){sign * (run->count / together), together * gpus,
                                      together * resources_get(&run->resources, RESOURCE_CPU),
                                      together * resources_get(&run->resources, RESOURCE_MEMORY),
                                      &selectors});
}

static void count_group(struct mix *mix, const struct group_spec *spec, int64_t sign)
{
    uint32_t runs = 0;
    EACH (run, spec->bundles) {
        if (run->count == 0 || resources_get(&run->resources, RESOURCE_GPU) == 0)
            continue;
        count_run(mix, spec, run, sign);
        if (++runs == MOST_RUNS)
            break;
    }
}

void mix_add(struct mix *mix, const struct group_spec *spec)
{
    count_group(mix, spec, 1);
}

void mix_remove(struct mix *mix, const struct group_spec *spec)
{
    count_group(mix, spec, -1);
}

void mix_clear(struct mix *mix)
{
    while (mix->by_key) {
        assert(!mix->by_key->hh.prev);
        drop_tally(mix, mix->by_key);
    }
    *mix = (struct mix){0};
}

static void list_subtree(const struct tree_node *node, struct common_kinds *common)
{
    for (; node; node = node->right) {
        list_subtree(node->left, common);
        if (common->count == COMMON_KINDS)
            return;
        common->items[common->count++] = &TALLY_OF(node)->kind;
        common->bundles += TALLY_OF(node)->kind.count;
    }
}

const struct common_kinds *mix_common(struct mix *mix)
{
    if (mix->changed) {
        mix->changed = false;
        mix->common.count = 0;
        mix->common.bundles = 0;
        list_subtree(mix->by_count, &mix->common);
    }
    return &mix->common;
}
