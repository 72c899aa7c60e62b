/* Resource lists, in both of their forms. */
#include "client/parse/document.h"
#include "client/parse/values.h"

static bool make_list(size_t count, struct arena *arena, struct resource_list *resources,
                      struct error *error)
{
    if (count > MAX_NODE_RESOURCES)
        return fail(error, ERROR_INVALID,
                    "%zu resource names are past the limit of %d a bundle and %d a node", count,
                    MAX_BUNDLE_RESOURCES, MAX_NODE_RESOURCES);
    *resources = (struct resource_list){ARENA_NEW(arena, struct resource, count), (uint32_t)count};
    return true;
}

static bool read_name(struct span text, struct arena *arena, struct resource *resource,
                      struct error *error)
{
    resource->name = resource_spelling(arena_copy(arena, text.start, text.size));
    return resource_name_check(resource->name, error);
}

static bool read_json_amount(const json_t *value, struct resource *resource, struct error *error)
{
    if (json_is_string(value))
        return parse_amount(resource->name, json_string_value(value), &resource->amount, error);
    if (!json_is_number(value))
        return fail(error, ERROR_INVALID, "the amount of %s is not a number", resource->name);
    return amount_from_number(resource->name, json_number_value(value), &resource->amount, error);
}

static bool read_object(json_t *object, struct arena *arena, struct resource_list *resources,
                        struct error *error)
{
    if (!json_is_object(object))
        return fail(error, ERROR_INVALID, "resources must be an object, as in {\"CPU\": 1}");
    if (!make_list(json_object_size(object), arena, resources, error))
        return false;
    struct resource *resource = resources->items;
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (!read_name(span_trim(span_of(name)), arena, resource, error) ||
            !read_json_amount(value, resource, error))
            return false;
        resource++;
    }
    return resources_sort(resources, error);
}

bool document_resources(json_t *object, struct arena *arena, struct resource_list *resources,
                        struct error *error)
{
    return read_object(object, arena, resources, error) && resources_normalize(resources, error);
}

static bool read_pairs(struct span rest, struct arena *arena, struct resource_list *resources,
                       struct error *error)
{
    if (!make_list(rest.size ? span_count(rest, ',') + 1 : 0, arena, resources, error))
        return false;
    EACH (resource, *resources) {
        struct span pair = span_cut(&rest, ',');
        if (span_count(pair, '=') != 1)
            return fail(error, ERROR_INVALID,
                        "'%.*s' is not NAME=AMOUNT: write a list as in CPU=2,GPU=0.5,memory=4G",
                        SPAN_SHOWN(pair));
        if (!read_name(span_cut(&pair, '='), arena, resource, error) ||
            !parse_typed_amount(resource->name, arena_copy(arena, pair.start, pair.size),
                                &resource->amount, error))
            return false;
    }
    return resources_sort(resources, error);
}

bool parse_resources_with_zeros(const char *text, struct arena *arena,
                                struct resource_list *resources, struct error *error)
{
    if (!is_document(span_of(text)))
        return read_pairs(span_trim(span_past_mark(span_of(text))), arena, resources, error);
    json_t *object = document_load(span_of(text), error);
    bool read = object && read_object(object, arena, resources, error);
    json_decref(object);
    return read;
}

bool parse_resources(const char *text, struct arena *arena, struct resource_list *resources,
                     struct error *error)
{
    return parse_resources_with_zeros(text, arena, resources, error) &&
           resources_normalize(resources, error);
}
