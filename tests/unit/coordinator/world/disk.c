#include "tests/unit/coordinator/world/disk.h"

#include "common/memory.h"

static void put(struct disk *disk, int64_t key, struct bytes bytes)
{
    struct record *record;
    HASH_FIND(hh, disk->records, &key, sizeof(key), record);
    if (record)
        HASH_DELETE(hh, disk->records, record);
    free(record);
    if (!bytes.size)
        return;
    record = must_allocate(1, sizeof(*record) + bytes.size);
    record->key = key;
    record->size = bytes.size;
    memcpy(record->data, bytes.data, bytes.size);
    HASH_ADD(hh, disk->records, key, sizeof(key), record);
}

bool disk_write(struct disk *disk, const struct record_change *changes, size_t count,
                struct error *error)
{
    if (disk->full)
        return fail(error, ERROR_FAILED, "the disk is full");
    for (size_t i = 0; i < count; i++)
        put(disk, changes[i].key, changes[i].bytes);
    disk->transactions++;
    return true;
}

static int compare_keys(const struct record *a, const struct record *b)
{
    return COMPARE(a->key, b->key);
}

bool disk_load(struct disk *disk, struct coordinator *core, struct error *error)
{
    HASH_SORT(disk->records, compare_keys);
    for (const struct record *record = disk->records; record; record = record->hh.next)
        if (!coordinator_load(core, record->key, (struct bytes){record->data, record->size}, error))
            return false;
    return true;
}

struct disk disk_copy(const struct disk *disk)
{
    struct disk copy = {0};
    for (const struct record *record = disk->records; record; record = record->hh.next)
        put(&copy, record->key, (struct bytes){record->data, record->size});
    return copy;
}

void disk_restore(struct disk *disk, struct disk *backup)
{
    disk_wipe(disk);
    disk->records = backup->records;
    backup->records = NULL;
}

void disk_wipe(struct disk *disk)
{
    struct record *record = disk->records;
    HASH_CLEAR(hh, disk->records);
    for (struct record *next; record; record = next) {
        next = record->hh.next;
        free(record);
    }
}
