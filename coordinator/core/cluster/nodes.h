/* Membership: nodes that join, come back, die and are forgotten. */
#pragma once

#include "coordinator/core/state/state.h"

void nodes_init(struct nodes *nodes);

/* The spec has been checked, and the name is free. */
struct node *node_add(struct coordinator *core, struct id id, const struct node_spec *spec);
struct node *node_restore(struct coordinator *core, int64_t serial,
                          const struct node_record *record);

/* It has joined again, maybe from another address. */
void node_returned(struct coordinator *core, struct node *node, const struct node_spec *spec);

/* Call after any change to its session, silence or drains. */
void node_refresh(struct coordinator *core, struct node *node);

/* It takes new work while it is ALIVE and not benched. */
void node_set_benched(struct coordinator *core, struct node *node, bool benched);

/*
 * Declares it dead, or adds to what is known of a dead one. `vacated` means that its processes are
 * known to be gone.
 */
void node_die(struct coordinator *core, struct node *node, bool vacated, const char *reason);

/* An operator's word that it is gone for good. */
void node_remove(struct coordinator *core, struct node *node);
void nodes_forget_surplus(struct coordinator *core);

/* Why it is not ALIVE, or is blamed; or "". */
const char *node_reason(const struct coordinator *core, const struct node *node);

/* The last step of a death, once the layers above have given up what they had there. */
void node_leave_fleet(struct coordinator *core, struct node *node);

/* An event of the node, in the state that it is in. */
void node_announce(struct coordinator *core, const struct node *node, const char *news);
