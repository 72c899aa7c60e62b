/* A failure that a node's health check bears out uses no restart. */
#pragma once

#include "coordinator/core/state/state.h"

/* The node's check has failed after this job's attempt did. Gives the excuse, or NULL for none. */
const char *job_take_excuse(struct coordinator *core, struct job *job, const struct node *node);
