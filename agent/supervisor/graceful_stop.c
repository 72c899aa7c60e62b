#include "agent/supervisor/graceful_stop.h"

#include "common/clock.h"

#include <signal.h>
#include <unistd.h>

enum {
    PROGRAM_CHECK_MS = 10,
    HELPER_LINGER_MS = 500,
};

/* It may be stopped, and must run to act on the signal. */
static void terminate(const struct process *process)
{
    kill(process->pid, SIGTERM);
    kill(process->pid, SIGCONT);
}

/* An interactive shell ignores SIGTERM. */
static void hang_up(pid_t first, bool terminal)
{
    if (terminal && first)
        kill(first, SIGHUP);
}

static void terminate_program(const struct cast *cast)
{
    EACH (process, cast->processes.all)
        if (cast_part(cast, process) == PART_WAITING_SHELL)
            kill(process->pid, SIGSTOP);
    EACH (process, cast->processes.all) {
        enum part part = cast_part(cast, process);
        if (part == PART_PROGRAM || part == PART_TRAPPING_SHELL)
            terminate(process);
        else if (part == PART_OTHER && process->state == 'T' &&
                 processes_branch(&cast->processes, process, getpid()))
            kill(process->pid, SIGCONT);
    }
}

static bool program_runs(const struct cast *cast)
{
    EACH (process, cast->processes.all)
        if (cast_part(cast, process) == PART_PROGRAM && process_runs(process))
            return true;
    return false;
}

static void terminate_paused_shells(const struct cast *cast)
{
    EACH (process, cast->processes.all)
        if (cast_part(cast, process) == PART_WAITING_SHELL && process_runs(process))
            terminate(process);
}

/* The process as it was at the first step, or NULL if it is younger. */
static const struct process *known(const struct cast *cast, const struct process *process)
{
    const struct process *then = processes_find(&cast->processes, process->pid);
    return then && then->started == process->started ? then : NULL;
}

/* Whether it has had the signal, or was started since by one that has. */
static bool was_told(const struct cast *cast, const struct processes *now,
                     const struct process *process)
{
    for (uint32_t steps = 0; process && steps < now->all.count; steps++) {
        const struct process *then = known(cast, process);
        if (then)
            return cast_part(cast, then) != PART_OTHER;
        process = processes_find(now, process->parent);
    }
    return false;
}

static void terminate_the_rest(const struct cast *cast)
{
    struct processes now = processes_list();
    EACH (process, now.all)
        if (processes_branch(&now, process, getpid()) && !was_told(cast, &now, process))
            terminate(process);
    VECTOR_FREE(now.all);
}

int64_t graceful_stop_step(struct graceful_stop *stop, pid_t first, bool terminal, int64_t now_us)
{
    switch (stop->stage) {
    case STOP_NOT_BEGUN:
        stop->cast = program_find(first, SIGTERM);
        if (!stop->cast.has_program) {
            tree_signal(SIGTERM, (struct tree_selection){.group = first});
            break;
        }
        terminate_program(&stop->cast);
        stop->stage = STOP_AWAITS_PROGRAM;
        return now_us + PROGRAM_CHECK_MS * MILLISECOND_US;
    case STOP_AWAITS_PROGRAM:
        if (program_runs(&stop->cast))
            return now_us + PROGRAM_CHECK_MS * MILLISECOND_US;
        terminate_paused_shells(&stop->cast);
        stop->stage = STOP_AWAITS_HELPERS;
        return now_us + HELPER_LINGER_MS * MILLISECOND_US;
    case STOP_AWAITS_HELPERS:
        terminate_the_rest(&stop->cast);
        break;
    }
    hang_up(first, terminal);
    cast_free(&stop->cast);
    return NEVER_US;
}
