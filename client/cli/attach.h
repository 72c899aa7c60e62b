/* `gangway run` without --detach: the job behaves as a local command would. */
#pragma once

#include "client/cli/command.h"

/* Submits the job, stays with it until it ends, and gives the status to exit with. */
int run_attached(struct invocation *invocation, const struct gangway_job_spec *spec,
                 struct gangway_job_extras extras);
