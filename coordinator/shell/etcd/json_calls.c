/* The gateway writes bytes in base 64 and numbers as texts, and leaves out whatever is zero. */
#include "coordinator/shell/etcd/json_calls.h"

#include "common/memory.h"
#include "common/text.h"

#include <jansson.h>
#include <nettle/base64.h>
#include <string.h>

#define PREFIX "gangway/"

enum {
    HTTP_OK = 200,
    QUOTED_BYTES = 200,
};

static json_t *bytes_to_json(struct bytes bytes)
{
    size_t length = BASE64_ENCODE_RAW_LENGTH(bytes.size);
    char *text = must_resize(NULL, length + 1, 1);
    base64_encode_raw(text, bytes.size, bytes.data);
    json_t *json = json_stringn_nocheck(text, length);
    free(text);
    return json;
}

static json_t *key_to_json(const char *key)
{
    struct sentence whole = {0};
    sentence_add(&whole, PREFIX "%s", key);
    return bytes_to_json((struct bytes){(uint8_t *)whole.text, whole.length});
}

static json_t *operations_to_json(const struct etcd_operation_list *operations)
{
    static const char *const VERBS[] = {[ETCD_GET] = "request_range",
                                        [ETCD_PUT] = "request_put",
                                        [ETCD_DELETE] = "request_delete_range"};
    json_t *list = json_array();
    EACH (operation, *operations) {
        json_t *fields = json_pack("{s:o}", "key", key_to_json(operation->key));
        if ((operation->range_end &&
             json_object_set_new(fields, "range_end", key_to_json(operation->range_end))) ||
            (operation->verb == ETCD_PUT &&
             json_object_set_new(fields, "value", bytes_to_json(operation->value))) ||
            json_array_append_new(list, json_pack("{s:o}", VERBS[operation->verb], fields)))
            out_of_memory();
    }
    return list;
}

static json_t *comparisons_to_json(const struct etcd_request *request)
{
    if (!request->compared)
        return json_array();
    json_t *key = key_to_json(request->compared);
    if (!request->expected.size)
        return json_pack("[{s:o,s:s,s:s,s:i}]", "key", key, "result", "EQUAL", "target", "VERSION",
                         "version", 0);
    return json_pack("[{s:o,s:s,s:s,s:o}]", "key", key, "result", "EQUAL", "target", "VALUE",
                     "value", bytes_to_json(request->expected));
}

const char *etcd_request_path(const struct etcd_request *request)
{
    return request->compact_to ? "/v3/kv/compaction" : "/v3/kv/txn";
}

char *etcd_request_json(const struct etcd_request *request)
{
    json_t *json = request->compact_to
                       ? json_pack("{s:I}", "revision", (json_int_t)request->compact_to)
                       : json_pack("{s:o,s:o,s:o}", "compare", comparisons_to_json(request),
                                   "success", operations_to_json(&request->success), "failure",
                                   operations_to_json(&request->failure));
    char *text = json_dumps(json, JSON_COMPACT);
    if (!text)
        out_of_memory();
    json_decref(json);
    return text;
}

/* A NUL follows them. */
static bool read_bytes(const json_t *json, struct arena *arena, struct bytes *bytes)
{
    size_t length = json_string_length(json);
    uint8_t *data = ARENA_NEW(arena, uint8_t, BASE64_DECODE_LENGTH(length) + 1);
    struct base64_decode_ctx state;
    base64_decode_init(&state);
    *bytes = (struct bytes){data, 0};
    return !json ||
           (json_is_string(json) &&
            base64_decode_update(&state, &bytes->size, data, length, json_string_value(json)) &&
            base64_decode_final(&state));
}

static bool read_pair(const json_t *json, struct arena *arena, struct etcd_pair *pair)
{
    struct bytes key;
    if (!read_bytes(json_object_get(json, "key"), arena, &key) ||
        !text_starts_with((const char *)key.data, PREFIX) ||
        strlen((const char *)key.data) != key.size)
        return false;
    pair->key = (const char *)key.data + strlen(PREFIX);
    return read_bytes(json_object_get(json, "value"), arena, &pair->value);
}

static const json_t *pairs_of(const json_t *responses, size_t index)
{
    return json_object_get(json_object_get(json_array_get(responses, index), "response_range"),
                           "kvs");
}

static bool read_answer(const json_t *json, struct arena *arena, struct etcd_answer *answer)
{
    const char *revision =
        json_string_value(json_object_get(json_object_get(json, "header"), "revision"));
    *answer = (struct etcd_answer){.succeeded = json_is_true(json_object_get(json, "succeeded")),
                                   .revision = revision ? strtoll(revision, NULL, 10) : 0};
    const json_t *responses = json_object_get(json, "responses");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(responses); i++)
        count += json_array_size(pairs_of(responses, i));
    answer->pairs.items = ARENA_NEW(arena, struct etcd_pair, count);
    for (size_t i = 0; i < json_array_size(responses); i++) {
        const json_t *pairs = pairs_of(responses, i);
        for (size_t j = 0; j < json_array_size(pairs); j++)
            if (!read_pair(json_array_get(pairs, j), arena,
                           &answer->pairs.items[answer->pairs.count++]))
                return false;
    }
    return answer->revision > 0 && answer->revision < INT64_MAX;
}

bool etcd_answer_read(const char *url, long status, struct bytes body, struct arena *arena,
                      struct etcd_answer *answer, struct error *error)
{
    json_t *json = json_loadb((const char *)body.data, body.size, 0, NULL);
    const char *complaint = json_string_value(json_object_get(json, "message"));
    bool read = status == HTTP_OK && read_answer(json, arena, answer);
    if (!read && complaint)
        error_set(error, ERROR_UNAVAILABLE, "%s says: %.*s", url, QUOTED_BYTES, complaint);
    else if (!read)
        error_set(error, ERROR_UNAVAILABLE,
                  "%s does not answer as the gateway of etcd 3.4 or later would (HTTP %ld)", url,
                  status);
    json_decref(json);
    return read;
}
