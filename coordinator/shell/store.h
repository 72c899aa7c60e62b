/*
 * The coordinator's records on disk: FOLDER/store.db, an SQLite database. What the bytes of a
 * record mean is the core's business. A store that is refused is left exactly as it was found.
 */
#pragma once

#include "common/error.h"
#include "coordinator/core/coordinator.h"

/* The bytes are valid during the call. */
typedef bool store_reader(void *context, int64_t key, struct bytes bytes, struct error *error);

/*
 * Opens the store, or makes an empty one, and gives `read` each record by rising key. Damage may
 * come to light after some records were given, so on failure the caller discards what it got.
 */
struct store *store_open(const char *folder, store_reader *read, void *context,
                         struct error *error);

/* Gives `read` each record again, as at the opening. */
bool store_read(struct store *store, store_reader *read, void *context, struct error *error);

/* All of the changes or none. True means that they are on disk; false leaves that open. */
bool store_apply(struct store *store, const struct record_change *changes, size_t count,
                 struct error *error);

/* What is found is valid until the next search. */
void store_search(struct store *store, const struct history_search *search,
                  struct history_found *found);

/* False if its files were deleted or moved. No change then counts as stored. */
bool store_is_in_place(const struct store *store, struct error *error);

/* False if it is down to the room that it keeps in reserve, in which changes still succeed. */
bool store_has_room(struct store *store, struct error *error);

/* Wipes dropped secrets from its files, and gives back room. What fails is left for next time.
 */
void store_tidy(struct store *store);

/* Folds the write-ahead log into store.db, which is then complete by itself. Accepts NULL. */
void store_close(struct store *store);

/* Moves the files of a store that is not open, if there are any, to FOLDER/set-aside-TIME. */
bool store_set_aside(const char *folder, struct error *error);
