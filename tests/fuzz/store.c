/* A coordinator on a damaged store. It must refuse that, or else work on with it. */
#include "coordinator/core/persist/format.h"
#include "tests/fuzz/script.h"

static const struct record *draw_record(void)
{
    bool filed = world.disk.history && draw_below(&script, 2);
    const struct record *record = filed ? world.disk.history : world.disk.records;
    for (uint32_t left = draw_below(&script, HASH_COUNT(record)); left > 0; left--)
        record = record->hh.next;
    return record;
}

static void mutate_record(int64_t key, struct buffer *bytes)
{
    const struct schema *schema = stored_schema((int)(key >> RECORD_SERIAL_BITS));
    struct arena arena = {0};
    void *value = arena_allocate(&arena, 1, schema->size);
    if (codec_decode(schema, buffer_bytes(bytes), &arena, value, NULL)) {
        script_mutate(schema, value, &arena);
        codec_encode(schema, value, bytes, NULL);
    }
    arena_clear(&arena);
}

static void damage_a_record(void)
{
    enum {
        DELETE,
        COPY,
        CORRUPT,
        CHOICES = 16
    };
    const struct record *record = draw_record();
    int64_t key = record->key;
    struct buffer bytes = buffer_holding((struct bytes){record->data, record->size});
    uint32_t choice = draw_below(&script, CHOICES);
    if (choice == DELETE)
        bytes.packed.size = 0;
    else if (choice == COPY)
        key++;
    else if (choice == CORRUPT)
        corrupt(&script, &bytes);
    else
        mutate_record(key, &bytes);
    struct history_terms terms = record->terms;
    terms.name = terms.user = "";
    disk_write(
        &world.disk,
        &(struct record_change){key, buffer_bytes(&bytes), .filed = terms.ending ? &terms : NULL},
        1, NULL);
    buffer_free(&bytes);
}

static void restart_on_a_damaged_store(void)
{
    if (!world.disk.records)
        return;
    struct error error;
    struct disk sound = disk_copy(&world.disk);
    head_kill();
    damage_a_record();
    if (!head_start(&error)) {
        disk_restore(&world.disk, &sound);
        head_start(&error);
    }
    disk_wipe(&sound);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    script_play((struct bytes){data, size}, restart_on_a_damaged_store, true);
    return 0;
}
