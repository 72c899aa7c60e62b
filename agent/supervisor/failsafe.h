/*
 * Has the kernel end a rank when its supervisor cannot, because it was killed or stopped. Nothing
 * here needs any process of Gangway's to run.
 */
#pragma once

#include "agent/supervisor/board.h"

#include <sys/types.h>

/* Call it first if the rank runs under another account. */
void failsafe_set_account(uid_t uid);

/* Before the rank's first process is forked. */
bool failsafe_prepare(struct error *error);

/*
 * From now on, the supervisor's death kills the group of that process. Both sides of the fork call
 * it, so that the command never runs without.
 */
void failsafe_cover_first(pid_t first);

/*
 * For a fenced rank. Has this process killed just after the fence, even if it is stopped, and
 * covers the groups that the rank has made, such as torchrun's workers. Returns when to call it
 * again.
 */
int64_t failsafe_follow_fence(struct board *board, int64_t started_us, int64_t now_us);

void failsafe_drop_fence(struct board *board);
