/* The public structs of groups, and the parts that jobs share with them, to the protocol's. */
#include "client/lib/specs.h"

#include "client/parse/values.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

static_assert((int)GANGWAY_SPREAD == STRATEGY_SPREAD &&
                  (int)GANGWAY_STRICT_PACK == STRATEGY_STRICT_PACK &&
                  (int)GANGWAY_STRICT_SPREAD == STRATEGY_STRICT_SPREAD,
              "strategies are converted by a cast");

enum {
    MAX_EXTRAS_BYTES = 4096,
};

bool convert_extras(const void *given, void *out, size_t known_size, struct error *error)
{
    memset(out, 0, known_size);
    if (!given)
        return true;
    uint64_t size = *(const uint64_t *)given;
    if (size < sizeof(size) || size > MAX_EXTRAS_BYTES)
        return fail(error, ERROR_INVALID, "the `size` of the extras must be their sizeof");
    for (size_t i = known_size; i < size; i++)
        if (((const char *)given)[i])
            return refuse_newer_setting(error);
    memcpy(out, given, MIN(size, known_size));
    return true;
}

bool refuse_newer_setting(struct error *error)
{
    return fail(error, ERROR_VERSION,
                "this program uses a setting that libgangway " GANGWAY_VERSION
                " does not know: upgrade Gangway on this machine");
}

bool convert_id(const char *text, const char *what, struct id *id, struct error *error)
{
    return (text && id_parse(text, id) && id_is_set(*id)) ||
           fail(error, ERROR_INVALID, "'%.60s' is not the whole id of a %s", text ? text : "",
                what);
}

bool convert_timeout(int64_t timeout_ms, const char *what, struct maybe_int *out,
                     struct error *error)
{
    *out = timeout_ms < 0 ? (struct maybe_int){0} : (struct maybe_int){true, timeout_ms};
    return duration_check(out->value, what, error);
}

bool convert_indices(const uint32_t *indices, size_t count, struct index_list *out,
                     struct error *error)
{
    *out = (struct index_list){(uint32_t *)indices, (uint32_t)count};
    return count <= MAX_BUNDLES ||
           fail(error, ERROR_INVALID, "%zu indices are past the limit of %d bundles a group", count,
                MAX_BUNDLES);
}

struct text_list convert_texts(const char *const *texts)
{
    struct text_list list = {.items = (const char **)texts};
    while (texts && texts[list.count])
        list.count++;
    return list;
}

bool convert_resources_with_zeros(const struct gangway_resource *resources, struct arena *arena,
                                  struct resource_list *out, struct error *error)
{
    uint32_t count = 0;
    while (resources && resources[count].name)
        count++;
    *out = (struct resource_list){ARENA_NEW(arena, struct resource, count), count};
    if (!out->items)
        return fail_no_memory(error);
    for (uint32_t i = 0; i < count; i++) {
        struct resource *resource = &out->items[i];
        resource->name = resource_spelling(resources[i].name);
        if (!amount_from_number(resource->name, resources[i].amount, &resource->amount, error))
            return false;
    }
    return resources_sort(out, error);
}

bool convert_resources(const struct gangway_resource *resources, struct arena *arena,
                       struct resource_list *out, struct error *error)
{
    return convert_resources_with_zeros(resources, arena, out, error) &&
           resources_normalize(out, error);
}

static bool convert_selectors(const char *const *selectors, struct arena *arena,
                              struct selector_list *out, struct error *error)
{
    uint32_t count = convert_texts(selectors).count;
    *out = (struct selector_list){ARENA_NEW(arena, struct selector, count), count};
    if (!out->items)
        return fail_no_memory(error);
    for (uint32_t i = 0; i < count; i++)
        if (!parse_selector(selectors[i], arena, &out->items[i], error))
            return false;
    return true;
}

static bool same_texts(const char *const *a, const char *const *b)
{
    uint32_t count = convert_texts(a).count;
    if (count != convert_texts(b).count)
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (strcmp(a[i], b[i]) != 0)
            return false;
    return true;
}

bool convert_bundles(const struct gangway_bundles *bundles, size_t count, struct arena *arena,
                     struct bundle_run_list *out, struct error *error)
{
    if (count > MAX_BUNDLES)
        return fail(error, ERROR_INVALID, "%zu bundles are past the limit of %d a group", count,
                    MAX_BUNDLES);
    *out = (struct bundle_run_list){.items = ARENA_NEW(arena, struct bundle_run, count)};
    if (!out->items)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        struct bundle_run run = {.count = bundles[i].count};
        if (run.count == 0 || run.count > MAX_BUNDLES)
            return fail(error, ERROR_INVALID,
                        "a count of bundles must be from 1 to the limit of %d", MAX_BUNDLES);
        if (!convert_resources(bundles[i].resources, arena, &run.resources, error))
            return false;
        /* Equal neighbours travel and are stored once. */
        struct bundle_run *last = i ? &out->items[out->count - 1] : NULL;
        if (last && last->count <= MAX_BUNDLES &&
            resources_compare(&last->resources, &run.resources) == 0 &&
            same_texts(bundles[i - 1].selectors, bundles[i].selectors))
            last->count += run.count;
        else if (convert_selectors(bundles[i].selectors, arena, &run.selectors, error))
            out->items[out->count++] = run;
        else
            return false;
    }
    return true;
}

bool convert_policy(const struct gangway_policy *policy, struct arena *arena,
                    struct group_spec *out, struct error *error)
{
    if ((unsigned)policy->strategy > GANGWAY_STRICT_SPREAD ||
        (unsigned)policy->on_loss > GANGWAY_ON_LOSS_YIELD)
        return fail(error, ERROR_INVALID, "the policy has an unknown strategy or on_loss");
    out->strategy = (enum strategy)policy->strategy;
    out->same = policy->same;
    out->priority = policy->priority;
    out->preemptible = policy->preemptible;
    if (policy->on_loss != GANGWAY_ON_LOSS_DEFAULT)
        out->on_loss = policy->on_loss == GANGWAY_ON_LOSS_YIELD ? ON_LOSS_YIELD : ON_LOSS_KEEP;
    return convert_selectors(policy->selectors, arena, &out->selectors, error);
}

bool convert_group(const struct gangway_group_spec *spec, const char *user, struct arena *arena,
                   struct group_spec *out, struct error *error)
{
    *out = (struct group_spec){.name = spec->name, .user = user, .detached = spec->detached};
    return convert_policy(&spec->policy, arena, out, error) &&
           convert_bundles(spec->bundles, spec->bundles_count, arena, &out->bundles, error) &&
           group_spec_check(out, error);
}
