/* Calls whose result comes later: waits for groups and jobs, and questions relayed to agents. */
#pragma once

#include "coordinator/core/state/state.h"

void wait_for_group(struct coordinator *core, struct caller caller, struct entry *group,
                    const struct wait_group *terms);
void wait_for_job(struct coordinator *core, struct caller caller, struct entry *job,
                  const struct wait_job *terms);

/* Gives the results that a change to this group or job has made ready. */
void waits_check(struct coordinator *core, struct entry *entry);

bool wait_for_answer(struct coordinator *core, struct caller caller, const struct ask_agent *ask,
                     struct error *error);
void waits_take_answer(struct coordinator *core, struct entry *node,
                       const struct query_answer *answer);

/* The node's session is over, so its answers will not come. */
void waits_give_up_answers(struct coordinator *core, struct entry *node);

/* Ends, without a result, the wait that has this number, if it is still there. */
void wait_withdraw(struct coordinator *core, struct caller caller);

void waits_drop(struct coordinator *core, struct peer *peer);
