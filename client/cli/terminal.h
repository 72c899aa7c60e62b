/* The caller's side of an attached job: its standard input and its terminal. For any thread. */
#pragma once

#include "client/include/gangway.h"

/* False for /dev/null, which a rank can have without our help. */
bool input_is_worth_sending(void);

/*
 * Sends standard input to rank 0 from a thread of its own. With `raw`, a terminal passes on every
 * key, Ctrl-C too; `other_ranks` keeps its newlines working for ranks that have no terminal.
 */
void input_forward(gangway_streams *streams, bool raw, bool other_ranks);

bool terminal_is_raw(void);

/* Undoes raw mode, for good. */
void terminal_restore(void);

/* Zero without a terminal. */
void terminal_size(uint16_t *rows, uint16_t *columns);

/* Starts a detached thread, or quits. */
void thread_start(void *(*run)(void *), void *context);
