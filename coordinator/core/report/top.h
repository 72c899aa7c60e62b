/* What is reserved beside what is measured: for each running job, and for the whole cluster. */
#pragma once

#include "coordinator/core/state/state.h"

/* The running jobs, and then the groups that hold GPUs which no lease takes. */
struct top_page view_top(const struct coordinator *core, const struct listing *listing);

struct measured_totals {
    double cpus;
    double memory;
    double busy_gpus; /* each counts by its utilisation */
    double gpu_memory;
    double idle_gpus; /* reserved, and either without a lease or known to do nothing */
};
struct measured_totals view_measured_totals(const struct coordinator *core);

/* The same without the GPUs that have no lease, which take a walk over all bundles to find. */
struct measured_totals view_ranks_totals(const struct coordinator *core);
