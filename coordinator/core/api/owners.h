/* Whether owners are still there, and ending the work of those that are not. */
#pragma once

#include "coordinator/core/state/state.h"

/* A client has one connection: a new one closes the last, so that no old call can come late. */
void owner_heard(struct coordinator *core, struct id id, struct peer *peer);
void owner_disconnected(struct coordinator *core, struct owner *owner, bool closed_by_peer);

/* Removes its groups and cancels its jobs. `why` follows "its owner". */
void owner_end(struct coordinator *core, struct owner *owner, const char *why);

/* Ends those that are gone. No verdict takes less than `least_us`. */
void owners_judge(struct coordinator *core, int64_t least_us);

/* After a time in which the coordinator could not tell: each has its full timeout again. */
void owners_forgive(struct coordinator *core);

/* After a pause. A long one forgives; after a short one the time to come back only starts again. */
void owners_resume(struct coordinator *core);
void owners_free(struct coordinator *core);
