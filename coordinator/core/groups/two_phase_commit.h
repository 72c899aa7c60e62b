/* The steps of an attempt to reserve a group's bundles. */
#pragma once

#include "coordinator/core/state/state.h"

void attempt_start(struct coordinator *core, struct group *group,
                   const struct placement_request *request, const struct spot *spots);
void attempt_prepared(struct coordinator *core, struct allocation *allocation);
void attempt_committed(struct coordinator *core, struct allocation *allocation);

/* Before any commit: gives the attempt up because of what the node did, and backs off. */
void attempt_abort(struct coordinator *core, struct group *group, const struct node *node,
                   const char *what);

/* Releases every allocation of the attempt, in either phase. */
void attempt_cancel(struct coordinator *core, struct group *group);

/* Releases one allocation of an attempt that is committing, which goes on without it. */
void attempt_leave_out(struct coordinator *core, struct group *group, struct bundle *bundle);

/* The group wants nothing more, so its failed attempts are forgotten. */
void attempt_end_back_off(struct coordinator *core, struct group *group);
