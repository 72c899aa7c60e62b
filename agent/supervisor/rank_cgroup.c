#include "agent/supervisor/rank_cgroup.h"

#include "agent/supervisor/kernel_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool set(const char *folder, const char *name, int64_t value)
{
    return kernel_file_write(folder, name, "%" PRId64, value);
}

static bool make(const struct confinement *terms, int64_t memory_limit)
{
    const char *folder = terms->cgroup;
    /* Forks fail only past the limit, so that the meter sees a rank that is over it. */
    if (mkdir(folder, 0755) != 0 || !set(folder, "cpu.weight", terms->cpu_weight) ||
        !set(folder, "pids.max", terms->most_threads + terms->most_threads / 8) ||
        !set(folder, "memory.low", terms->reserved_memory) || !set(folder, "memory.oom.group", 1))
        return false;
    if (!memory_limit)
        return true;
    /* The file is missing where swap is not accounted. */
    set(folder, "memory.swap.max", 0);
    return set(folder, "memory.max", memory_limit);
}

/* To move a process into a cgroup afterwards would wait milliseconds for the kernel's RCU. */
pid_t rank_cgroup_fork(const struct rank_orders *orders)
{
    int cgroup = make(&orders->confinement, orders->launch.memory_limit)
                     ? open(orders->confinement.cgroup, O_PATH | O_CLOEXEC)
                     : -1;
    if (cgroup < 0)
        return -1;
    struct clone_args arguments = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (uint64_t)cgroup};
    pid_t pid = (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
    close(cgroup);
    return pid;
}

struct cgroup_reading rank_cgroup_read(const char *folder)
{
    char text[8192];
    struct cgroup_reading reading = {.threads = kernel_file_number(folder, "pids.current")};
    kernel_file_read(folder, "cpu.stat", text, sizeof(text));
    reading.cpu_us = kernel_text_figure(text, "usage_usec ");

    /* The lesser of two, since the cache may grow or shrink meanwhile. */
    int64_t before = kernel_file_number(folder, "memory.current");
    kernel_file_read(folder, "memory.stat", text, sizeof(text));
    int64_t after = kernel_file_number(folder, "memory.current");
    int64_t cache = kernel_text_figure(text, "active_file ") +
                    kernel_text_figure(text, "inactive_file ") +
                    kernel_text_figure(text, "slab_reclaimable ");
    reading.memory =
        MAX(MIN(before, after) - cache, 0) + kernel_file_number(folder, "memory.swap.current");
    reading.mapped = kernel_text_figure(text, "file_mapped ");
    return reading;
}

enum kill_cause rank_cgroup_killed_for(const char *folder)
{
    char events[512];
    kernel_file_read(folder, "memory.events", events, sizeof(events));
    if (!kernel_text_figure(events, "oom_kill "))
        return KILLED_FOR_NOTHING;
    return kernel_text_figure(events, "oom ") ? KILLED_AT_LIMIT : KILLED_FOR_MACHINE;
}
