/* `gangway job update`, `rerun` and `explain`, and cancelling in bulk. */
#pragma once

#include "client/cli/command.h"

extern const struct command job_update_command, job_rerun_command, job_explain_command;

/* `job cancel --mine` or `--user` */
int cancel_in_bulk(struct invocation *invocation);
