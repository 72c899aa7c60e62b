/* Responses as the bytes that travel, so that one head can pass on whatever another serves. */
#pragma once

#include "common/list.h"

#include <ev.h>
#include <microhttpd.h>

/* The bytes are valid during the call. There are none if the server gave up. */
typedef void raw_done(void *context, struct bytes response);

/* Asks the server at the other end of `descriptor`, and closes that. `done` comes from the loop. */
void raw_fetch(struct ev_loop *loop, int descriptor, const char *target, raw_done *done,
               void *context);

/* Zero unless it is a response. */
unsigned raw_status(struct bytes response);

/* One that has a status, with all of its headers, but for its length, which is counted anew. */
void raw_queue(struct MHD_Connection *connection, struct bytes response);
