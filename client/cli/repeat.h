/* `--watch`: a view that is shown again every second, through any outage of the coordinator. */
#pragma once

#include "client/cli/cluster.h"

/* `print` gets each call once it has succeeded. With --json it prints one line, without its end. */
_Noreturn void repeat_view(struct invocation *invocation,
                           gangway_call *(*ask)(struct invocation *invocation),
                           void (*print)(struct invocation *invocation, gangway_call *call));
