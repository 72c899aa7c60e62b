/* What a GPU's fault does to jobs: they run again, and use no restart. */
#pragma once

#include "coordinator/core/state/state.h"

/* Stops the jobs that use a GPU which is drained for a fault, and gives up their bundles there. */
void jobs_leave_faulty_gpus(struct coordinator *core, struct node *node);
void jobs_leave_all_faulty_gpus(struct coordinator *core);
