/* A value is known by its schema's name and its encoding. */
#include "coordinator/core/state/shared.h"
#include "common/memory.h"

#include <assert.h>
#include <uthash.h>

struct shared_value {
    UT_hash_handle hh;
    uint64_t takers;
    char copy[]; /* and after it, the key */
};

const void *shared_take(struct shared_values *all, const struct schema *schema, const void *value)
{
    struct bytes name = {(const uint8_t *)schema->name, strlen(schema->name)};
    if (!codec_encode(schema, value, &all->encoding, NULL) || !buffer_append(&all->encoding, name))
        out_of_memory();
    struct bytes key = buffer_bytes(&all->encoding);
    struct shared_value *shared;
    HASH_FIND(hh, all->by_encoding, key.data, key.size, shared);
    if (!shared) {
        size_t size = schema_clone_size(schema, value);
        shared = must_allocate(1, sizeof(*shared) + size + key.size);
        schema_clone_into(schema, value, shared->copy);
        memcpy(shared->copy + size, key.data, key.size);
        HASH_ADD_KEYPTR(hh, all->by_encoding, shared->copy + size, key.size, shared);
    }
    shared->takers++;
    return shared->copy;
}

void shared_release(struct shared_values *all, const void *copy)
{
    struct shared_value *shared = copy ? CONTAINER_OF(copy, struct shared_value, copy) : NULL;
    if (!shared || --shared->takers)
        return;
    assert(all->by_encoding);
    HASH_DELETE(hh, all->by_encoding, shared);
    free(shared);
}
