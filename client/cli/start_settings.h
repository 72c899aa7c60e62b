/* From the flags of `gangway start` to the daemons' settings. Bad input ends the command. */
#pragma once

#include "client/cli/command.h"
#include "protocol/start_messages.h"

extern const struct flag head_flags[];
extern const struct flag node_flags[];

/* Each leaves the folder, the token and the coordinator's address to the caller. */
struct coordinator_settings read_head_flags(struct invocation *invocation);
struct agent_settings read_node_flags(struct invocation *invocation);

/* Quits if any flag of the set was given. `why` follows its name. */
void refuse_flags(const struct invocation *invocation, const struct flag *set, const char *why);
