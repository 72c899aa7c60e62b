/* The agent's parent. It turns a crash of the agent into a goodbye, so nobody has to guess. */
#pragma once

#include "protocol/start_messages.h"

#include <signal.h>

enum {
    /* The agent failed, but left nothing for the sentinel to do. No sanitizer exits with this. */
    AGENT_EXIT_GAVE_UP = 3,
};

/* These must be blocked. */
sigset_t sentinel_signals(void);

/* Returns true once every process that an earlier agent of this folder started is gone. */
bool sentinel_await_earlier_ranks(const struct agent_settings *settings, struct error *error);

/* Returns when the agent and all of its ranks are gone: true if it was asked to stop, and did. */
bool sentinel_watch(struct agent_settings *settings, pid_t agent, int lifeline,
                    struct arena *arena);
