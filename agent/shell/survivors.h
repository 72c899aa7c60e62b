/*
 * Finds what an earlier agent of the same node folder has left running.
 *
 * When sentinel, agent and supervisor are all killed, a rank's daemons have no ancestor of ours,
 * and the folder may have been deleted too. So the processes themselves carry a mark: a number made
 * from the folder's path, as their soft limit on file locks, which Linux does not enforce. Where
 * that is capped, the limit on real-time CPU time serves, in which the number is over 100,000
 * years. Unlike a variable or a descriptor, a limit outlasts setproctitle, `env -i` and a daemon's
 * closing its files.
 */
#pragma once

#include "common/error.h"

/* The mark, for naming what else a node's processes may leave behind. */
unsigned long long survivors_mark_of(const char *folder);

/* Marks this process, and so all that it starts. */
bool survivors_mark(const char *folder, struct error *error);

/*
 * For a process that is marked and has started none. True if no other has its mark. Else it says
 * which, and kills those that no agent or supervisor is left to look after.
 */
bool survivors_clear(struct error *error);
