/*
 * Deadlines and time limits are stored as wall times, since no other clock outlasts a reboot. They
 * were given as durations, so when the wall clock is set they move with it.
 */
#pragma once

#include "coordinator/core/state/state.h"

/* Call before the core's time moves on to `now`. Returns the jump in milliseconds, or zero. */
int64_t wall_clock_check_for_jump(struct coordinator *core, struct instant now);
