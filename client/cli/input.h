/* The standard input of an attached job. */
#pragma once

#include "client/include/gangway.h"

/* False for /dev/null, which a rank can have without our help. */
bool input_is_worth_sending(void);

/*
 * Sends it to rank 0 from a thread of its own. Call this at the start of each attempt: a file is
 * read again then, and anything else is replayed by the library.
 */
void input_forward(gangway_streams *streams, uint32_t attempt);
