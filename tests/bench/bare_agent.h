/* The real agent core with no machine under it. */
#pragma once

#include "tests/inert_machine.h"

enum {
    BARE_AGENT_GPUS = 8,
};

/* The node is named after its number, and has the options but for their spec. */
struct agent *bare_agent_new(uint32_t number, const struct agent_io *io,
                             struct agent_options options);
