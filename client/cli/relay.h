/* Brings a job's output to this process's, for `run` and `job logs`. */
#pragma once

#include "client/cli/waiting.h"

struct relay {
    gangway_client *client;
    const char *job;
    gangway_streams *streams;
    bool follows;
    bool alone; /* there is known to be one rank */
    bool tagged;
    bool spares_stdout; /* everything goes to standard error */
    /* At the start of each attempt, before `started` is set. May be NULL. */
    void (*on_start)(struct relay *relay, uint32_t attempt);

    /* What happened. */
    bool started;
    bool incomplete;
    bool lost_stdout; /* of the last attempt */
    bool wrote_stderr;
    bool left_line_open; /* where standard error goes */
};

/* Returns when the streams end, and quits if they fail or the output cannot be written. */
void relay_output(struct relay *relay);
