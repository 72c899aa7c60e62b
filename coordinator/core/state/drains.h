/* Nodes and devices that take no new work. A drain is kept by the node's name, so it outlasts a
 * rejoin. */
#pragma once

#include "coordinator/core/state/nodes.h"

struct drains {
    struct stored stored;
    struct drains_record *record; /* never empty */
    UT_hash_handle hh;
};
