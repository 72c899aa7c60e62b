/* The coordinator's store, in memory. */
#pragma once

#include "coordinator/core/coordinator.h"

#include <uthash.h>

struct record {
    int64_t key;
    size_t size;
    struct history_terms terms; /* in the history */
    UT_hash_handle hh;
    uint8_t data[];
};

/* A zeroed one is empty. */
struct disk {
    struct record *records;
    struct record *history;
    struct record *charges;
    bool loses_history; /* so that it takes no memory */
    bool full;          /* every transaction fails */
    uint64_t transactions;
    uint64_t searches;
};

bool disk_write(struct disk *disk, const struct record_change *changes, size_t count,
                struct error *error);

/* As coordinator/shell/history.c does, but with pages of at most `page_rows`. */
struct history_found disk_search(struct disk *disk, const struct history_search *search,
                                 uint32_t page_rows, struct arena *arena);

bool disk_load(struct disk *disk, struct coordinator *core, struct error *error);

/* A backup, for disk_restore or disk_wipe. */
struct disk disk_copy(const struct disk *disk);

/* The disk becomes the backup, which is used up. */
void disk_restore(struct disk *disk, struct disk *backup);
void disk_wipe(struct disk *disk);
