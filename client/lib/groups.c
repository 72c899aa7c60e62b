/* Operations on groups. */
#include "client/lib/arrays.h"
#include "client/lib/operations.h"

bool gangway_group_check(const struct gangway_group_spec *spec, struct gangway_error *error)
{
    struct arena arena = {.fallible = true};
    struct group_spec converted;
    struct error cause;
    bool valid = convert_group(spec, NULL, &arena, &converted, &cause);
    arena_clear(&arena);
    return valid || publish_error(error, &cause);
}

gangway_call *gangway_group_create(gangway_client *client, const struct gangway_group_spec *spec)
{
    struct arena arena = {.fallible = true};
    struct error error;
    struct operation operation = {OPERATION_GROUP_CREATE, .group_create.id = id_random()};
    struct create_group *create = &operation.group_create;
    gangway_call *call = convert_group(spec, client->user, &arena, &create->spec, &error)
                             ? call_start(client, &operation, call_take_result, &create->id)
                             : call_refuse(client, &error);
    arena_clear(&arena);
    return call;
}

gangway_call *gangway_group_wait(gangway_client *client, const char *id, int64_t timeout_ms,
                                 unsigned flags)
{
    struct wait_group wait = {.remove_on_timeout = flags & GANGWAY_WAIT_REMOVE,
                              .grown = flags & GANGWAY_WAIT_GROWN,
                              .view = flags & GANGWAY_WAIT_VIEW};
    struct error error;
    if (!convert_id(id, "group", &wait.id, &error) ||
        !convert_timeout(timeout_ms, "timeout", &wait.timeout_ms, &error))
        return call_refuse(client, &error);
    struct operation operation = {OPERATION_GROUP_WAIT, .group_wait = wait};
    return call_start(client, &operation, call_take_result, NULL);
}

gangway_call *gangway_group_list(gangway_client *client, const struct gangway_filter *filter)
{
    return gangway_group_list_with(client, filter, NULL);
}

gangway_call *gangway_group_list_with(gangway_client *client, const struct gangway_filter *filter,
                                      const struct gangway_filter_extras *extras)
{
    return start_listing(client, OPERATION_GROUP_LIST, filter, extras, &group_state_names);
}

gangway_call *gangway_group_show(gangway_client *client, const char *reference)
{
    return start_by_group_reference(client, OPERATION_GROUP_SHOW, reference);
}

gangway_call *gangway_group_explain(gangway_client *client, const char *reference)
{
    return start_by_group_reference(client, OPERATION_GROUP_EXPLAIN, reference);
}

gangway_call *gangway_group_resize(gangway_client *client, const char *id,
                                   const struct gangway_bundles *add, size_t add_count,
                                   const uint32_t *drop, size_t drop_count)
{
    struct arena arena = {.fallible = true};
    struct error error;
    struct operation operation = {OPERATION_GROUP_RESIZE, .group_resize.change = id_random()};
    struct resize_group *resize = &operation.group_resize;
    bool valid = convert_id(id, "group", &resize->id, &error) &&
                 convert_indices(drop, drop_count, &resize->drop, &error) &&
                 convert_bundles(add, add_count, &arena, &resize->add, &error) &&
                 (add_count ? bundle_runs_check(&resize->add, &error)
                            : drop_count || fail(&error, ERROR_INVALID,
                                                 "a resize must add or drop a bundle"));
    gangway_call *call = valid ? call_start(client, &operation, call_take_result, NULL)
                               : call_refuse(client, &error);
    arena_clear(&arena);
    return call;
}

gangway_call *gangway_group_remove(gangway_client *client, const char *id)
{
    return start_by_id(client, OPERATION_GROUP_REMOVE, "group", id);
}
