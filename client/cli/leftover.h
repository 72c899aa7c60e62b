/*
 * The group or detached job that this command makes. If the command fails or is interrupted while
 * that exists, or may, it says so, with the command that removes it.
 */
#pragma once

#include "client/include/gangway.h"

enum leftover_kind {
    LEFTOVER_GROUP,
    LEFTOVER_JOB,
};

/* `making` has just been started. */
void leftover_expect(enum leftover_kind kind, const gangway_call *making);

/* Any call that has finished. That which was expected settles whether the thing exists. */
void leftover_take_result(gangway_call *call);

void leftover_is_gone(void);

/* Safe in a signal handler. */
void leftover_tell(void);

/* Catches SIGINT, SIGTERM and SIGHUP, unless they are ignored. */
void catch_interruptions(void (*handler)(int number));

/* The handler that leftover_expect sets: tells, and dies of the signal. */
void leftover_interrupt(int number);
