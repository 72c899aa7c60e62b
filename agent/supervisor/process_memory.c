#include "agent/supervisor/process_memory.h"

#include "agent/supervisor/kernel_file.h"

#include <linux/kcmp.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FILE_BYTES = 16384,
};

/* Between vfork and exec, a child shows all of its parent's memory as its own. */
static bool has_own_memory(const struct process *process)
{
    return process->state != 'Z' &&
           syscall(SYS_kcmp, process->pid, process->parent, KCMP_VM, 0, 0) != 0;
}

static void glance_at(const struct process *process, struct memory_glance *glance)
{
    char status[FILE_BYTES];
    process_read_file(process->pid, "status", status, sizeof(status));
    int64_t anonymous =
        kernel_text_figure(status, "RssAnon:") + kernel_text_figure(status, "VmSwap:");
    int64_t shared = kernel_text_figure(status, "RssShmem:");
    glance->members = glance->members * 31 + (uint64_t)process->pid;
    glance->processes++;
    glance->anonymous += anonymous;
    glance->shared += shared;
    glance->most_anonymous = MAX(glance->most_anonymous, anonymous);
    glance->most_mapped = MAX(glance->most_mapped, shared + kernel_text_figure(status, "RssFile:"));
    glance->most_ever = MAX(glance->most_ever, kernel_text_figure(status, "VmHWM:"));
}

struct memory_glance process_memory_glance(const struct processes *processes)
{
    struct memory_glance glance = {0};
    EACH (process, processes->all)
        if (has_own_memory(process))
            glance_at(process, &glance);
    return glance;
}

static int64_t share_of(const struct process *process)
{
    char rollup[FILE_BYTES];
    bool readable = process_read_file(process->pid, "smaps_rollup", rollup, sizeof(rollup)) > 0;
    int64_t swapped = kernel_text_figure(rollup, "SwapPss:");
    if (strstr(rollup, "\nPss_Anon:"))
        return kernel_text_figure(rollup, "Pss_Anon:") + kernel_text_figure(rollup, "Pss_Shmem:") +
               swapped;
    /* A set-user-id program hides the file, and before Linux 5.3 it does not tell files apart. */
    struct memory_glance alone = {0};
    glance_at(process, &alone);
    int64_t whole = alone.anonymous + alone.shared;
    return readable ? MIN(whole, kernel_text_figure(rollup, "Pss:") + swapped) : whole;
}

int64_t process_memory_count(const struct processes *processes)
{
    int64_t sum = 0;
    EACH (process, processes->all)
        if (has_own_memory(process))
            sum += share_of(process);
    return sum;
}
