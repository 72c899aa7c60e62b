/*
 * The store's two files while SQLite has them open: whether they are still there, and room past
 * their ends that is set aside for them, so that work can be cancelled on a disk that others
 * filled.
 */
#pragma once

#include "coordinator/shell/store_files.h"

#include <stdint.h>

struct held_file {
    struct path path;
    int descriptor;
    int64_t allocated_bytes;
};

struct store_room {
    struct held_file database;
    struct held_file log;
    int64_t reserve_bytes; /* for each */
    int failure;           /* the system's number for why the reserve is not whole, or zero */
};

struct store_room *store_room_open(const char *folder, struct error *error);

/* Only after SQLite has closed the files, since closing any descriptor drops its locks. */
void store_room_close(struct store_room *room);

/* Fills up the reserve, for a database that has this size once its log is folded in. */
void store_room_reserve(struct store_room *room, int64_t database_bytes);

/* Call at once when a file may have been truncated, which frees its reserve. */
void store_room_take_back(struct store_room *room);

/* After SQLite has closed the files: keeps the reserve for the next start. */
void store_room_keep(struct store_room *room);

/* False if little but the reserve is left. */
bool store_room_suffices(const struct store_room *room, struct error *error);

/* False if a file was deleted, moved or replaced: what is written to it would not be found. */
bool store_room_is_in_place(const struct store_room *room, struct error *error);
