/* This reads all of /proc, because not every kernel has the files that list a task's children. */
#include "agent/supervisor/process_tree.h"

#include "common/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct process {
    pid_t pid;
    pid_t parent;
    pid_t group;
    bool stopped;
};

struct processes {
    VECTOR(struct process) all;
    bool incomplete;
};

static void add_process(struct processes *processes, int proc, pid_t pid)
{
    char text[256];
    snprintf(text, sizeof(text), "%d/stat", pid);
    int file = openat(proc, text, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        processes->incomplete |= errno == EMFILE || errno == ENFILE || errno == ENOMEM;
        return;
    }
    ssize_t length = read(file, text, sizeof(text) - 1);
    close(file);
    text[length > 0 ? length : 0] = '\0';
    /* "PID (NAME) STATE PARENT GROUP ...", where the name may hold anything. */
    char *field = strrchr(text, ')');
    if (!field || strlen(field) < sizeof(") S 0 0"))
        return;
    struct process process = {.pid = pid, .stopped = field[2] == 'T'};
    process.parent = (pid_t)strtol(field + 3, &field, 10);
    process.group = (pid_t)strtol(field, NULL, 10);
    VECTOR_PUSH(processes->all, process);
}

static int compare_pids(const void *a, const void *b)
{
    return COMPARE(((const struct process *)a)->pid, ((const struct process *)b)->pid);
}

static struct processes list_processes(void)
{
    struct processes processes = {0};
    DIR *proc = opendir("/proc");
    if (!proc)
        return (struct processes){.incomplete = true};
    for (const struct dirent *entry; (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            add_process(&processes, dirfd(proc), pid);
    }
    closedir(proc);
    SORT(processes.all, compare_pids);
    return processes;
}

/* The child of `root` that the process is or descends from, or zero. */
static pid_t branch_of(const struct processes *processes, const struct process *process, pid_t root)
{
    /* The list was not read in one instant, so it could hold a cycle. */
    for (uint32_t steps = 0; process && steps < processes->all.count; steps++) {
        if (process->parent == root)
            return process->pid;
        process = bsearch(&(struct process){.pid = process->parent}, processes->all.items,
                          processes->all.count, sizeof(*process), compare_pids);
    }
    return 0;
}

uint32_t tree_signal(int signal, struct tree_selection selection)
{
    struct processes processes = list_processes();
    pid_t self = getpid();
    bool group_signalled = false;
    /* What could not be seen may be there. */
    uint32_t count = processes.incomplete;
    EACH (process, processes.all) {
        pid_t branch = branch_of(&processes, process, self);
        if (!branch || (selection.spare && selection.spare(selection.context, branch)))
            continue;
        count++;
        if (!selection.group || process->group != selection.group)
            kill(process->pid, signal);
        else if (!group_signalled)
            group_signalled = kill(-selection.group, signal) == 0;
        if (process->stopped)
            kill(process->pid, SIGCONT);
    }
    VECTOR_FREE(processes.all);
    return count;
}
