/* What `gangway status` shows, in the scratch arena. */
#pragma once

#include "coordinator/core/state/state.h"

struct status_view view_status(const struct coordinator *core);

/* What is unreserved in one of a live node's accounts, and yet can be given to nobody. */
int64_t out_of_service(const struct node *node, const struct account *account);
