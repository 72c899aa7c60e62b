/* Setting a team's terms, and holding jobs to its time limits. */
#pragma once

#include "coordinator/core/state/state.h"

/* True if the change would change nothing. */
bool team_is_as_set(struct coordinator *core, const struct set_team *set);
bool team_set(struct coordinator *core, const struct set_team *set, struct error *error);

/* Its members keep its name, and have the default terms. */
bool team_remove(struct coordinator *core, const char *name, struct error *error);

bool team_restore(struct coordinator *core, int64_t serial, const struct team_terms *terms,
                  struct error *error);

/* Gives a job of this user its team's default if it has no limit, or refuses one that is too long.
 */
bool team_bound_time_limit(struct coordinator *core, const struct user *user,
                           struct maybe_int *limit_ms, struct error *error);
