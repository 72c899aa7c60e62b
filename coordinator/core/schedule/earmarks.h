/* Earmarks among groups. */
#pragma once

#include "coordinator/core/schedule/claims.h"

enum finding earmark_examine(struct coordinator *core, struct group *group);

/* Gives the group the one earmark that there is. */
struct claim *earmark_new(struct coordinator *core, struct group *group, const struct spot *spots);

/* The other is later in the queue, was placed while the waiter waited, and is not long-lived. */
bool has_passed(const struct group *other, const struct group *waiter);

/* Whether it would have room, and be within its team's limit, were it not for such groups. */
bool fits_without_passers(struct coordinator *core, const struct group *group);

/* When an earmark runs out: for each group that is still in the way, and then once. */
void earmark_outlasted_by(struct coordinator *core, const struct group *waiter,
                          struct group *other);
void earmark_expire(struct coordinator *core, struct group *waiter);
