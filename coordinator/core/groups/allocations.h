/* Making and releasing allocations, and telling their agents. */
#pragma once

#include "coordinator/core/state/state.h"

/* Deducts the room, as PREPARING. NULL if it is not free. */
struct allocation *allocation_new(struct coordinator *core, struct node *node, struct group *group,
                                  const struct prepare_command *terms);

/* A bundle that an agent has and no group wants. It keeps its room until it is released. */
struct allocation *allocation_adopt_orphan(struct coordinator *core, struct node *node,
                                           const struct bundle_report *report);
void allocation_send_prepare(struct coordinator *core, struct allocation *allocation);
void allocation_send_commit(struct coordinator *core, struct allocation *allocation);

/* Parts it from its group, which no longer points to it, and sends the abort or release. */
void allocation_release(struct coordinator *core, struct allocation *allocation);

/* Of one that is RELEASING, the agent has given back all but the room of ranks that are stuck. */
void allocation_shrink(struct coordinator *core, struct allocation *allocation,
                       const struct bundle_report *left);
void allocation_gone(struct coordinator *core, struct allocation *allocation);
void allocations_free(struct coordinator *core);

/* Releases it, and has the jobs in it stopped for `cause`. */
void allocation_take_away(struct coordinator *core, struct allocation *allocation,
                          enum stop_cause cause, const char *reason);
