/* Which resource has which slot of a footprint, and what an account has to offer. */
#include "coordinator/placement/footprint.h"

#include <string.h>
#include <sys/param.h>

static uint32_t slot_of(const char *resource)
{
    if (strcmp(resource, RESOURCE_CPU) == 0)
        return FOOTPRINT_CPU;
    if (strcmp(resource, RESOURCE_GPU) == 0)
        return FOOTPRINT_GPU;
    if (strcmp(resource, RESOURCE_MEMORY) == 0)
        return FOOTPRINT_MEMORY;
    uint32_t hash = 0;
    for (; *resource; resource++)
        hash = hash * 33 + (uint8_t)*resource;
    return FOOTPRINT_OTHERS + hash % (FOOTPRINT_SLOTS - FOOTPRINT_OTHERS);
}

void footprint_raise(struct footprint *footprint, const char *resource, int64_t amount)
{
    int64_t *slot = &footprint->slots[slot_of(resource)];
    *slot = MAX(*slot, amount);
}

void footprint_lower_to(struct footprint *footprint, const struct footprint *other)
{
    for (int slot = 0; slot < FOOTPRINT_SLOTS; slot++)
        footprint->slots[slot] = MIN(footprint->slots[slot], other->slots[slot]);
}

struct footprint footprint_of_resources(const struct resource_list *resources)
{
    struct footprint footprint = {0};
    EACH (resource, *resources)
        footprint_raise(&footprint, resource->name, resource->amount);
    return footprint;
}

struct usable account_usable(const struct account *account)
{
    if (account->instances.count == 0)
        return (struct usable){MAX(account->free, 0), MAX(account->free, 0)};
    int64_t sum = 0;
    int64_t whole = 0;
    int64_t largest = 0;
    EACH (instance, account->instances) {
        if (instance->closed || instance->free <= 0)
            continue;
        sum += instance->free;
        whole += instance->free == AMOUNT_ONE ? AMOUNT_ONE : 0;
        largest = MAX(largest, instance->free);
    }
    return (struct usable){sum, MAX(whole, largest)};
}
