/* What the ranks of an array's member are started with. */
#pragma once

#include "coordinator/core/state/state.h"

/* Adds a member's index to what its ranks are started with, and leaves any other job's alone. */
void array_complete_launch(struct coordinator *core, const struct job *job, struct launch *launch);
