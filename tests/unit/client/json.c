#include "protocol/json.h"
#include "protocol/queries.h"
#include "protocol/views.h"
#include "tests/unit/test.h"

static void assert_json(const struct schema *schema, const void *value, const char *expected)
{
    json_t *json = schema_to_json(schema, value);
    char *text = json_dumps(json, JSON_DUMP_FLAGS | JSON_COMPACT);
    assert_contains(text, expected);
    free(text);
    json_decref(json);
}

TEST(amounts_print_in_their_own_unit_and_whole_ones_as_integers)
{
    struct resource resources[] = {{"CPU", 80000}, {"GPU", 5700}, {"memory", INT64_C(1) << 46}};
    const char *ids[] = {"0"};
    struct device_set devices = {"GPU", {ids, 1}};
    struct bundle_view bundle = {.index = 3, .resources = {resources, 3}, .devices = {&devices, 1}};
    assert_json(&bundle_view_schema, &bundle,
                "{\"index\":3,\"resources\":{\"CPU\":8,\"GPU\":0.57,\"memory\":70368744177664},"
                "\"node\":null,\"node_id\":null,\"devices\":{\"GPU\":[\"0\"]}}");
}

TEST(a_map_of_wider_structs_is_an_object_of_objects)
{
    struct group_label label = {"bundle_group_x", 1000, 999.999};
    assert_json(&agent_view_schema, &(struct agent_view){.group_resources = {&label, 1}},
                "\"group_resources\":{\"bundle_group_x\":{\"total\":1000,\"available\":999.999}}");
}

TEST(what_is_unset_is_null_but_zero_is_zero)
{
    struct job_view job = {.created_at = 1769860800007, .exit_code = {true, 0}};
    assert_json(&job_view_schema, &job, "\"exit_code\":0,\"reason\":null,\"failure\":null,");
    assert_json(&job_view_schema, &job,
                "\"created_at\":\"2026-01-31T12:00:00.007Z\",\"estimated_start\":null");
}

TEST(bytes_from_a_process_are_mended_and_cannot_garble_a_terminal)
{
    struct rank_failure failure = {.stderr_tail = "a\xff\033\xc2\x9b\xc3\xa9"};
    assert_json(&rank_failure_schema, &failure, "\"a?\\u001B\\u009B\\u00E9\"");
}

TEST(one_field_can_be_had_without_the_rest)
{
    struct job_view job = {.attempt = 2, .exit_code = {true, 137}};
    json_t *code = schema_field_to_json(&job_view_schema, &job, "exit_code");
    ck_assert_int_eq(json_integer_value(code), 137);
    json_decref(code);
    ck_assert_ptr_null(schema_field_to_json(&job_view_schema, &job, "exit"));
}
