/* What each group holds, for its team's sum, its user's standing and the record of usage. */
#pragma once

#include "coordinator/core/state/charges.h"
#include "coordinator/core/state/state.h"

/* After its bundles or its user's team may have changed. It must be out of the queue, or removed.
 */
void holding_update(struct coordinator *core, struct group *group);

/* What it has held since it was last charged. */
struct charge holding_charge(const struct coordinator *core, const struct group *group);

/* For a group that is loaded with placed bundles. Format 1 has no `times`. */
void holding_restore(struct group *group, const struct holding_record *times);
void holding_free(struct group *group);

/* When a user changes teams. */
void groups_touch_of_user(struct coordinator *core, const char *user);

/* Adds it to the record of usage with the next batch, unless it took no time. */
void charge_record(struct coordinator *core, struct charge charge);
