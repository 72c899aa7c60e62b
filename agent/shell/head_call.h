/* One message to the coordinator and its answer, for a process that has no loop running. */
#pragma once

#include "protocol/message.h"
#include "protocol/start_messages.h"

/* Dials for some seconds. The answer is in `arena`. */
bool head_call(const struct agent_settings *settings, struct id sender,
               const struct message *message, struct arena *arena, struct envelope *answer,
               struct error *error);
