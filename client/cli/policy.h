/* The flags that say where and when a group is placed, for `group create` and `run`. */
#pragma once

#include "client/cli/command.h"

extern const struct flag policy_flags[];

/* Changes only what the flags state. Their selectors are added to those that it has. */
void policy_from_flags(struct invocation *invocation, struct gangway_policy *policy);
