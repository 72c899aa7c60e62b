#include "agent/supervisor/graceful_stop.h"

#include "common/clock.h"

#include <signal.h>

enum {
    PROGRAM_CHECK_MS = 10,
    HELPER_LINGER_MS = 500,
    MAX_FILTER_LINGER_MS = 10000,
};

/* Its place in `told`, or NULL if it is younger than the stop. */
static bool *told_flag(const struct graceful_stop *stop, const struct process *process)
{
    const struct process *then = processes_find(&stop->original, process->pid);
    if (!then || then->started != process->started)
        return NULL;
    return &stop->told[then - stop->original.all.items];
}

/* It may be stopped, and must run to act on the signal. */
static void terminate(const struct process *process)
{
    kill(process->pid, SIGTERM);
    kill(process->pid, SIGCONT);
}

/* For one that has a part. */
static void tell(const struct graceful_stop *stop, const struct process *process)
{
    *told_flag(stop, process) = true;
    terminate(process);
}

/* One that is younger than the stop has none, or a driver's next trials would be awaited in turn.
 */
static enum part part_of(const struct graceful_stop *stop, const struct process *process)
{
    const bool *told = told_flag(stop, process);
    return told && !*told ? cast_part(&stop->cast, process) : PART_OTHER;
}

/* False, having done nothing, if there is no program at or below `first`. */
static bool terminate_program(struct graceful_stop *stop, pid_t first)
{
    program_find(&stop->cast, first, SIGTERM);
    const struct processes *processes = &stop->cast.processes;
    bool found = false;
    EACH (process, processes->all) {
        enum part *part = &stop->cast.parts[process - processes->all.items];
        *part = part_of(stop, process);
        found |= *part == PART_PROGRAM;
    }
    if (!found)
        return false;
    EACH (process, processes->all)
        if (cast_part(&stop->cast, process) == PART_WAITER)
            kill(process->pid, SIGSTOP);
    EACH (process, processes->all) {
        enum part part = cast_part(&stop->cast, process);
        if (part == PART_PROGRAM || part == PART_TRAPPING_SHELL)
            tell(stop, process);
        else if (part == PART_OTHER && process->state == 'T')
            kill(process->pid, SIGCONT);
    }
    return true;
}

static bool program_runs(const struct cast *cast)
{
    EACH (process, cast->processes.all)
        if (cast_part(cast, process) == PART_PROGRAM && process_runs(process))
            return true;
    return false;
}

static void terminate_waiters(const struct graceful_stop *stop)
{
    EACH (process, stop->cast.processes.all) {
        if (cast_part(&stop->cast, process) != PART_WAITER || !process_runs(process))
            continue;
        if (process_is_deaf_init(process, SIGTERM))
            kill(process->pid, SIGKILL);
        else
            tell(stop, process);
    }
}

/* Whether it has had the signal, or was started since by one that has. */
static bool is_spared(const struct graceful_stop *stop, const struct process *process)
{
    const struct processes *now = &stop->cast.processes;
    for (uint32_t steps = 0; process && steps < now->all.count; steps++) {
        const bool *told = told_flag(stop, process);
        if (told)
            return *told;
        process = processes_find(now, process->parent);
    }
    return false;
}

static void terminate_the_rest(const struct graceful_stop *stop)
{
    const struct processes *now = &stop->cast.processes;
    EACH (process, now->all)
        if (!is_spared(stop, process))
            terminate(process);
}

static int64_t await_program(struct graceful_stop *stop, int64_t now_us)
{
    stop->stage = STOP_AWAITS_PROGRAM;
    return now_us + PROGRAM_CHECK_MS * MILLISECOND_US;
}

int64_t graceful_stop_step(struct graceful_stop *stop, pid_t first, bool terminal, ino_t input,
                           int64_t now_us)
{
    switch (stop->stage) {
    case STOP_NOT_BEGUN:
        stop->cast = cast_new();
        EACH (process, stop->cast.processes.all)
            VECTOR_PUSH(stop->original.all, *process);
        stop->told = must_allocate(stop->original.all.count + 1, sizeof(bool));
        if ((first && terminate_program(stop, first)) || terminate_program(stop, 0))
            return await_program(stop, now_us);
        tree_signal(SIGTERM, (struct tree_selection){.group = first});
        break;
    case STOP_AWAITS_PROGRAM:
        if (program_runs(&stop->cast))
            return await_program(stop, now_us);
        terminate_waiters(stop);
        stop->stage = STOP_AWAITS_HELPERS;
        stop->filters_until_us = now_us + MAX_FILTER_LINGER_MS * MILLISECOND_US;
        return now_us + HELPER_LINGER_MS * MILLISECOND_US;
    case STOP_AWAITS_HELPERS:
        cast_free(&stop->cast);
        stop->cast = cast_new();
        if (terminate_program(stop, 0))
            return await_program(stop, now_us);
        if (now_us < stop->filters_until_us && tree_is_busy(true, input))
            return now_us + HELPER_LINGER_MS * MILLISECOND_US;
        terminate_the_rest(stop);
        break;
    }
    /* An interactive shell ignores SIGTERM. */
    if (terminal && first)
        kill(first, SIGHUP);
    return NEVER_US;
}
