/* `gangway run` without --detach: the job behaves as a local command would. */
#pragma once

#include "client/cli/cluster.h"

/* Submits the job, stays with it until it ends, and gives the status to exit with. */
int run_attached(struct invocation *invocation, const struct gangway_job_spec *spec,
                 struct gangway_job_extras extras);

struct attached_job {
    bool pty;
    bool input;
    bool alone; /* it is known to have one rank */
    int64_t grace_ms;
    bool is_array;
};

/* The same in two steps, between which the caller starts a submission of its own. */
void prepare_to_attach(void);
int attach_to(struct invocation *invocation, gangway_call *submit, struct attached_job spec);
