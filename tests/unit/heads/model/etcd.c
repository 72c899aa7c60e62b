#include "tests/unit/heads/model/etcd.h"

#include "common/text.h"
#include "coordinator/heads/keys.h"

#include <assert.h>
#include <string.h>

static struct bytes copy_bytes(struct bytes bytes, struct arena *arena)
{
    if (bytes.size)
        bytes.data = (uint8_t *)arena_copy(arena, bytes.data, bytes.size);
    return bytes;
}

static const char *copy_text(const char *text, struct arena *arena)
{
    return text ? arena_copy(arena, text, strlen(text)) : NULL;
}

static bool covers(const struct etcd_operation *operation, const char *key)
{
    int order = strcmp(key, operation->key);
    return operation->range_end ? order >= 0 && strcmp(key, operation->range_end) < 0 : order == 0;
}

static void delete_keys(struct memory_etcd *etcd, const struct etcd_operation *operation)
{
    uint32_t kept = 0;
    EACH (pair, etcd->pairs) {
        if (covers(operation, pair->key))
            free((char *)pair->key);
        else
            etcd->pairs.items[kept++] = *pair;
    }
    etcd->pairs.count = kept;
}

void etcd_put(struct memory_etcd *etcd, const char *key, struct bytes value)
{
    assert(value.size);
    delete_keys(etcd, &(struct etcd_operation){.key = key});
    char *block = must_allocate(1, strlen(key) + 1 + value.size);
    value.data = memcpy(stpcpy(block, key) + 1, value.data, value.size);
    VECTOR_PUSH(etcd->pairs, (struct etcd_pair){0});
    uint32_t at = etcd->pairs.count - 1;
    for (; at > 0 && strcmp(etcd->pairs.items[at - 1].key, key) > 0; at--)
        etcd->pairs.items[at] = etcd->pairs.items[at - 1];
    etcd->pairs.items[at] = (struct etcd_pair){block, value};
}

static void refuse_double_writes(const struct etcd_operation_list *operations)
{
    EACH (put, *operations)
        EACH (other, *operations)
            assert(put->verb != ETCD_PUT || other == put || other->verb == ETCD_GET ||
                   !covers(other, put->key));
}

struct etcd_answer etcd_execute(struct memory_etcd *etcd, const struct etcd_request *request,
                                struct arena *arena)
{
    if (request->compact_to)
        etcd->compacted_revision = request->compact_to;
    refuse_double_writes(&request->success);
    refuse_double_writes(&request->failure);
    struct etcd_answer all = {.pairs = {etcd->pairs.items, etcd->pairs.count}};
    bool succeeded =
        !request->compared || bytes_equal(answer_value(&all, request->compared), request->expected);
    const struct etcd_operation_list *operations =
        succeeded ? &request->success : &request->failure;
    struct etcd_pair_list found = {
        ARENA_NEW(arena, struct etcd_pair, etcd->pairs.count + operations->count), 0};
    bool writes = false;
    EACH (operation, *operations) {
        writes |= operation->verb != ETCD_GET;
        if (operation->verb == ETCD_PUT)
            etcd_put(etcd, operation->key, operation->value);
        else if (operation->verb == ETCD_DELETE)
            delete_keys(etcd, operation);
        else
            EACH (pair, etcd->pairs)
                if (covers(operation, pair->key))
                    found.items[found.count++] = (struct etcd_pair){copy_text(pair->key, arena),
                                                                    copy_bytes(pair->value, arena)};
    }
    etcd->revision += writes;
    return (struct etcd_answer){succeeded, etcd->revision, found};
}

static struct etcd_operation_list copy_operations(struct etcd_operation_list operations,
                                                  struct arena *arena)
{
    struct etcd_operation_list copy = {ARENA_NEW(arena, struct etcd_operation, operations.count),
                                       0};
    EACH (operation, operations)
        copy.items[copy.count++] = (struct etcd_operation){
            operation->verb, copy_text(operation->key, arena),
            copy_text(operation->range_end, arena), copy_bytes(operation->value, arena)};
    return copy;
}

struct etcd_request etcd_copy_request(const struct etcd_request *request, struct arena *arena)
{
    return (struct etcd_request){request->compact_to, copy_text(request->compared, arena),
                                 copy_bytes(request->expected, arena),
                                 copy_operations(request->success, arena),
                                 copy_operations(request->failure, arena)};
}

size_t etcd_size(const struct memory_etcd *etcd, const char *prefix)
{
    size_t size = 0;
    EACH (pair, etcd->pairs)
        size += text_starts_with(pair->key, prefix) ? pair->value.size : 0;
    return size;
}

void etcd_wipe(struct memory_etcd *etcd)
{
    EACH (pair, etcd->pairs)
        free((char *)pair->key);
    VECTOR_FREE(etcd->pairs);
    *etcd = (struct memory_etcd){0};
}

void etcd_copy(struct memory_etcd *to, const struct memory_etcd *from)
{
    etcd_wipe(to);
    EACH (pair, from->pairs)
        etcd_put(to, pair->key, pair->value);
    to->revision = from->revision;
}
