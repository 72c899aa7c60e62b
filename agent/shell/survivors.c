#include "agent/shell/survivors.h"

#include "agent/supervisor/board.h"
#include "agent/supervisor/process_tree.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

static char mark_text[32];

/* The same path in a container is another folder, and its processes show on the host. */
unsigned long long survivors_mark_of(const char *folder)
{
    struct stat disk = {0};
    struct stat namespace = {0};
    stat(folder, &disk);
    stat("/proc/self/ns/pid", &namespace);
    char text[MAX_PATH_BYTES + 64];
    snprintf(text, sizeof(text), "%s %llu %llu", folder, (unsigned long long)disk.st_dev,
             (unsigned long long)namespace.st_ino);
    unsigned high, low;
    HASH_JEN(text, strlen(text), high);
    HASH_FNV(text, strlen(text), low);
    return (rlim_t)1 << 62 | (rlim_t)(high >> 2) << 32 | low;
}

static bool set_soft_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    limit.rlim_cur = value;
    return setrlimit(resource, &limit) == 0;
}

bool survivors_mark(const char *folder, struct error *error)
{
    rlim_t mark = survivors_mark_of(folder);
    snprintf(mark_text, sizeof(mark_text), " %llu ", (unsigned long long)mark);
    return set_soft_limit(RLIMIT_LOCKS, mark) || set_soft_limit(RLIMIT_RTTIME, mark) ||
           fail(error, ERROR_FAILED,
                "cannot mark the node's processes (%m): lift the hard limit on file locks, which "
                "`ulimit -Hx` shows");
}

/* The kernel cuts a process's name short. Any user can take the name, but not our uid. */
static bool is_named(const struct process *process, const char *program)
{
    if (strncmp(process->name, program, sizeof(process->name) - 1) != 0)
        return false;
    char status[1024];
    char own[32];
    process_read_file(process->pid, "status", status, sizeof(status));
    snprintf(own, sizeof(own), "\nUid:\t%u\t", getuid());
    return strstr(status, own);
}

static bool is_survivor(const struct process *process)
{
    /* All that is left of such a supervisor is a write to an --output file that hangs. */
    if (process->pid == getpid() || process->state == 'Z' ||
        (process->headless && is_named(process, SUPERVISOR_PROGRAM)))
        return false;
    /* prlimit would refuse to show one that has changed its group. */
    char limits[4096];
    process_read_file(process->pid, "limits", limits, sizeof(limits));
    return strstr(limits, mark_text) && kill(process->pid, 0) == 0;
}

static bool none_is_looked_after(const struct processes *processes, struct error *error)
{
    bool none = true;
    EACH (process, processes->all) {
        if (is_named(process, "gangway-agent") && is_survivor(process))
            return fail(error, ERROR_REFUSED,
                        "an earlier agent of this folder still runs, as process %d", process->pid);
        if (is_named(process, SUPERVISOR_PROGRAM) && is_survivor(process))
            none =
                fail(error, ERROR_REFUSED,
                     "an earlier agent's rank still has processes, under process %d", process->pid);
    }
    return none;
}

bool survivors_clear(struct error *error)
{
    struct processes processes = processes_list();
    bool clear = (!processes.incomplete || fail(error, ERROR_FAILED, "cannot read /proc")) &&
                 none_is_looked_after(&processes, error);
    if (clear) {
        EACH (process, processes.all) {
            if (!is_survivor(process))
                continue;
            kill(process->pid, SIGKILL);
            text_make_printable(process->name);
            clear = fail(error, ERROR_REFUSED,
                         "an earlier agent's rank still has processes, such as %d (%s)",
                         process->pid, process->name);
        }
    }
    VECTOR_FREE(processes.all);
    return clear;
}
