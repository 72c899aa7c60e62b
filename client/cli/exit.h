/*
 * How a command complains and ends. It is a short-lived process, so its helpers end it on an error
 * instead of returning one.
 */
#pragma once

#include "client/include/gangway.h"
#include "common/error.h"
#include "protocol/model.h"

/* Besides these, a job's: see protocol/model.h. */
enum {
    EXIT_DONE = 0,
    EXIT_REFUSED = 1,
    EXIT_INVALID = 2,
    EXIT_UNREACHABLE = 3,
};

int status_for(enum gangway_code code);

/* Writes "gangway: ..." and a newline to standard error, made printable. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* These complain and exit, with the status that belongs to the error. */
_Noreturn void quit(const struct error *error);
_Noreturn void quit_with(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For `require(parse_x(..., &error), &error)`. */
static inline void require(bool done, const struct error *error)
{
    if (!done)
        quit(error);
}

/* Gives up what the command owns in the cluster, checks that its output was written, and exits. */
_Noreturn void leave(int status);

/* Names the client that leave() disconnects. */
void disconnect_on_leaving(gangway_client *client);

/* Starts a detached thread, or quits. */
void thread_start(void *(*run)(void *), void *context);
