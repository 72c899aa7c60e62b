/* Reasons and explanations, in the scratch arena. */
#pragma once

#include "coordinator/core/state/state.h"

enum scheduling_state view_scheduling_state(const struct coordinator *core,
                                            const struct group *group);

/* "" if there is nothing to say. */
const char *view_group_reason(const struct coordinator *core, const struct group *group);
const char *view_job_reason(const struct coordinator *core, const struct job *job);
struct explanation view_explanation(const struct coordinator *core, const struct group *group);
struct job_explanation view_job_explanation(const struct coordinator *core, const struct job *job);
