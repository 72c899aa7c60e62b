/* A batch as the log holds it, and the record in which a store keeps its place in the log. */
#pragma once

#include "common/memory.h"
#include "coordinator/core/state/io.h"
#include "coordinator/heads/election.h"
#include "protocol/credentials/credentials.h"

enum {
    POSITION_KEY = -1, /* the core's keys are never negative */
};

DECLARE_LIST(record_change);

/* Each result is in `arena`. */
struct bytes batch_encode(struct record_change_list changes, struct arena *arena);
bool batch_decode(struct bytes bytes, struct arena *arena, struct record_change_list *changes,
                  struct error *error);

/* The same, compressed, and sealed for the one place in the log that follows `after`. */
struct bytes batch_seal(const struct digest *secret, struct log_position after,
                        struct record_change_list changes, struct arena *arena);
bool batch_open(const struct digest *secret, const struct log_batch *batch, struct arena *arena,
                struct record_change_list *changes, struct error *error);

/* For batches that share a transaction: leaves out each version of a record that a later replaces.
 */
void changes_drop_outdated(struct record_change_list *changes, struct arena *arena);

struct record_change position_to_record(struct log_position position, struct arena *arena);
bool position_from_record(struct bytes bytes, struct log_position *position, struct error *error);
