/* Making and releasing allocations, and telling their agents. */
#pragma once

#include "coordinator/core/state/state.h"

/* Deducts the room, as PREPARING. NULL if it is not free. */
struct hold *hold_new(struct coordinator *core, struct node *node, struct group *group,
                      const struct prepare_command *terms);

/* A bundle that an agent has and no group wants. It keeps its room until it is released. */
struct hold *hold_adopt_orphan(struct coordinator *core, struct node *node,
                               const struct bundle_report *report);
void hold_send_prepare(struct coordinator *core, struct hold *hold);
void hold_send_commit(struct coordinator *core, struct hold *hold);

/* Parts it from its group, which no longer points to it, and sends the abort or release. */
void hold_release(struct coordinator *core, struct hold *hold);

/* Of one that is RELEASING, the agent has given back all but the room of ranks that are stuck. */
void hold_shrink(struct coordinator *core, struct hold *hold, const struct bundle_report *left);
void hold_gone(struct coordinator *core, struct hold *hold);
void holds_free(struct coordinator *core);

/* Releases it, and has the jobs in it stopped for `cause`. */
void hold_take_away(struct coordinator *core, struct hold *hold, enum stop_cause cause,
                    const char *reason);
