/*
 * The descendants of this process. A child subreaper loses none of them, whatever they do to detach
 * themselves: it has no descendant left exactly when it has no child left.
 */
#pragma once

#include "common/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process {
    pid_t pid;
    pid_t parent;
    pid_t group;
    char state;       /* as `ps` shows it */
    bool headless;    /* its first thread has exited, and others have not */
    bool forked;      /* it has executed no program since */
    bool has_reaped;  /* a child */
    uint64_t started; /* tells it from a later process with the same id */
    uint32_t threads;
    int64_t cpu_ticks; /* with those of the children that it has reaped */
    char name[16];
};

struct processes {
    VECTOR(struct process) all; /* in order of id */
    uint32_t threads;           /* of them all */
    bool incomplete;
};

/* Whether that very process has yet to exit. */
bool process_runs(const struct process *process);

/* Reads the start of /proc/PID/FILE, ends it with a zero, and returns its length or -1. */
ssize_t process_read_file(pid_t pid, const char *file, char *text, size_t size);

/* Every process of the machine. The caller frees `all`. */
struct processes processes_list(void);
const struct process *processes_find(const struct processes *processes, pid_t pid);

struct tree_selection {
    /* If not zero, a process group that is signalled as one, so that no fork of it is missed. */
    pid_t group;
    /* If not NULL, says which children to leave alone, with their descendants. */
    bool (*spare)(void *context, pid_t child);
    void *context;
    /* If not zero, the search ends once it has found more threads than this. */
    uint32_t most_threads;
};

/* The descendants, at a cost in proportion to their threads. The caller frees `all`. */
struct processes tree_list(struct tree_selection selection);

/*
 * Sends the signal once to each descendant, and returns how many there were, unreaped ones
 * included. One that is forked meanwhile can be missed, so whoever kills calls again until none is
 * left. A stopped one is continued, so that it can act on the signal.
 */
uint32_t tree_signal(int signal, struct tree_selection selection);

/*
 * Whether a descendant runs, or waits for a processor or a disk. A filter is one whose standard
 * input is a pipe other than the one with the inode `input`.
 */
bool tree_is_busy(bool filters_only, ino_t input);

/* Some seconds after SIGKILL: finds a descendant that waits in the kernel all the same. */
bool tree_find_stuck(struct tree_selection selection, struct process *stuck);
