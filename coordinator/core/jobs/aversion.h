/* The nodes and devices that are placed last: work goes there only if it has no other room. */
#pragma once

#include "coordinator/core/state/state.h"

enum aversion_level {
    AVERSION_NONE,
    AVERSION_SLIGHT, /* this work had trouble there, which may have been its own doing */
    AVERSION_STRONG, /* any work is likely to have trouble there */
};

struct aversion {
    enum aversion_level level; /* to the whole node */
    device_mask devices;       /* and, if it is used after all, to these */
};

/* Every cause for placing something last is weighed here. `job` may be NULL. */
struct aversion aversion_to(const struct node *node, const struct job *job);
