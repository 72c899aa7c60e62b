/* The credential of a user's job, which the agent makes with the cluster's token. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "common/id.h"

/* The same on every node. The coordinator gives it the user's rights until the job has ended. */
const char *job_token(const char *cluster_token, struct id job, struct arena *arena,
                      struct error *error);
