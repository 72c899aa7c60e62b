/* Why a node killed a rank that had taken too much. */
#pragma once

#include "coordinator/core/state/state.h"

/* For the rank that an attempt's failure is blamed on: counts it and says why, or returns NULL. */
const char *kill_reason(struct coordinator *core, const struct job *job, const struct node *node,
                        const struct lease_report *report);
