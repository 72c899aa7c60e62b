/*
 * What /metrics shows: totals, in Prometheus's text format, that name no node, group, job or user.
 */
#pragma once

#include "coordinator/core/state/state.h"

/* For free(). Call it after a turn. */
char *metrics_text(const struct coordinator *core, const struct process_metrics *process);
