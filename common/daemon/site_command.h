/* Runs a command that an operator has given a daemon: by `sh -c`, and under a time limit. */
#pragma once

#include "common/list.h"

#include <ev.h>
#include <stdbool.h>
#include <sys/types.h>

enum {
    SITE_COMMAND_TAIL_BYTES = 4096,
};

struct site_command;

/* `failure` is NULL, or the last line that it printed, or else how it ended. May free the command.
 */
typedef void site_command_ended(struct site_command *command, const char *failure);

/* Embed it, zeroed. It can be run again once it has ended. */
struct site_command {
    pid_t pid; /* zero once it has been reaped, which may be after its end was told */
    struct ev_loop *loop;
    site_command_ended *ended;
    int64_t limit_ms;
    int start_error;
    ev_child child;
    ev_io output;
    ev_timer limit;
    char tail[SITE_COMMAND_TAIL_BYTES + 1];
    size_t tail_size;
};

/*
 * `ended` is called once, and never from within this call. By then the command's process group has
 * had SIGKILL. `variables` are added to this process's own, as NAME=VALUE. The loop must be libev's
 * default one.
 */
void site_command_run(struct site_command *command, struct ev_loop *loop, const char *text,
                      const struct text_list *variables, int64_t limit_ms,
                      site_command_ended *ended);

/* Kills it, if it runs, and lets go of it for good. `ended` is not called. */
void site_command_forget(struct site_command *command);
