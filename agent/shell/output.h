/*
 * The ranks' output, as their supervisors write it to
 * output/<cluster>/<job>/<attempt>/<rank>.stdout and .stderr in the node folder. A stream that is
 * empty has no file. Reading keeps no state, so it goes on across restarts of anything.
 */
#pragma once

#include "agent/shell/purger.h"
#include "protocol/queries.h"

struct attempt_name {
    struct id cluster;
    struct id job;
    uint32_t attempt;
};

/* Set `folder`, and zero the rest. */
struct output_store {
    const char *folder; /* the node's */
    struct trouble *troubles;
    struct purger purger;
};

const char *output_folder(const struct output_store *store, const struct attempt_name *name,
                          struct arena *arena);

/* Up to MAX_OUTPUT_ANSWER_BYTES, shared fairly among the streams that have something new. */
struct output output_read(const struct output_store *store, struct id cluster,
                          const struct read_output *read, struct arena *arena);

/* Every later read of the attempt gives the first such text. */
void output_note_trouble(struct output_store *store, const struct attempt_name *name,
                         const char *text);

struct by_id_list output_list_jobs(const struct output_store *store, struct id cluster,
                                   struct arena *arena);
void output_purge(struct output_store *store, struct id cluster, struct id job);
