/*
 * Walks down the lists of children that /proc has for each thread, so that the cost does not depend
 * on what else runs. Only a kernel that was built without those lists has all of /proc read.
 */
#include "agent/supervisor/process_tree.h"

#include "agent/supervisor/kernel_file.h"
#include "agent/supervisor/login.h"
#include "common/text.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STAT_STATE_FIELD = 3,
    STAT_FLAGS_FIELD = 9,
    STAT_CHILD_FAULTS_FIELD = 11,
    STAT_FIRST_TIME_FIELD = 14,
    STAT_LAST_TIME_FIELD = 17,
    STAT_THREADS_FIELD = 20,
    STAT_STARTED_FIELD = 22,
    PF_FORKNOEXEC = 0x40,
    MAX_WALKS = 3,
};

ssize_t process_read_file(pid_t pid, const char *file, char *text, size_t size)
{
    char folder[32];
    snprintf(folder, sizeof(folder), "/proc/%d", pid);
    return kernel_file_read(folder, file, text, size);
}

/* False if there is no such process. */
static bool process_read(pid_t pid, struct process *process)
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
    process->forked = numbers[STAT_FLAGS_FIELD] & PF_FORKNOEXEC;
    process->has_reaped = numbers[STAT_CHILD_FAULTS_FIELD] > 0;
    process->started = (uint64_t)numbers[STAT_STARTED_FIELD];
    process->threads = (uint32_t)numbers[STAT_THREADS_FIELD];
    for (int i = STAT_FIRST_TIME_FIELD; i <= STAT_LAST_TIME_FIELD; i++)
        process->cpu_ticks += numbers[i];
    /* The state is the first thread's. */
    process->headless = process->state == 'Z' && process->threads > 1;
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

/* After a failure to read. Any other cause means that the process is gone. */
static void note_failure(struct processes *processes)
{
    processes->incomplete |= errno == EMFILE || errno == ENFILE || errno == ENOMEM;
}

static void add(struct processes *processes, const struct process *process)
{
    VECTOR_PUSH(processes->all, *process);
    processes->threads += process->threads;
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
            add(&processes, &process);
        else
            note_failure(&processes);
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

struct walk {
    struct tree_selection selection;
    bool freezes; /* each process is stopped before its children are read, so that it adds none */
    pid_t self;
    struct processes found;
    uint32_t sorted; /* so many of those are from earlier walks */
};

static bool is_spared(const struct walk *walk, pid_t child)
{
    return walk->selection.spare && walk->selection.spare(walk->selection.context, child);
}

static bool has_enough(const struct walk *walk)
{
    return walk->selection.most_threads && walk->found.threads > walk->selection.most_threads;
}

static void take_child(struct walk *walk, pid_t parent, pid_t pid)
{
    struct processes earlier = {.all = {.items = walk->found.all.items, .count = walk->sorted}};
    if (processes_find(&earlier, pid) || (parent == walk->self && is_spared(walk, pid)))
        return;
    struct process child;
    errno = 0;
    if (!process_read(pid, &child)) {
        note_failure(&walk->found);
    } else if (child.parent == parent) { /* or else the id may be a stranger's by now */
        if (walk->freezes)
            kill(pid, SIGSTOP);
        add(&walk->found, &child);
    }
}

static void take_children_of_thread(struct walk *walk, pid_t parent, pid_t thread)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/task/%d/children", parent, thread);
    FILE *file = fopen(path, "re");
    if (!file) {
        note_failure(&walk->found);
        return;
    }
    char *word = NULL;
    for (size_t size = 0; !has_enough(walk) && getdelim(&word, &size, ' ', file) > 0;)
        take_child(walk, parent, (pid_t)strtol(word, NULL, 10));
    free(word);
    fclose(file);
}

static void take_children_of_threads(struct walk *walk, pid_t parent)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/task", parent);
    DIR *threads = opendir(path);
    if (!threads) {
        note_failure(&walk->found);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(threads));)
        if (*entry->d_name != '.')
            take_children_of_thread(walk, parent, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(threads);
}

/* The children of a thread that ends go to another, and so may have been seen twice. */
static void sort_found(struct walk *walk)
{
    struct processes *found = &walk->found;
    SORT(found->all, compare_pids);
    walk->sorted = 0;
    EACH (process, found->all) {
        if (walk->sorted && found->all.items[walk->sorted - 1].pid == process->pid)
            found->threads -= process->threads;
        else
            found->all.items[walk->sorted++] = *process;
    }
    found->all.count = walk->sorted;
}

/* False if it found nothing new. */
static bool walk_down(struct walk *walk)
{
    uint32_t known = walk->sorted;
    take_children_of_threads(walk, walk->self);
    for (uint32_t i = known; i < walk->found.all.count && !has_enough(walk); i++) {
        pid_t pid = walk->found.all.items[i].pid;
        if (walk->found.all.items[i].threads > 1)
            take_children_of_threads(walk, pid);
        else
            take_children_of_thread(walk, pid, pid);
    }
    sort_found(walk);
    return walk->sorted > known;
}

static bool descends(const struct walk *walk, const struct processes *machine,
                     const struct process *process)
{
    /* The list was not read in one instant, so it could hold a cycle. */
    for (uint32_t steps = 0; process && steps < machine->all.count; steps++) {
        if (process->parent == walk->self)
            return !is_spared(walk, process->pid);
        process = processes_find(machine, process->parent);
    }
    return false;
}

static void sift_all_processes(struct walk *walk)
{
    struct processes machine = processes_list();
    walk->found.incomplete = machine.incomplete;
    EACH (process, machine.all)
        if (descends(walk, &machine, process))
            add(&walk->found, process);
    VECTOR_FREE(machine.all);
}

static struct processes find_descendants(struct tree_selection selection, bool freezes)
{
    struct walk walk = {.selection = selection, .freezes = freezes, .self = getpid()};
    if (access("/proc/thread-self/children", R_OK) != 0) {
        sift_all_processes(&walk);
        return walk.found;
    }
    /* One whose parent exits during a walk comes to us, whose children have been read already. */
    for (int walks = 0; walks < MAX_WALKS && walk_down(&walk); walks++)
        continue;
    return walk.found;
}

struct processes tree_list(struct tree_selection selection)
{
    return find_descendants(selection, false);
}

uint32_t tree_signal(int signal, struct tree_selection selection)
{
    /* Or those that fork without end would take the place of each one that is killed. */
    struct processes processes = find_descendants(selection, signal == SIGKILL);
    bool group_signalled = false;
    EACH (process, processes.all) {
        if (!selection.group || process->group != selection.group)
            kill(process->pid, signal);
        else if (!group_signalled)
            group_signalled = kill(-selection.group, signal) == 0;
        if (process->state == 'T' && signal != SIGSTOP)
            kill(process->pid, SIGCONT);
    }
    /* What could not be seen may be there. */
    uint32_t count = processes.all.count + processes.incomplete;
    VECTOR_FREE(processes.all);
    return count;
}

/* It does not follow the link, since a file's mount may hang. */
static bool read_input_link(pid_t pid, char *target, size_t size)
{
    char folder[32], path[64];
    snprintf(folder, sizeof(folder), "/proc/%d", pid);
    snprintf(path, sizeof(path), "%s/fd/%d", folder, STDIN_FILENO);
    if (readlink(path, target, size) > 0)
        return true;
    /* Only its own account may look, even with the capabilities of accounts.conf. */
    struct stat owner;
    if (errno != EACCES || stat(folder, &owner) != 0 || owner.st_uid == 0)
        return false;
    bool found = login_act_as(owner.st_uid, owner.st_gid) && readlink(path, target, size) > 0;
    login_act_as_self();
    return found;
}

static bool is_filter(pid_t pid, ino_t input)
{
    char target[64] = "", ranks_own[64];
    snprintf(ranks_own, sizeof(ranks_own), "pipe:[%ju]", (uintmax_t)input);
    return read_input_link(pid, target, sizeof(target) - 1) && text_starts_with(target, "pipe:") &&
           strcmp(target, ranks_own) != 0;
}

bool tree_is_busy(bool filters_only, ino_t input)
{
    struct processes processes = tree_list((struct tree_selection){0});
    bool found = false;
    EACH (process, processes.all)
        found = found ||
                (strchr("RD", process->state) && (!filters_only || is_filter(process->pid, input)));
    VECTOR_FREE(processes.all);
    return found;
}

/* One that is still running is on its way out, however slowly. */
bool tree_find_stuck(struct tree_selection selection, struct process *stuck)
{
    struct processes processes = tree_list(selection);
    *stuck = (struct process){0};
    EACH (process, processes.all)
        if (!stuck->pid && !strchr("RZ", process->state))
            *stuck = *process;
    VECTOR_FREE(processes.all);
    return stuck->pid != 0;
}
