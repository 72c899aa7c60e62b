/*
 * Which of a rank's processes is the program that a signal is meant for.
 *
 * The first process is often a shell or a wrapper, and the program has helpers: data loaders below
 * it, a `tee` beside it. Those die of a signal that the program would handle, and take its work
 * with them. So the program is the topmost process that handles the signal, looking through shells
 * and known launchers. A pipeline or a launcher may have several.
 */
#pragma once

#include "agent/supervisor/process_tree.h"

enum part {
    PART_OTHER,
    PART_PROGRAM,
    PART_TRAPPING_SHELL, /* it has a trap for the signal */
    PART_WAITER,         /* another shell above a program, or a wrapper that only waits for it */
};

struct cast {
    struct processes processes;
    enum part *parts;   /* one for each of `processes` */
    bool believes_bash; /* a bash with a trap on EXIT counts as having a trap for every signal */
};

/* The rank's processes as they are now, with no parts given out. */
struct cast cast_new(void);

/* Gives parts to `first` and its descendants. Zero stands for every child of this process. */
void program_find(struct cast *cast, pid_t first, int signal);
enum part cast_part(const struct cast *cast, const struct process *process);
void cast_free(struct cast *cast);

/* Whether it is a container's first process, which the kernel spares a signal it does not catch. */
bool process_is_deaf_init(const struct process *process, int signal);

/*
 * Sends a signal to the program and to the shells that trap it. If nothing handles it, it goes to
 * what the shells and launchers run. KILL, STOP and CONT go to every process of the rank.
 */
void program_signal(pid_t first, int signal);
