#include "agent/supervisor/program.h"

#include "common/text.h"

#include <fnmatch.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_WRAPPER_DEPTH = 32,
};

enum kind {
    KIND_PLAIN,
    KIND_SHELL,
    KIND_LAUNCHER,
};

static const char *const shells[] = {"sh",  "bash", "dash", "ash",  "zsh",
                                     "ksh", "mksh", "csh",  "tcsh", "fish"};

/*
 * Wrappers that handle signals only to pass them on, and do it badly: to a whole process group, to
 * a shell, or with SIGKILL after a time of their own. One that handles none needs no entry.
 */
static const char *const launchers[] = {
    "torchrun",   "torch.distributed.*",
    "accelerate", "accelerate.commands.*",
    "deepspeed",  "deepspeed.launcher.*",
    "mpirun",     "mpiexec*",
    "prterun",    "hydra_pmi_proxy",
    "conda",      "mamba",
    "micromamba", "pixi",
    "uv",         "timeout",
    "make",
};

static bool is_among(const char *word, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], basename(word), 0) == 0)
            return true;
    return false;
}

static enum kind kind_of(const struct process *process)
{
    /* To read the command line of a process that is stuck in the kernel could hang us too. */
    char line[4096];
    ssize_t length =
        process->state == 'D' ? 0 : process_read_file(process->pid, "cmdline", line, sizeof(line));
    const char *word = length > 0 ? line : process->name;
    if (is_among(word + (*word == '-'), shells, COUNT_OF(shells)))
        return KIND_SHELL;
    /* Python is named for its script or module. */
    if (length > 0 && text_starts_with(basename(word), "python"))
        do
            word += strlen(word) + 1;
        while (word < line + length && *word == '-');
    if (length > 0 && word >= line + length)
        return KIND_PLAIN;
    return is_among(word, launchers, COUNT_OF(launchers)) ? KIND_LAUNCHER : KIND_PLAIN;
}

static bool mask_holds(const char *status, const char *mask, int signal)
{
    const char *line = strstr(status, mask);
    return line && (strtoull(line + strlen(mask), NULL, 16) >> (signal - 1) & 1);
}

static bool handles(const struct process *process, enum kind kind, int signal)
{
    char status[16384];
    process_read_file(process->pid, "status", status, sizeof(status));
    bool caught = mask_holds(status, "\nSigCgt:", signal);
    /* With a trap on EXIT, bash catches every fatal signal, only to run that trap and die. */
    if (kind == KIND_SHELL)
        return caught && !mask_holds(status, "\nSigCgt:", SIGVTALRM);
    /* A program that blocks a signal reads it from a descriptor, or in a thread. */
    return caught || mask_holds(status, "\nSigBlk:", signal);
}

/* Gives out the parts at and below `process`, and says whether a program is among them. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool assign(struct cast *cast, const struct process *process, int signal, int depth)
{
    enum part *part = &cast->parts[process - cast->processes.all.items];
    if (process->state == 'Z' || depth > MAX_WRAPPER_DEPTH)
        return false;
    enum kind kind = kind_of(process);
    bool handled = signal && handles(process, kind, signal);
    if (kind == KIND_PLAIN && (handled || !signal)) {
        *part = PART_PROGRAM;
        return true;
    }
    bool found = false;
    EACH (child, cast->processes.all)
        if (child->parent == process->pid)
            found |= assign(cast, child, signal, depth + 1);
    if (kind == KIND_SHELL && (handled || found))
        *part = handled ? PART_TRAPPING_SHELL : PART_WAITING_SHELL;
    return found;
}

struct cast cast_new(void)
{
    struct cast cast = {.processes = processes_list()};
    cast.parts = must_allocate(cast.processes.all.count + 1, sizeof(*cast.parts));
    return cast;
}

/* With zero for the signal, whatever is no shell or launcher counts as handling it. */
void program_find(struct cast *cast, pid_t first, int signal)
{
    pid_t self = getpid();
    EACH (process, cast->processes.all)
        if (first ? process->pid == first : process->parent == self)
            assign(cast, process, signal, 0);
}

enum part cast_part(const struct cast *cast, const struct process *process)
{
    return cast->parts[process - cast->processes.all.items];
}

void cast_free(struct cast *cast)
{
    VECTOR_FREE(cast->processes.all);
    free(cast->parts);
    *cast = (struct cast){0};
}

/* Sends `signal` to those that handle `handled`. False if there are none. */
static bool signal_handlers(pid_t first, int handled, int signal)
{
    struct cast cast = cast_new();
    program_find(&cast, first, handled);
    bool sent = false;
    EACH (process, cast.processes.all) {
        enum part part = cast_part(&cast, process);
        if (part == PART_PROGRAM || part == PART_TRAPPING_SHELL)
            sent |= kill(process->pid, signal) == 0;
    }
    cast_free(&cast);
    return sent;
}

void program_signal(pid_t first, int signal)
{
    if (signal == SIGKILL || signal == SIGSTOP || signal == SIGCONT)
        tree_signal(signal, (struct tree_selection){.group = first});
    else if (first && !signal_handlers(first, signal, signal) && !signal_handlers(first, 0, signal))
        kill(first, signal);
}
