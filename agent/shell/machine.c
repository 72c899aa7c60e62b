#include "agent/shell/machine.h"

#include "agent/hardware/cgroup.h"
#include "agent/supervisor/kernel_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#define MIN_KEPT_BACK (INT64_C(64) << 20)
#define MAX_KEPT_BACK (INT64_C(4) << 30)

static void limit_by_kernel(int64_t *threads, const char *setting)
{
    int64_t most = kernel_file_number("/proc/sys/kernel", setting);
    if (most > 0)
        *threads = MIN(*threads, most);
}

struct machine_limits machine_limits(void)
{
    struct cgroup_limits cgroup = cgroup_limits("");
    struct rlimit user;
    getrlimit(RLIMIT_NPROC, &user);
    struct machine_limits limits = {cgroup.memory,
                                    (int64_t)MIN((rlim_t)cgroup.threads, user.rlim_cur)};
    limit_by_kernel(&limits.threads, "pid_max");
    limit_by_kernel(&limits.threads, "threads-max");
    return limits;
}

/* For the daemons, and so that the agent acts before the kernel does. */
static int64_t kept_back(int64_t total)
{
    return MIN(MAX(total / 32, MIN_KEPT_BACK), MAX_KEPT_BACK);
}

struct machine_load machine_load(const struct machine_limits *limits)
{
    char text[4096];
    kernel_file_read("/proc", "meminfo", text, sizeof(text));
    int64_t total = kernel_text_figure(text, "MemTotal:");
    int64_t available = kernel_text_figure(text, "MemAvailable:");
    int64_t free_swap = kernel_text_figure(text, "SwapFree:");
    int64_t swapped = kernel_text_figure(text, "SwapTotal:") - free_swap;
    struct machine_load load = {
        .memory = {.ceiling = limits->memory - kept_back(limits->memory),
                   .is_short = total && available + free_swap < kept_back(total),
                   .taken = total - available + swapped},
        .process_memory =
            kernel_text_figure(text, "AnonPages:") + kernel_text_figure(text, "Shmem:") + swapped,
    };
    /* "0.10 0.20 0.30 RUNNING/ALL LAST-ID" */
    kernel_file_read("/proc", "loadavg", text, sizeof(text));
    const char *all = strchr(text, '/');
    load.threads = all ? strtoll(all + 1, NULL, 10) : 0;
    return load;
}
