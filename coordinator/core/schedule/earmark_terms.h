/* How long an earmark lasts, for groups and for the jobs in a group alike. */
#pragma once

#include "coordinator/core/state/state.h"

/*
 * Starts an earmark for a waiter of whose earlier ones so many have expired. One that still runs,
 * and was only moved or looked at again, keeps its deadline.
 */
void earmark_keep(const struct coordinator *core, struct earmark *earmark, uint32_t expired);
