/* Writes one rank's two streams to their segments, within the room that its account allows. */
#pragma once

#include "agent/supervisor/board.h"

struct keeper *keeper_new(const struct rank_orders *orders, struct output_account *account);

/* False, with errno, if some of it was dropped. Later bytes are tried again. */
bool keeper_write(struct keeper *keeper, enum stream stream, const char *data, size_t size);

/* Gives back what the agent no longer allows. True while there is more that it could give. */
bool keeper_trim(struct keeper *keeper);
