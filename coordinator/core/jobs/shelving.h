/*
 * The work of a revoked user starts no attempt, and what waits of it holds no room. Nothing is
 * cancelled: it goes on from its place in the queue if the user is added again.
 */
#pragma once

#include "coordinator/core/state/state.h"

/* At a start, and when a user has been revoked or added again. */
void jobs_follow_users(struct coordinator *core);
