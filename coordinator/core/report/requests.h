/* What was asked for, as views show it. An environment is never among it. */
#pragma once

#include "coordinator/core/state/state.h"

/* NULL if there are none. */
const char *view_selectors(const struct coordinator *core, const struct selector_list *selectors);

void view_request(const struct coordinator *core, const struct job *job, struct job_view *view);
