/* Reads the process's figures from /proc, and the thread's clock. */
#include "coordinator/http/process.h"

#include "common/clock.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static void count_descriptors(struct process_metrics *metrics)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        metrics->descriptor_limit = (int64_t)limit.rlim_cur;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder) {
        if (errno == EMFILE)
            metrics->open_descriptors = metrics->descriptor_limit;
        return;
    }
    metrics->open_descriptors = -1; /* the folder's own is among them */
    for (const struct dirent *entry; (entry = readdir(folder));)
        metrics->open_descriptors += entry->d_name[0] != '.';
    closedir(folder);
}

static void read_memory(struct process_metrics *metrics)
{
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file)
        return;
    char line[128];
    const char *resident = fgets(line, sizeof(line), file) ? strchr(line, ' ') : NULL;
    if (resident)
        metrics->resident_bytes = strtoll(resident, NULL, 10) * sysconf(_SC_PAGESIZE);
    fclose(file);
}

void process_measure(struct process_metrics *metrics)
{
    count_descriptors(metrics);
    read_memory(metrics);
}

int64_t process_thread_time_us(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SECOND_US + time.tv_nsec / 1000;
}
