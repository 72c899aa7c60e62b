/* The caller's terminal, while a job is attached. For any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * A raw terminal passes on every key, Ctrl-C too. `keeps_newlines` is for the output of ranks that
 * have no terminal. Nothing changes until the second call, which is made only in the foreground.
 */
void terminal_want_raw(bool keeps_newlines);
void terminal_make_raw_if_wanted(void);

bool terminal_is_raw(void);

/* Undoes raw mode, for good. */
void terminal_restore(void);

/* Zero without a terminal. */
void terminal_size(uint16_t *rows, uint16_t *columns);
