/* What each launch shows about the nodes that it runs on, for cluster/blame.c. */
#pragma once

#include "coordinator/core/state/state.h"

/* The job has been given this room, for its own group or for a lease. */
void evidence_room_taken(struct coordinator *core, const struct job *job, struct node *node,
                         const struct resource_list *resources, const struct index_list *picks);

void evidence_launch_started(struct coordinator *core, struct job *job);

/* Before anything follows from that. */
void evidence_launch_over(struct coordinator *core, struct job *job, bool succeeded);
