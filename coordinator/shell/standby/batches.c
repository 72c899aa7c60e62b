/* Heads of two releases share a log during an upgrade, so these change as stored records may. */
#define SCHEMA_TABLES
#include "coordinator/shell/standby/batches.h"

#include "coordinator/heads/keys.h"
#include "protocol/credentials/seal.h"

#include <uthash.h>
#include <zstd.h>

/* clang-format off */
SCHEMA_DESCRIBE(history_terms,
    (ID, id, ),
    (TEXT, name, MAX_SENTENCE_BYTES),
    (TEXT, user, MAX_SENTENCE_BYTES),
    (COUNT, ending, ENDINGS - 1),
    (INT, ended_age_ms, ));

SCHEMA_DESCRIBE(record_change,
    (INT, key, ),
    (BYTES, bytes, ),
    (BOOL, drops_secret, ),
    (BOOL, is_charge, ),
    (MAYBE, filed, history_terms));

SCHEMA_STRUCT(logged_batch, (LIST, changes, record_change));
/* clang-format on */

struct bytes batch_encode(struct record_change_list changes, struct arena *arena)
{
    return value_encode(&logged_batch_schema, &(struct logged_batch){changes}, arena);
}

bool batch_decode(struct bytes bytes, struct arena *arena, struct record_change_list *changes,
                  struct error *error)
{
    struct logged_batch batch;
    if (!codec_decode(&logged_batch_schema, bytes, arena, &batch, error))
        return false;
    *changes = batch.changes;
    return true;
}

/* Each record repeats its fields' names, and most of etcd's time goes by the byte. */
static struct bytes compress(struct bytes bytes, struct arena *arena)
{
    size_t room = ZSTD_compressBound(bytes.size);
    uint8_t *data = ARENA_NEW(arena, uint8_t, room);
    size_t size = ZSTD_compress(data, room, bytes.data, bytes.size, 1);
    if (ZSTD_isError(size))
        out_of_memory();
    return (struct bytes){data, size};
}

static bool expand(struct bytes *bytes, struct arena *arena, struct error *error)
{
    unsigned long long size = ZSTD_getFrameContentSize(bytes->data, bytes->size);
    uint8_t *data = size < ZSTD_CONTENTSIZE_ERROR ? ARENA_NEW(arena, uint8_t, size) : NULL;
    if (!data || ZSTD_decompress(data, size, bytes->data, bytes->size) != size)
        return fail(error, ERROR_INVALID, "a batch in the log cannot be expanded");
    *bytes = (struct bytes){data, size};
    return true;
}

struct bytes batch_seal(const struct digest *secret, struct log_position after,
                        struct record_change_list changes, struct arena *arena)
{
    return seal(secret, value_encode(&log_position_schema, &after, arena),
                compress(batch_encode(changes, arena), arena), arena);
}

bool batch_open(const struct digest *secret, const struct log_batch *batch, struct arena *arena,
                struct record_change_list *changes, struct error *error)
{
    struct bytes place = value_encode(&log_position_schema, &batch->after, arena);
    struct bytes plain;
    if (!unseal(secret, place, batch->bytes, arena, &plain))
        return fail(error, ERROR_TOKEN,
                    "the log in etcd was changed, or written with another cluster's token");
    return expand(&plain, arena, error) && batch_decode(plain, arena, changes, error);
}

struct latest {
    struct record_change *change;
    UT_hash_handle hh;
};

void changes_drop_outdated(struct record_change_list *changes, struct arena *arena)
{
    struct latest *table = NULL;
    struct latest *entries = ARENA_NEW(arena, struct latest, changes->count);
    struct record_change *end = changes->items + changes->count;
    struct record_change *kept = end;
    for (uint32_t i = changes->count; i-- > 0;) {
        struct record_change change = changes->items[i];
        struct latest *later = NULL;
        if (!change.is_charge)
            HASH_FIND(hh, table, &change.key, sizeof(change.key), later);
        if (later && change.bytes.size && !change.filed) {
            later->change->drops_secret |= change.drops_secret;
            continue;
        }
        *--kept = change;
        if (!later && !change.is_charge) {
            entries[i].change = kept;
            HASH_ADD_KEYPTR(hh, table, &kept->key, sizeof(kept->key), &entries[i]);
        }
    }
    HASH_CLEAR(hh, table);
    *changes = (struct record_change_list){kept, (uint32_t)(end - kept)};
}

struct record_change position_to_record(struct log_position position, struct arena *arena)
{
    return (struct record_change){POSITION_KEY,
                                  .bytes = value_encode(&log_position_schema, &position, arena)};
}

bool position_from_record(struct bytes bytes, struct log_position *position, struct error *error)
{
    struct arena arena = {0};
    bool read = codec_decode(&log_position_schema, bytes, &arena, position, error);
    arena_clear(&arena);
    return read;
}
