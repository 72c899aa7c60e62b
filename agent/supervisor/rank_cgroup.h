/* One rank's own cgroup, of version 2. Its supervisor makes it, and stays outside. */
#pragma once

#include "agent/supervisor/board.h"

#include <sys/types.h>

/* Makes it, with the rank's weight and limits, and forks a child that is in it. Or -1, and errno.
 */
pid_t rank_cgroup_fork(const struct rank_orders *orders);

struct cgroup_reading {
    int64_t cpu_us;
    int64_t memory; /* all that the kernel cannot simply drop */
    int64_t mapped; /* of files and shared memory */
    int64_t threads;
};
struct cgroup_reading rank_cgroup_read(const char *folder);

/* KILLED_AT_LIMIT or KILLED_FOR_MACHINE if the kernel has killed it for memory. */
enum kill_cause rank_cgroup_killed_for(const char *folder);
