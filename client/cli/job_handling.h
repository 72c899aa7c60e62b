/* Cancelling in bulk, for `gangway job cancel`. */
#pragma once

#include "client/cli/command.h"

/* `job cancel --mine` or `--user` */
int cancel_in_bulk(struct invocation *invocation);
