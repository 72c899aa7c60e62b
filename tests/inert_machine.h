/* An agent's machine that stores, runs and keeps nothing. A test replaces the parts that it models.
 */
#pragma once

#include "agent/core/agent.h"

struct agent_io inert_machine(void *context, void (*send)(void *context, struct bytes bytes));
