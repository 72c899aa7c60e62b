/* The coordinator's store, in memory. */
#pragma once

#include "coordinator/core/coordinator.h"

#include <uthash.h>

struct record {
    int64_t key;
    size_t size;
    UT_hash_handle hh;
    uint8_t data[];
};

/* A zeroed one is empty. */
struct disk {
    struct record *records;
    bool full; /* every transaction fails */
    uint64_t transactions;
};

bool disk_write(struct disk *disk, const struct record_change *changes, size_t count,
                struct error *error);
bool disk_load(struct disk *disk, struct coordinator *core, struct error *error);

/* A backup, for disk_restore or disk_wipe. */
struct disk disk_copy(const struct disk *disk);

/* The disk becomes the backup, which is used up. */
void disk_restore(struct disk *disk, struct disk *backup);
void disk_wipe(struct disk *disk);
