/* What agents measure of a launch's ranks. It never causes a write to the store. */
#pragma once

#include "coordinator/core/state/state.h"

/* Ignored unless that rank runs on that node. */
void usage_take_report(struct coordinator *core, const struct node *node,
                       const struct usage_report *report);

/* The figures that a lease's report carries. Call it before the report's end is taken. */
void usage_take_lease(struct coordinator *core, const struct node *node,
                      const struct lease_report *report);
