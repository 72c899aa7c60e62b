/* What becomes of groups when a node closes, dies, or reaches the deadline of a drain. */
#pragma once

#include "coordinator/core/state/state.h"

/* Takes away the bundles that are still there when a drain's deadline has passed. */
void drains_enforce_deadlines(struct coordinator *core);

/* The node takes no new work: attempts that have committed nothing are tried elsewhere. */
void groups_avoid_node(struct coordinator *core, struct node *node);

/* Takes every allocation off a dead node. The bundles are placed again. */
void groups_lose_node(struct coordinator *core, struct node *node);

/* Touches the groups that have a bundle there. */
void groups_touch_on(struct coordinator *core, const struct node *node);
