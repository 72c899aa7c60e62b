/* The pipe to rank 0's standard input. Nothing is buffered here: a full pipe slows the client. */
#pragma once

#include "protocol/queries.h"

#include <ev.h>

struct input {
    int pipe;       /* -1 once it is closed, or if there is none */
    int64_t offset; /* of the next byte */
    ev_io room;     /* its owner sets the callback, which must stop it */
};

/* `reader` is the rank's end, which the caller closes. */
bool input_open(struct input *input, int *reader, struct error *error);
void input_take_over(struct input *input, int pipe, int64_t offset);
void input_close(struct input *input, struct ev_loop *loop);

/* Writes what fits. If that is not all, starts the watcher `room`. */
struct input_taken input_write(struct input *input, struct ev_loop *loop,
                               const struct write_input *request);
