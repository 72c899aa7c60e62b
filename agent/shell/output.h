/*
 * The output that the node keeps, in output/<cluster>/<job>/<attempt>/ of its folder. agent/output
 * has how it is written, read and bounded.
 */
#pragma once

#include "agent/output/room.h"
#include "agent/shell/purger.h"
#include "protocol/queries.h"

struct attempt_name {
    struct id cluster;
    struct id job;
    uint32_t attempt;
};

struct output_store {
    const char *folder; /* the node's */
    struct trouble *troubles;
    struct purger purger;
    struct room room;
};

/* clang-format off */
SCHEMA_STRUCT(handed_trouble, (ID, job, ), (COUNT, attempt, UINT32_MAX), (TEXT, text, MAX_SENTENCE_BYTES));
SCHEMA_STRUCT(handed_output, (LIST, kept, kept_output), (LIST, troubles, handed_trouble));
/* clang-format on */

/*
 * For a zeroed store. Counts what earlier agents left, and brings it within the limit; or, after a
 * restart, goes on from `handed`.
 */
void output_open(struct output_store *store, const char *folder, struct maybe_int limit,
                 const struct handed_output *handed);
struct handed_output output_hand_over(const struct output_store *store, struct arena *arena);

const char *output_folder(const struct output_store *store, const struct attempt_name *name,
                          struct arena *arena);

/* Before a rank of that account starts. False if the folder of its job's id is another's. */
bool output_claim(const struct output_store *store, const struct attempt_name *name,
                  const char *account, struct arena *arena, struct error *error);
/* For a rank that has claimed the folder: marks it as that account's again, if it is there. */
void output_mark(const struct output_store *store, const struct attempt_name *name,
                 const char *account);

struct output output_read(const struct output_store *store, struct id cluster,
                          const struct read_output *read, struct arena *arena);

/* Every later read of the attempt gives the first such text. */
void output_note_trouble(struct output_store *store, const struct attempt_name *name,
                         const char *text);

struct by_id_list output_list_jobs(const struct output_store *store, struct id cluster,
                                   struct arena *arena);
void output_purge(struct output_store *store, struct id cluster, struct id job);

/* Once the node has joined a cluster, nobody can read or forget what it kept for another. */
void output_purge_other_clusters(struct output_store *store, struct id own);
