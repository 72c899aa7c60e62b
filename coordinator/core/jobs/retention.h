/* The end of what has ended: forgetting it when its time is up, and deleting its output. */
#pragma once

#include "coordinator/core/state/state.h"

/* Forgets what is in memory and past its time or limit. Once a turn. */
void retention_enforce(struct coordinator *core);

/* A node has output of this job, which it is to delete if the job was forgotten. */
void retention_check_output(struct coordinator *core, const struct node *node, struct id job);

/* The search that it needs next, which must then be made; or SEARCH_NONE. */
struct history_search retention_search(struct coordinator *core);

/* The answer to that, with its rows recalled. */
void retention_take(struct coordinator *core, const struct history_search *search,
                    const struct history_found *found);

/* Before an ended array is forgotten on request: its members go too, those in the history soon. */
void retention_forget_members(struct coordinator *core, const struct job *job);

/* At a start: goes on with the arrays that were being forgotten. */
void retention_begin(struct coordinator *core);
