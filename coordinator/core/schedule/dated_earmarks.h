/* The earmark of a group whose start is known from time limits. */
#pragma once

#include "coordinator/core/schedule/claims.h"

/* Makes, moves or gives up the earmark, among the groups before `passer` if there is one. True if
 * the queue must then be judged again. */
bool dated_earmark_review(struct coordinator *core, const struct line *passer);

/* Gives the first group its start back, if a claim has ended since. True if it did. */
bool dated_earmark_restore(struct coordinator *core);

/* Works the date out again if room may have been freed since. True if the earmark has changed. */
bool dated_earmark_refresh(struct coordinator *core);

/* Gives the group the earmark on these spots, in place of any other earmark. */
void dated_earmark_make(struct coordinator *core, struct group *group, const struct spot *spots,
                        int64_t start_ms);

/* Refuses a longer time limit for a job that has passed the earmark's group, and would delay it. */
bool dated_earmark_allows(struct coordinator *core, const struct job *job,
                          const struct update_job *update, struct error *error);

/* The wall clock was set, and ends have moved with it. */
void dates_move(struct coordinator *core, int64_t jump_ms);
