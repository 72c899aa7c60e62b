/* The steps of a turn that the other entry points need too. */
#pragma once

#include "coordinator/core/state/state.h"

/* Moves the core's time on, after checking for a pause and for a clock that was set. */
void turn_advance(struct coordinator *core, struct instant now);

/* Gives each recorded happening, and each that follows from it, to the layers that act on it. */
void turn_hand_on(struct coordinator *core);

/* That, and then works out the state and the place in the queue of every touched group. */
void turn_settle(struct coordinator *core);

/* That, and then places and leases what fits. False if there is more to do at once. */
bool turn_schedule(struct coordinator *core);

/* Starts the regular check of nodes, owners and deadlines. */
void turn_plan_sweep(struct coordinator *core);
