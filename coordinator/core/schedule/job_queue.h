/* Launching the jobs that wait in a group. */
#pragma once

#include "coordinator/core/state/state.h"

/* Until when something other than room keeps a waiting job from starting, and, if asked, what. */
int64_t job_held_until_us(const struct coordinator *core, const struct job *job,
                          struct sentence *why);
void jobs_wake(struct coordinator *core, struct group *group);
void jobs_wake_all(struct coordinator *core);

/* Starts a launch for each woken job that has room, in the order they came. */
void jobs_serve(struct coordinator *core);
