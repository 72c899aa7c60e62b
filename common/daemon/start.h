/*
 * How a command starts a daemon. It hands over the settings through a socket, so that no secret is
 * in an argument list, and the daemon answers once. Both are plain bytes here.
 */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "common/list.h"

#include <spawn.h>

struct daemon_child {
    int pid;
    int answer; /* readable when the daemon has answered or ended */
};

/*
 * The daemon inherits no descriptor, signal mask or ignored signal. A detached one gets a session
 * of its own, / as its directory and /dev/null for its output.
 */
bool daemon_start(const char *program, struct bytes settings, bool detached,
                  struct daemon_child *child, struct error *error);

/* As posix_spawn, but with no signal blocked or ignored. */
int daemon_spawn_afresh(pid_t *pid, const char **arguments, const char **environment,
                        const posix_spawn_file_actions_t *actions, bool own_session);

/* Waits for the answer and closes its descriptor. False if the daemon ended without one. */
bool daemon_take_answer(struct daemon_child *child, struct arena *arena, struct bytes *answer);

/* The daemon's side. False if no command sent any. */
bool daemon_take_settings(struct arena *arena, struct bytes *settings);

/* Only the first answer is sent. */
void daemon_answer(struct bytes answer);

/*
 * For the signals that ask a job to save or report, as Slurm sends them to a whole process group,
 * and that would kill a process which does not expect them.
 */
void daemon_ignore_stray_signals(void);
