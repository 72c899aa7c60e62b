/* An agent's reports. Those that open a session are its inventory, with which the books are
 * squared. */
#pragma once

#include "coordinator/core/nodes.h"

void reconcile_begin(struct node *node);
void reconcile_report(struct coordinator *core, struct node *node, const struct report *report);
