/* Which hosts there are, and which pools their labels put them in. */
#include "common/memory.h"
#include "coordinator/placement/index.h"

#include <assert.h>
#include <limits.h>

device_mask host_device(const struct host *host, const char *resource, uint32_t position)
{
    EACH (account, host->ledger) {
        if (strcmp(account->name, resource) == 0)
            return position < sizeof(device_mask) * CHAR_BIT ? (device_mask)1 << position : 0;
        position += account->instances.count;
    }
    return 0;
}

device_mask host_all_devices(const struct host *host)
{
    device_mask devices = 0;
    EACH (account, host->ledger)
        EACH (instance, account->instances)
            devices = devices << 1 | 1;
    return devices;
}

device_mask host_devices(const struct host *host, const struct resource_list *resources,
                         const struct index_list *picks)
{
    device_mask devices = 0;
    uint32_t used = 0;
    EACH (resource, *resources) {
        const struct account *account = ledger_account(&host->ledger, resource->name);
        int64_t left = account && account->instances.count ? resource->amount : 0;
        for (; left > 0 && used < picks->count; left -= AMOUNT_ONE)
            devices |= host_device(host, resource->name, picks->items[used++]);
    }
    return devices;
}

struct fleet *fleet_new(void)
{
    return NEW(struct fleet);
}

void fleet_free(struct fleet *fleet)
{
    if (!fleet)
        return;
    EACH_IN_CHAIN (member, fleet->all.members, struct member, link)
        fleet_remove(fleet, member->entry->host);
    mix_clear(&fleet->mix);
    free(fleet);
}

struct mix *fleet_mix(struct fleet *fleet)
{
    return &fleet->mix;
}

static struct label_key *find_key(const struct fleet *fleet, const char *name)
{
    struct label_key *key;
    HASH_FIND_STR(fleet->keys, name, key);
    return key;
}

struct pool *fleet_pools(const struct fleet *fleet, const char *key)
{
    const struct label_key *found = find_key(fleet, key);
    return found ? found->pools : NULL;
}

struct pool *fleet_pool(const struct fleet *fleet, const char *key, const char *value)
{
    struct pool *pools = fleet_pools(fleet, key);
    struct pool *pool;
    HASH_FIND_STR(pools, value, pool);
    return pool;
}

static struct pool *pool_for_label(struct fleet *fleet, const struct label *label)
{
    struct pool *pool = fleet_pool(fleet, label->key, label->value);
    if (pool)
        return pool;
    struct label_key *key = find_key(fleet, label->key);
    if (!key) {
        key = NEW(struct label_key);
        key->name = must_copy_text(label->key);
        HASH_ADD_KEYPTR(hh, fleet->keys, key->name, strlen(key->name), key);
    }
    pool = NEW(struct pool);
    pool->key = key;
    pool->value = must_copy_text(label->value);
    HASH_ADD_KEYPTR(hh, key->pools, pool->value, strlen(pool->value), pool);
    return pool;
}

static void drop_pool(struct fleet *fleet, struct pool *pool)
{
    struct label_key *key = pool->key;
    HASH_DEL(key->pools, pool);
    free(pool->value);
    free(pool);
    if (key->pools)
        return;
    assert(fleet->keys);
    HASH_DEL(fleet->keys, key);
    free(key->name);
    free(key);
}

static void join_pool(struct host_entry *entry, struct pool *pool)
{
    struct member *member = &entry->members.items[entry->members.count++];
    *member = (struct member){.entry = entry, .pool = pool};
    chain_append(&pool->members, &member->link);
    member_changed(member, VIEW_EMPTY);
}

static struct device_kind *find_devices(const struct fleet *fleet, const char *resource)
{
    struct device_kind *kind;
    HASH_FIND_STR(fleet->devices, resource, kind);
    return kind;
}

bool fleet_has_devices(const struct fleet *fleet, const char *resource)
{
    return find_devices(fleet, resource) != NULL;
}

static void count_devices(struct fleet *fleet, const struct host *host, int sign)
{
    EACH (account, host->ledger) {
        if (account->instances.count == 0)
            continue;
        struct device_kind *kind = find_devices(fleet, account->name);
        if (!kind) {
            kind = NEW(struct device_kind);
            kind->name = must_copy_text(account->name);
            HASH_ADD_KEYPTR(hh, fleet->devices, kind->name, strlen(kind->name), kind);
        }
        kind->hosts += sign;
        if (kind->hosts > 0)
            continue;
        assert(fleet->devices);
        HASH_DEL(fleet->devices, kind);
        free(kind->name);
        free(kind);
    }
}

void fleet_add(struct fleet *fleet, struct host *host)
{
    struct host_entry *entry = NEW(struct host_entry);
    host->entry = entry;
    entry->host = host;
    entry->fleet = fleet;
    entry->empty = ledger_copy_empty(&host->ledger, &entry->arena);
    entry->standings[VIEW_EMPTY] = standing_of(host, &entry->empty, true);
    entry->members.items = ARENA_NEW(&entry->arena, struct member, host->labels.count + 1);
    join_pool(entry, &fleet->all);
    EACH (label, host->labels)
        join_pool(entry, pool_for_label(fleet, label));
    count_devices(fleet, host, 1);
    fleet_touch(fleet, host);
}

void fleet_remove(struct fleet *fleet, struct host *host)
{
    struct host_entry *entry = host->entry;
    assert(!entry->assumptions.count);
    EACH (member, entry->members) {
        member_leave(member);
        if (member->pool->key && member->pool->members.count == 0)
            drop_pool(fleet, member->pool);
    }
    count_devices(fleet, host, -1);
    chain_remove(&fleet->touched, &entry->touched);
    arena_clear(&entry->arena);
    free(entry);
    host->entry = NULL;
}

void fleet_touch(struct fleet *fleet, struct host *host)
{
    chain_append(&fleet->touched, &host->entry->touched);
    what_ifs_follow(host);
}

void fleet_catch_up(struct fleet *fleet)
{
    EACH_IN_CHAIN (entry, fleet->touched, struct host_entry, touched) {
        chain_remove(&fleet->touched, &entry->touched);
        struct standing *known = &entry->standings[VIEW_NOW];
        struct standing now =
            standing_of(entry->host, host_shown_ledger(entry->host), host_shown_open(entry->host));
        /* A what-if that was undone leaves the trees alone. */
        bool unchanged = now.listed == known->listed && standing_compare(&now, known) == 0 &&
                         now.offer.gpu_piece == known->offer.gpu_piece;
        if (unchanged)
            continue;
        *known = now;
        EACH (member, entry->members)
            member_changed(member, VIEW_NOW);
    }
}

void fleet_narrow(const struct fleet *fleet, const struct selector_list *selectors,
                  struct pool_list *pools, struct arena *arena)
{
    EACH (selector, *selectors) {
        if (selector->negated)
            continue;
        struct pool_list named = {.items = ARENA_NEW(arena, struct pool *, selector->values.count)};
        EACH (value, selector->values) {
            struct pool *pool = fleet_pool(fleet, selector->key, *value);
            if (!pool || pool->named)
                continue;
            pool->named = true;
            named.items[named.count++] = pool;
            named.hosts += pool->members.count;
        }
        EACH (pool, named)
            (*pool)->named = false;
        if (named.hosts < pools->hosts)
            *pools = named;
    }
}
