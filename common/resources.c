#include "common/resources.h"

#include "common/memory.h"

#include <string.h>
#include <strings.h>

const char *resource_spelling(const char *name)
{
    static const char *const known[] = {RESOURCE_CPU, RESOURCE_GPU, RESOURCE_MEMORY};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcasecmp(name, known[i]) == 0)
            return known[i];
    return name;
}

bool resource_name_check(const char *name, struct error *error)
{
    if (!name_check(name, "resource name", error))
        return false;
    if (strcmp(name, "bundle") == 0 || strstr(name, "_group_"))
        return fail(error, ERROR_INVALID,
                    "the resource name '%s' is reserved: group labels use 'bundle' and '_group_'",
                    name);
    if (strcmp(name, resource_spelling(name)) != 0)
        return fail(error, ERROR_INVALID, "the resource '%s' is spelt '%s'", name,
                    resource_spelling(name));
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct resource *)a)->name, ((const struct resource *)b)->name);
}

bool resources_sort(struct resource_list *resources, struct error *error)
{
    EACH (resource, *resources) {
        resource->name = resource_spelling(resource->name);
        if (!resource_name_check(resource->name, error))
            return false;
    }
    SORT(*resources, compare_names);
    for (uint32_t i = 1; i < resources->count; i++)
        if (compare_names(&resources->items[i - 1], &resources->items[i]) == 0)
            return fail(error, ERROR_INVALID, "the resource %s is given twice",
                        resources->items[i].name);
    return true;
}

bool resources_normalize(struct resource_list *resources, struct error *error)
{
    if (!resources_sort(resources, error))
        return false;
    uint32_t kept = 0;
    EACH (resource, *resources)
        if (resource->amount != 0)
            resources->items[kept++] = *resource;
    resources->count = kept;
    return true;
}

static bool check_set(const struct resource_list *resources, uint32_t limit, const char *holder,
                      struct error *error)
{
    if (resources->count > limit)
        return fail(error, ERROR_INVALID, "%u resource names are past the limit of %u a %s",
                    resources->count, limit, holder);
    EACH (resource, *resources) {
        if (!resource_name_check(resource->name, error))
            return false;
        if (resource->amount <= 0 || resource->amount > MAX_AMOUNT)
            return fail(error, ERROR_INVALID, "the amount of %s must be above zero and at most %s",
                        resource->name, amount_text(resource->name, MAX_AMOUNT).text);
        if (resource > resources->items && compare_names(resource - 1, resource) >= 0)
            return fail(error, ERROR_INVALID, "the resource %s is given twice or out of order",
                        resource->name);
    }
    return true;
}

bool instance_amount_check(const struct resource *resource, struct error *error)
{
    if (resource->amount > AMOUNT_ONE && resource->amount % AMOUNT_ONE != 0)
        return fail(error, ERROR_INVALID,
                    "%s=%s is not possible: ask for whole devices, or for a fraction of one",
                    resource->name, amount_text(resource->name, resource->amount).text);
    return true;
}

bool resources_check_request(const struct resource_list *request, struct error *error)
{
    struct resource gpus = {RESOURCE_GPU, resources_get(request, RESOURCE_GPU)};
    return check_set(request, MAX_BUNDLE_RESOURCES, "bundle", error) &&
           instance_amount_check(&gpus, error);
}

static bool check_device_set(const struct device_set *set, int64_t amount, struct error *error)
{
    if (strcmp(set->name, RESOURCE_MEMORY) == 0)
        return fail(error, ERROR_INVALID, "memory is counted in bytes and has no devices");
    if (set->ids.count == 0 || amount != set->ids.count * AMOUNT_ONE)
        return fail(error, ERROR_INVALID, "%s=%s does not match its %u device id%s", set->name,
                    amount_text(set->name, amount).text, set->ids.count, plural(set->ids.count));
    EACH (id, set->ids) {
        if (!name_check(*id, "device id", error))
            return false;
        if (strchr(*id, ','))
            return fail(error, ERROR_INVALID, "the device id '%s' may not hold a comma", *id);
        for (const char **earlier = set->ids.items; earlier < id; earlier++)
            if (strcmp(*earlier, *id) == 0)
                return fail(error, ERROR_INVALID, "the device %s=%s is given twice", set->name,
                            *id);
    }
    return true;
}

bool resources_check_capacity(const struct resource_list *capacity,
                              const struct device_set_list *devices, struct error *error)
{
    if (!check_set(capacity, MAX_NODE_RESOURCES, "node", error))
        return false;
    if (resources_get(capacity, RESOURCE_GPU) && !devices_find(devices, RESOURCE_GPU))
        return fail(error, ERROR_INVALID, "the node's GPUs have no device ids");

    uint64_t instances = 0;
    EACH (set, *devices) {
        instances += set->ids.count;
        if (instances > MAX_NODE_INSTANCES)
            return fail(error, ERROR_INVALID,
                        "the devices are past the limit of %d instances a node",
                        MAX_NODE_INSTANCES);
        if (devices_find(devices, set->name) != set)
            return fail(error, ERROR_INVALID, "the devices of %s are given twice", set->name);
        if (!check_device_set(set, resources_get(capacity, set->name), error))
            return false;
    }
    return true;
}

int64_t resources_get(const struct resource_list *resources, const char *name)
{
    EACH (resource, *resources)
        if (strcmp(resource->name, name) == 0)
            return resource->amount;
    return 0;
}

int resources_compare(const struct resource_list *a, const struct resource_list *b)
{
    for (uint32_t i = 0; i < a->count && i < b->count; i++) {
        int order = compare_names(&a->items[i], &b->items[i]);
        if (order == 0)
            order = COMPARE(a->items[i].amount, b->items[i].amount);
        if (order != 0)
            return order;
    }
    return COMPARE(a->count, b->count);
}

const struct device_set *devices_find(const struct device_set_list *devices, const char *name)
{
    EACH (set, *devices)
        if (strcmp(set->name, name) == 0)
            return set;
    return NULL;
}

void resources_describe(const struct resource_list *resources, struct sentence *out)
{
    if (resources->count == 0)
        sentence_add(out, "nothing");
    EACH (resource, *resources)
        sentence_add(out, "%s%s=%s", resource == resources->items ? "" : ",", resource->name,
                     amount_text(resource->name, resource->amount).text);
}
