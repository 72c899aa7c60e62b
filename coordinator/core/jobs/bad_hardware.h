/* What a GPU's fault or a failed health check does to jobs: they run again, and use no restart. */
#pragma once

#include "coordinator/core/state/state.h"

/* Stops the jobs that use a GPU which is drained for a fault, and gives up their bundles there. */
void jobs_leave_faulty_gpus(struct coordinator *core, struct node *node);
void jobs_leave_all_faulty_gpus(struct coordinator *core);

/* The node's health check has failed after this job's attempt did. */
void job_excuse_for_check(struct coordinator *core, struct job *job, const struct node *node);
