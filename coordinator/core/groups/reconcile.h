/* An agent's reports of its bundles. Those that open a session are its inventory. */
#pragma once

#include "coordinator/core/state/state.h"

void reconcile_begin(struct node *node);
void reconcile_bundle(struct coordinator *core, struct node *node,
                      const struct bundle_report *report);

/* The inventory is complete: releases what no group wants, and sends what the agent lacks. */
void reconcile_finish(struct coordinator *core, struct node *node);
