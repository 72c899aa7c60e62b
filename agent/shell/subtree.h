/*
 * The agent's own part of the cgroup v2 tree, below the cgroup that it was started in:
 *
 *     gangway.daemons/      what was in that cgroup, which may hold no process once it has these
 *     gangway.ranks-MARK/   this node's ranks, each in a cgroup of its own
 */
#pragma once

#include "common/arena.h"
#include "common/error.h"

#include <stdint.h>

/*
 * Makes them, or finds them as an earlier agent left them, and returns the folder of the ranks.
 * NULL says why the agent has no subtree. `has_ranks`: it takes some over, in a restart.
 */
const char *subtree_claim(const char *node_folder, bool has_ranks, struct arena *arena,
                          struct error *why_not);

/* Has the kernel hold the ranks back a little past `offer`, which gives the agent time to act. */
void subtree_set_brake(const char *ranks, int64_t offer);

/* Removes a cgroup and those below it, as far as they have no process. */
void subtree_remove(const char *folder);
