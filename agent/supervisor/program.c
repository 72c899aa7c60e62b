#include "agent/supervisor/program.h"

#include "common/text.h"

#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_WRAPPER_DEPTH = 32,
    STATUS_BYTES = 16384,
};

enum kind {
    KIND_PLAIN,
    KIND_SHELL,
    KIND_LAUNCHER,
    KIND_FILTER,
};

static const char *const shells[] = {"sh",    "bash", "dash", "ash",  "zsh", "ksh",
                                     "ksh93", "mksh", "csh",  "tcsh", "fish"};

/*
 * Wrappers that handle signals only to pass them on, and do it badly: to a whole process group, to
 * a shell, or with SIGKILL after a time of their own. One that handles none needs no entry.
 */
/* clang-format off */
static const char *const launchers[] = {
    "torchrun", "torch.distributed.*", "accelerate", "accelerate.commands.*", "fabric",
    "deepspeed", "deepspeed.launcher.*", "mpirun", "mpiexec*", "prterun", "hydra_pmi_proxy",
    "conda", "mamba", "micromamba", "pixi", "uv",
    "timeout", "make", "xargs", "su", "runuser", "script", "strace",
};
/* clang-format on */

/* These handle signals only to delete their files and die, with what they have not yet written. */
static const char *const filters[] = {"gzip",  "pigz",   "xz",   "lzma",
                                      "bzip2", "pbzip2", "sort", "pv"};

/*
 * Where a shell's child may sleep on its way to exec, by /proc/PID/wchan: it is held up, or loads a
 * program. "0" is for one that is on a run queue after all.
 */
static const char *const delays[] = {"0", "*nanosleep*", "*fuse*", "request_wait_answer",
                                     "autofs*"};

static bool is_among(const char *word, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], basename(word), 0) == 0)
            return true;
    return false;
}

/* Python is named for its script or module. Returns `end` or more if it has neither. */
static const char *python_name(const char *word, const char *end)
{
    do {
        bool takes_value = strcmp(word, "-W") == 0 || strcmp(word, "-X") == 0;
        word += strlen(word) + 1;
        if (takes_value && word < end)
            word += strlen(word) + 1;
    } while (word < end && *word == '-');
    return word;
}

/* To read the command line of a process that is stuck in the kernel could hang us too. */
static ssize_t read_command_line(const struct process *process, char *line, size_t size)
{
    return process->state == 'D' ? -1 : process_read_file(process->pid, "cmdline", line, size);
}

/* A shell is named for its script, and looks stuck for as long as it waits in vfork. */
static bool executes_shell(const struct process *process)
{
    char path[32], target[MAX_PATH_BYTES] = "";
    snprintf(path, sizeof(path), "/proc/%d/exe", process->pid);
    return readlink(path, target, sizeof(target) - 1) > 0 &&
           is_among(target, shells, COUNT_OF(shells));
}

static enum kind kind_of(const struct process *process)
{
    char line[4096];
    ssize_t length = read_command_line(process, line, sizeof(line));
    const char *word = length > 0 ? line : process->name;
    if (is_among(word + (*word == '-'), shells, COUNT_OF(shells)) ||
        (length <= 0 && executes_shell(process)))
        return KIND_SHELL;
    if (length > 0 && text_starts_with(basename(word), "python"))
        word = python_name(word, line + length);
    if (length > 0 && word >= line + length)
        return KIND_PLAIN;
    if (is_among(word, filters, COUNT_OF(filters)))
        return KIND_FILTER;
    return is_among(word, launchers, COUNT_OF(launchers)) ? KIND_LAUNCHER : KIND_PLAIN;
}

static bool mask_holds(const char *status, const char *mask, int signal)
{
    const char *line = strstr(status, mask);
    return line && (strtoull(line + strlen(mask), NULL, 16) >> (signal - 1) & 1);
}

static bool status_holds(pid_t pid, const char *line)
{
    char status[STATUS_BYTES];
    process_read_file(pid, "status", status, sizeof(status));
    return strstr(status, line) != NULL;
}

/* Whether it does nothing until a child exits: it passes no output on, and traces no child. */
static bool only_waits(const struct cast *cast, const struct process *process)
{
    char place[64];
    process_read_file(process->pid, "wchan", place, sizeof(place));
    if (strcmp(place, "do_wait") != 0 || !status_holds(process->pid, "\nThreads:\t1\n"))
        return false;
    char traced[32];
    snprintf(traced, sizeof(traced), "\nTracerPid:\t%d\n", process->pid);
    EACH (child, cast->processes.all)
        if (child->parent == process->pid && status_holds(child->pid, traced))
            return false;
    return true;
}

/*
 * Whether a shell's child may be a command that has yet to be executed. That shows the shell's name
 * and handlers, and would lose them before it acted on a signal. A subshell differs only in what it
 * has done: started a child, computed for a clock tick, or begun to wait for input.
 */
static bool is_starting(const struct cast *cast, const struct process *process)
{
    char text[64];
    /* Inside exec, the command line goes before the handlers do. */
    if (!process->forked)
        return !process->headless && read_command_line(process, text, sizeof(text)) == 0;
    if (process->has_reaped || process->cpu_ticks)
        return false;
    EACH (child, cast->processes.all)
        if (child->parent == process->pid)
            return false;
    process_read_file(process->pid, "wchan", text, sizeof(text));
    return process->state != 'S' || is_among(text, delays, COUNT_OF(delays));
}

static bool catches(const struct process *process, int signal)
{
    char status[STATUS_BYTES];
    process_read_file(process->pid, "status", status, sizeof(status));
    return mask_holds(status, "\nSigCgt:", signal);
}

static bool handles(const struct cast *cast, const struct process *process, enum kind kind,
                    int signal)
{
    char status[STATUS_BYTES];
    process_read_file(process->pid, "status", status, sizeof(status));
    bool caught = mask_holds(status, "\nSigCgt:", signal);
    /* With a trap on EXIT, bash catches every fatal signal, mostly only to run that trap and die.
     */
    if (kind == KIND_SHELL)
        return caught && (cast->believes_bash || !mask_holds(status, "\nSigCgt:", SIGVTALRM));
    /* A program that blocks a signal reads it from a descriptor, or in a thread. */
    return caught || (mask_holds(status, "\nSigBlk:", signal) && !only_waits(cast, process));
}

bool process_is_deaf_init(const struct process *process, int signal)
{
    char status[STATUS_BYTES];
    process_read_file(process->pid, "status", status, sizeof(status));
    const char *ids = strstr(status, "\nNSpid:");
    const char *end = ids ? strchr(ids + 1, '\n') : NULL;
    return end && text_starts_with(end - 2, "\t1") && !mask_holds(status, "\nSigCgt:", signal);
}

/*
 * Gives out the parts at and below `process`, and says whether a program is among them. `shell` is
 * its parent, if that is one.
 */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool assign(struct cast *cast, const struct process *process, const struct process *shell,
                   int signal, int depth)
{
    enum part *part = &cast->parts[process - cast->processes.all.items];
    if (process->state == 'Z' || depth > MAX_WRAPPER_DEPTH)
        return false;
    bool starting = shell && (!signal || catches(shell, signal)) && is_starting(cast, process);
    enum kind kind = kind_of(process);
    bool handled = signal && !starting && handles(cast, process, kind, signal);
    if (signal ? kind == KIND_PLAIN && handled
               : starting || kind == KIND_PLAIN || kind == KIND_FILTER) {
        *part = PART_PROGRAM;
        return true;
    }
    bool found = false;
    EACH (child, cast->processes.all)
        if (child->parent == process->pid)
            found |= assign(cast, child, kind == KIND_SHELL ? process : NULL, signal, depth + 1);
    if (kind == KIND_SHELL && handled)
        *part = PART_TRAPPING_SHELL;
    else if (found && (kind == KIND_SHELL || only_waits(cast, process)))
        *part = PART_WAITER;
    return found;
}

struct cast cast_new(void)
{
    struct cast cast = {.processes = tree_list((struct tree_selection){0})};
    cast.parts = must_allocate(cast.processes.all.count + 1, sizeof(*cast.parts));
    return cast;
}

/* With zero for the signal, whatever is no shell or launcher counts as handling it. */
void program_find(struct cast *cast, pid_t first, int signal)
{
    pid_t self = getpid();
    EACH (process, cast->processes.all)
        if (first ? process->pid == first : process->parent == self)
            assign(cast, process, NULL, signal, 0);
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

static bool signal_part(const struct cast *cast, enum part part, int signal)
{
    bool sent = false;
    EACH (process, cast->processes.all)
        if (cast_part(cast, process) == part)
            sent |= kill(process->pid, signal) == 0;
    return sent;
}

static void signal_program(struct cast *cast, pid_t first, int signal)
{
    program_find(cast, first, signal);
    bool handled = signal_part(cast, PART_PROGRAM, signal);
    /* With no program to take it, a bash that may have a trap is the one that could survive it. */
    if (!handled) {
        cast->believes_bash = true;
        program_find(cast, first, signal);
    }
    bool trapped = signal_part(cast, PART_TRAPPING_SHELL, signal);
    /* Shells catch SIGINT with or without a trap, and then wait for their command to get it too. */
    if (handled || (trapped && signal != SIGINT))
        return;
    program_find(cast, first, 0);
    if (!signal_part(cast, PART_PROGRAM, signal) && !trapped)
        kill(first, signal);
}

void program_signal(pid_t first, int signal)
{
    if (signal == SIGKILL || signal == SIGSTOP || signal == SIGCONT) {
        tree_signal(signal, (struct tree_selection){.group = first});
    } else if (first) {
        struct cast cast = cast_new();
        signal_program(&cast, first, signal);
        cast_free(&cast);
    }
}
