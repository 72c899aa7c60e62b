/* The real agent core with no machine under it: it holds bundles, and can start no rank. */
#pragma once

#include "agent/core/agent.h"

enum {
    BARE_AGENT_GPUS = 8,
};

/* The node is named after its number. */
struct agent *bare_agent_new(uint32_t number, void (*send)(void *context, struct bytes bytes),
                             void *context);
