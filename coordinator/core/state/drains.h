/*
 * Nodes and devices that take no new work. Drains go by the node's name, so they outlast a rejoin.
 */
#pragma once

#include "coordinator/core/state/nodes.h"

struct drains {
    struct stored stored;
    struct drains_record *record; /* never empty */
    UT_hash_handle hh;
};
