/* The standard input of an attached job. */
#pragma once

#include "client/include/gangway.h"

/* False for /dev/null, which a rank can have without our help. */
bool input_is_worth_sending(void);

/* Sends it to rank 0 from a thread of its own. */
void input_forward(gangway_streams *streams);
