/* What `run` and `job rerun` share. */
#pragma once

#include "client/cli/cluster.h"

extern const struct flag environment_flags[]; /* --env, --unset-env */
const char *const *overrides_from_flags(struct invocation *invocation);

/* Awaits a submission that has just been started, and prints the job's id, or with --json the job.
 */
int report_detached(struct invocation *invocation, gangway_call *submit);
