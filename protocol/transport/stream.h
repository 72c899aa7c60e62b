/*
 * Whole messages over a stream socket, each after four bytes that give its size. All of it runs on
 * the loop's thread, and no handler runs inside a call to one of these functions.
 */
#pragma once

#include "common/list.h"

#include <ev.h>
#include <stdbool.h>

struct stream_handlers {
    /* The bytes are valid during the call. */
    void (*message)(void *context, struct bytes bytes);
    /* The peer left or sent too large a message, or memory ran out. It must close the stream. */
    void (*ended)(void *context);
};

/*
 * Takes over the descriptor, which must not block, even if it gives NULL for lack of memory. A
 * stream that `serves` reads nothing while its peer has not taken what was sent.
 */
struct stream *stream_open(struct ev_loop *loop, int descriptor, bool serves,
                           const struct stream_handlers *handlers, void *context);

void stream_send(struct stream *stream, struct bytes bytes);

/* No handler is called after this, and it may be called from one. */
void stream_close(struct stream *stream);
