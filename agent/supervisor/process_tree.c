/* This reads all of /proc, because not every kernel has the files that list a task's children. */
#include "agent/supervisor/process_tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    STAT_STATE_FIELD = 3,
    STAT_THREADS_FIELD = 20,
    STAT_STARTED_FIELD = 22,
};

ssize_t process_read_file(pid_t pid, const char *file, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
    text[0] = '\0';
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return -1;
    ssize_t length = read(descriptor, text, size - 1);
    close(descriptor);
    text[length > 0 ? length : 0] = '\0';
    return length;
}

bool process_read(pid_t pid, struct process *process)
{
    char text[512];
    process_read_file(pid, "stat", text, sizeof(text));
    /* "PID (NAME) STATE PARENT GROUP ...", where the name may hold anything. */
    const char *name = strchr(text, '(');
    char *field = strrchr(text, ')');
    if (!name || !field || strlen(field) < sizeof(") S 0 0"))
        return false;
    *process = (struct process){.pid = pid, .state = field[2]};
    snprintf(process->name, sizeof(process->name), "%.*s", (int)(field - name - 1), name + 1);
    field += sizeof(") S") - 1;
    long long numbers[STAT_STARTED_FIELD + 1];
    for (int i = STAT_STATE_FIELD + 1; i <= STAT_STARTED_FIELD; i++)
        numbers[i] = strtoll(field, &field, 10);
    process->parent = (pid_t)numbers[STAT_STATE_FIELD + 1];
    process->group = (pid_t)numbers[STAT_STATE_FIELD + 2];
    process->started = (uint64_t)numbers[STAT_STARTED_FIELD];
    /* The state is the first thread's. */
    process->headless = process->state == 'Z' && numbers[STAT_THREADS_FIELD] > 1;
    if (process->headless)
        process->state = 'S';
    return true;
}

bool process_runs(const struct process *process)
{
    struct process now;
    return process_read(process->pid, &now) && now.started == process->started && now.state != 'Z';
}

static int compare_pids(const void *a, const void *b)
{
    return COMPARE(((const struct process *)a)->pid, ((const struct process *)b)->pid);
}

struct processes processes_list(void)
{
    struct processes processes = {0};
    DIR *proc = opendir("/proc");
    if (!proc)
        return (struct processes){.incomplete = true};
    for (const struct dirent *entry; (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct process process;
        errno = 0;
        if (pid > 0 && process_read(pid, &process))
            VECTOR_PUSH(processes.all, process);
        else
            processes.incomplete |= errno == EMFILE || errno == ENFILE || errno == ENOMEM;
    }
    closedir(proc);
    SORT(processes.all, compare_pids);
    return processes;
}

const struct process *processes_find(const struct processes *processes, pid_t pid)
{
    if (!processes->all.count)
        return NULL;
    return bsearch(&(struct process){.pid = pid}, processes->all.items, processes->all.count,
                   sizeof(struct process), compare_pids);
}

pid_t processes_branch(const struct processes *processes, const struct process *process, pid_t root)
{
    /* The list was not read in one instant, so it could hold a cycle. */
    for (uint32_t steps = 0; process && steps < processes->all.count; steps++) {
        if (process->parent == root)
            return process->pid;
        process = processes_find(processes, process->parent);
    }
    return 0;
}

static bool is_selected(const struct processes *processes, const struct process *process,
                        pid_t self, struct tree_selection selection)
{
    pid_t branch = processes_branch(processes, process, self);
    return branch && !(selection.spare && selection.spare(selection.context, branch));
}

uint32_t tree_signal(int signal, struct tree_selection selection)
{
    struct processes processes = processes_list();
    pid_t self = getpid();
    bool group_signalled = false;
    /* What could not be seen may be there. */
    uint32_t count = processes.incomplete;
    EACH (process, processes.all) {
        if (!is_selected(&processes, process, self, selection))
            continue;
        count++;
        if (!selection.group || process->group != selection.group)
            kill(process->pid, signal);
        else if (!group_signalled)
            group_signalled = kill(-selection.group, signal) == 0;
        if (process->state == 'T' && signal != SIGSTOP)
            kill(process->pid, SIGCONT);
    }
    VECTOR_FREE(processes.all);
    return count;
}

/* One that is still running is on its way out, however slowly. */
bool tree_find_stuck(struct tree_selection selection, struct process *stuck)
{
    struct processes processes = processes_list();
    pid_t self = getpid();
    *stuck = (struct process){0};
    EACH (process, processes.all)
        if (!stuck->pid && !strchr("RZ", process->state) &&
            is_selected(&processes, process, self, selection))
            *stuck = *process;
    VECTOR_FREE(processes.all);
    return stuck->pid != 0;
}
