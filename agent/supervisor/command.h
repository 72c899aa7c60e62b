/* Starts a rank's first process. */
#pragma once

#include "agent/supervisor/board.h"
#include "agent/supervisor/login.h"

#include <sys/types.h>

struct command_process {
    pid_t pid;      /* it leads a session and a process group */
    int streams[2]; /* to read, by enum stream; a terminal is the first, and there is no second */
    const char *cgroup; /* its folder, or NULL if it has none of its own */
    int copy_socket;    /* on which a user's rank sends its --output file, or -1 */
    ino_t input;        /* of its standard input */
};

/*
 * Forks, and never waits for the user's paths: a command that cannot start says why on its own
 * standard error and exits with 126 or 127. The caller must not have started a thread yet.
 *
 * `login` is NULL for the administrator's rank. Nothing that a job says is heeded, its variables
 * and paths least of all, until the process has become that user.
 */
bool command_start(const struct rank_orders *orders, const struct login *login, struct board *board,
                   const char *copy_path, struct command_process *process, struct error *error);
