/* How full the whole machine is, with all of its programs. A look costs the same however many run.
 */
#pragma once

#include "agent/core/memory_rule.h"

/* What does not change. */
struct machine_limits {
    int64_t memory;  /* of the agent's cgroups, or INT64_MAX */
    int64_t threads; /* the least of the kernel's, the cgroups' and the user's */
};
struct machine_limits machine_limits(void);

struct machine_load {
    struct machine_memory memory;
    int64_t process_memory; /* of the kinds that ranks are measured by */
    int64_t threads;
};
struct machine_load machine_load(const struct machine_limits *limits);
