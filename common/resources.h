/*
 * Sets of named amounts: what a node has, and what a bundle or lease asks for. A checked set is
 * sorted by name and holds no zero.
 */
#pragma once

#include "common/amount.h"
#include "common/list.h"

struct resource {
    const char *name;
    int64_t amount;
};
DECLARE_LIST(resource);

/* The ids of the instances of one resource, such as GPU: 0, 1. */
struct device_set {
    const char *name;
    struct text_list ids;
};
DECLARE_LIST(device_set);

/* "cpu", "gpu" and "memory" in any case give their proper spelling; other names are exact. */
const char *resource_spelling(const char *name);
bool resource_name_check(const char *name, struct error *error);

/* Spells and sorts a set as a user gave it, and refuses repeats. */
bool resources_sort(struct resource_list *resources, struct error *error);

/* The same, and drops zeros, which makes it fit for checking. */
bool resources_normalize(struct resource_list *resources, struct error *error);

/* What a bundle or lease may ask for. An empty set passes, since a lease may ask for nothing. */
bool resources_check_request(const struct resource_list *request, struct error *error);

/* What a node may offer. GPU, if there is any, and each device set has one id for each unit. */
bool resources_check_capacity(const struct resource_list *capacity,
                              const struct device_set_list *devices, struct error *error);

/* Instances are taken whole, or as a fraction of one. */
bool instance_amount_check(const struct resource *resource, struct error *error);

int64_t resources_get(const struct resource_list *resources, const char *name);
int resources_compare(const struct resource_list *a, const struct resource_list *b);
const struct device_set *devices_find(const struct device_set_list *devices, const char *name);

/* Adds "CPU=2,GPU=0.5", or "nothing". */
void resources_describe(const struct resource_list *resources, struct sentence *out);
