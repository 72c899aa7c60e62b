#include "common/ledger.h"

#include "common/memory.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

/* How an amount of an instance resource divides: `count` instances give `each`. */
struct split {
    int64_t count;
    int64_t each;
};

static struct split split_amount(int64_t amount)
{
    return amount < AMOUNT_ONE ? (struct split){1, amount}
                               : (struct split){amount / AMOUNT_ONE, AMOUNT_ONE};
}

static bool splits_evenly(int64_t amount)
{
    return amount < AMOUNT_ONE || amount % AMOUNT_ONE == 0;
}

/* One block: the accounts, all free, and after them room for `instances`. */
static struct ledger make_ledger(const struct resource_list *resources, size_t instances,
                                 struct instance **spare)
{
    size_t size = resources->count * sizeof(struct account) + instances * sizeof(struct instance);
    struct ledger ledger = {must_allocate(size, 1), resources->count};
    for (uint32_t i = 0; i < resources->count; i++) {
        const struct resource *resource = &resources->items[i];
        ledger.items[i] = (struct account){
            .name = resource->name, .total = resource->amount, .free = resource->amount};
    }
    *spare = (struct instance *)(ledger.items + ledger.count);
    return ledger;
}

/* Gives the account its instances, numbered by `picks` or else from zero. */
static void add_instances(struct account *account, const uint32_t *picks, struct instance **spare)
{
    struct split split = split_amount(account->total);
    account->instances.items = *spare;
    account->instances.count = (uint32_t)split.count;
    for (uint32_t i = 0; i < split.count; i++)
        *(*spare)++ = (struct instance){
            .index = picks ? picks[i] : i, .total = split.each, .free = split.each};
}

struct ledger ledger_for_node(const struct resource_list *capacity,
                              const struct device_set_list *devices)
{
    size_t instances = 0;
    EACH (set, *devices)
        instances += set->ids.count;
    struct instance *spare;
    struct ledger ledger = make_ledger(capacity, instances, &spare);
    EACH (account, ledger)
        if (devices_find(devices, account->name))
            add_instances(account, NULL, &spare);
    return ledger;
}

struct ledger ledger_for_bundle(const struct ledger *node, const struct resource_list *request,
                                const struct index_list *picks)
{
    struct instance *spare;
    struct ledger ledger = make_ledger(request, picks->count, &spare);
    uint32_t used = 0;
    EACH (account, ledger) {
        if (ledger_account(node, account->name)->instances.count)
            add_instances(account, picks->items + used, &spare);
        used += account->instances.count;
    }
    return ledger;
}

struct ledger ledger_copy(const struct ledger *ledger, struct arena *arena)
{
    struct ledger copy = {ARENA_NEW(arena, struct account, ledger->count), 0};
    EACH (account, *ledger) {
        struct account *twin = &copy.items[copy.count++];
        *twin = *account;
        if (account->instances.count == 0)
            continue;
        twin->instances.items = ARENA_NEW(arena, struct instance, account->instances.count);
        memcpy(twin->instances.items, account->instances.items,
               account->instances.count * sizeof(struct instance));
    }
    return copy;
}

struct ledger ledger_copy_empty(const struct ledger *ledger, struct arena *arena)
{
    struct ledger copy = ledger_copy(ledger, arena);
    EACH (account, copy) {
        account->free = account->total;
        EACH (instance, account->instances) {
            instance->free = instance->total;
            instance->closed = false;
        }
    }
    return copy;
}

void ledger_free(struct ledger *ledger)
{
    free(ledger->items);
    *ledger = (struct ledger){0};
}

struct account *ledger_account(const struct ledger *ledger, const char *name)
{
    uint32_t low = 0;
    for (uint32_t high = ledger->count; low < high;) {
        uint32_t middle = (low + high) / 2;
        int order = strcmp(ledger->items[middle].name, name);
        if (order == 0)
            return &ledger->items[middle];
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

static struct instance *find_instance(const struct account *account, uint32_t index)
{
    if (index < account->instances.count && account->instances.items[index].index == index)
        return &account->instances.items[index];
    EACH (instance, account->instances)
        if (instance->index == index)
            return instance;
    return NULL;
}

/* The first of the fullest open instances that have `amount` free, or NULL. */
static struct instance *fullest_with_room(const struct account *account, int64_t amount)
{
    struct instance *fullest = NULL;
    EACH (instance, account->instances) {
        if (instance->closed || instance->free < amount)
            continue;
        if (instance->free == amount)
            return instance;
        if (!fullest || instance->free < fullest->free)
            fullest = instance;
    }
    return fullest;
}

static bool pick_instances(const struct account *account, int64_t amount, struct index_list *picks)
{
    if (amount < AMOUNT_ONE) {
        const struct instance *fullest = fullest_with_room(account, amount);
        if (fullest)
            picks->items[picks->count++] = fullest->index;
        return fullest != NULL;
    }
    EACH (instance, account->instances) {
        if (instance->closed || instance->free < AMOUNT_ONE)
            continue;
        picks->items[picks->count++] = instance->index;
        amount -= AMOUNT_ONE;
        if (amount == 0)
            return true;
    }
    return false;
}

bool ledger_plan(const struct ledger *ledger, const struct resource_list *request,
                 struct picks_buffer *buffer, struct index_list *picks)
{
    *picks = (struct index_list){buffer->items, 0};
    EACH (resource, *request) {
        const struct account *account = ledger_account(ledger, resource->name);
        if (!account)
            return false;
        if (account->instances.count == 0) {
            if (account->free < resource->amount)
                return false;
        } else if (!splits_evenly(resource->amount) ||
                   !pick_instances(account, resource->amount, picks)) {
            return false;
        }
    }
    return true;
}

static int64_t account_room(const struct account *account, int64_t amount, bool when_empty)
{
    if (account->instances.count == 0)
        return MAX(when_empty ? account->total : account->free, 0) / amount;
    if (!splits_evenly(amount))
        return 0;
    struct split split = split_amount(amount);
    int64_t parts = 0;
    EACH (instance, account->instances) {
        if (when_empty)
            parts += instance->total / split.each;
        else if (!instance->closed && instance->free > 0)
            parts += instance->free / split.each;
    }
    return parts / split.count;
}

static uint32_t room(const struct ledger *ledger, const struct resource_list *request,
                     bool when_empty)
{
    int64_t copies = UINT32_MAX;
    EACH (resource, *request) {
        const struct account *account = ledger_account(ledger, resource->name);
        int64_t here = account ? account_room(account, resource->amount, when_empty) : 0;
        copies = MIN(copies, here);
        if (copies == 0)
            break;
    }
    return (uint32_t)copies;
}

uint32_t ledger_room(const struct ledger *ledger, const struct resource_list *request)
{
    return room(ledger, request, false);
}

uint32_t ledger_room_when_empty(const struct ledger *ledger, const struct resource_list *request)
{
    return room(ledger, request, true);
}

static bool is_free(const struct ledger *ledger, const struct resource_list *request,
                    const struct index_list *picks)
{
    uint32_t used = 0;
    EACH (resource, *request) {
        const struct account *account = ledger_account(ledger, resource->name);
        if (!account)
            return false;
        if (account->instances.count == 0) {
            if (account->free < resource->amount)
                return false;
            continue;
        }
        struct split split = split_amount(resource->amount);
        if (!splits_evenly(resource->amount) || split.count > picks->count - used)
            return false;
        for (int64_t i = 0; i < split.count; i++, used++) {
            const struct instance *instance = find_instance(account, picks->items[used]);
            if (!instance || instance->free < split.each ||
                (i > 0 && picks->items[used] <= picks->items[used - 1]))
                return false;
        }
    }
    return used == picks->count;
}

static void adjust(struct ledger *ledger, const struct resource_list *request,
                   const struct index_list *picks, int sign)
{
    uint32_t used = 0;
    EACH (resource, *request) {
        struct account *account = ledger_account(ledger, resource->name);
        assert(account);
        account->free += sign * resource->amount;
        assert(account->free <= account->total);
        struct split split = split_amount(resource->amount);
        for (int64_t i = 0; account->instances.count && i < split.count; i++) {
            struct instance *instance = find_instance(account, picks->items[used++]);
            assert(instance);
            instance->free += sign * split.each;
            assert(instance->free <= instance->total);
        }
    }
}

bool ledger_take(struct ledger *ledger, const struct resource_list *request,
                 const struct index_list *picks)
{
    if (!is_free(ledger, request, picks))
        return false;
    adjust(ledger, request, picks, -1);
    return true;
}

void ledger_take_copies(struct ledger *ledger, const struct resource_list *request, uint32_t copies)
{
    EACH (resource, *request) {
        struct account *account = ledger_account(ledger, resource->name);
        assert(account);
        account->free -= resource->amount * copies;
        struct split split = split_amount(resource->amount);
        for (int64_t parts = account->instances.count ? split.count * copies : 0; parts > 0;) {
            struct instance *instance = fullest_with_room(account, split.each);
            assert(instance);
            int64_t here = MIN(parts, instance->free / split.each);
            instance->free -= here * split.each;
            parts -= here;
        }
    }
}

void ledger_overdraw(struct ledger *ledger, const struct resource_list *request,
                     const struct index_list *picks)
{
    adjust(ledger, request, picks, -1);
}

void ledger_give(struct ledger *ledger, const struct resource_list *request,
                 const struct index_list *picks)
{
    adjust(ledger, request, picks, 1);
}

bool ledger_uses_closed(const struct ledger *ledger, const struct resource_list *request,
                        const struct index_list *picks)
{
    uint32_t used = 0;
    EACH (resource, *request) {
        const struct account *account = ledger_account(ledger, resource->name);
        int64_t count = account->instances.count ? split_amount(resource->amount).count : 0;
        for (int64_t i = 0; i < count; i++)
            if (find_instance(account, picks->items[used++])->closed)
                return true;
    }
    return false;
}

struct index_list ledger_picks_of(const struct ledger *ledger, const struct resource_list *request,
                                  const struct index_list *picks, const char *name)
{
    uint32_t used = 0;
    EACH (resource, *request) {
        if (!ledger_account(ledger, resource->name)->instances.count)
            continue;
        uint32_t count = (uint32_t)split_amount(resource->amount).count;
        if (strcmp(resource->name, name) == 0)
            return (struct index_list){picks->items + used, count};
        used += count;
    }
    return (struct index_list){0};
}

struct resource_list ledger_available(const struct ledger *ledger, struct arena *arena)
{
    struct resource_list list = {ARENA_NEW(arena, struct resource, ledger->count), 0};
    EACH (account, *ledger)
        list.items[list.count++] = (struct resource){account->name, account->free};
    return list;
}

static bool picks_name_devices(const struct device_set_list *devices,
                               const struct resource_list *request, const struct index_list *picks)
{
    uint32_t used = 0;
    EACH (resource, *request) {
        const struct device_set *all = devices_find(devices, resource->name);
        for (int64_t left = all ? split_amount(resource->amount).count : 0; left > 0; left--)
            if (used == picks->count || picks->items[used++] >= all->ids.count)
                return false;
    }
    return used == picks->count;
}

struct device_set_list picked_devices(const struct device_set_list *devices,
                                      const struct resource_list *request,
                                      const struct index_list *picks, struct arena *arena)
{
    struct device_set_list list = {0};
    if (picks->count == 0 || !picks_name_devices(devices, request, picks))
        return list;
    list.items = ARENA_NEW(arena, struct device_set, request->count);
    const uint32_t *pick = picks->items;
    EACH (resource, *request) {
        const struct device_set *all = devices_find(devices, resource->name);
        if (!all)
            continue;
        uint32_t count = (uint32_t)split_amount(resource->amount).count;
        struct text_list ids = {ARENA_NEW(arena, const char *, count), count};
        EACH (id, ids)
            *id = all->ids.items[*pick++];
        list.items[list.count++] = (struct device_set){all->name, ids};
    }
    return list;
}
