/*
 * A node's restart. The agent has the new program tried, and then becomes it. The supervisors and
 * MPI servers stay its children and keep their sockets, so they notice nothing. Once it has taken
 * over, it has the sentinel become the same program, and answers the command when it has rejoined.
 */
#pragma once

#include "agent/core/handover.h"
#include "agent/shell/health.h"
#include "agent/shell/network.h"
#include "agent/shell/program.h"
#include "agent/shell/ranks.h"
#include "protocol/restart/handover.h"

/* clang-format off */
SCHEMA_STRUCT(handed_agent,
    (BOOL, in_session, ),
    (STRUCT, core, handed_core),
    (STRUCT, ranks, handed_ranks),
    (STRUCT, output, handed_output),
    (STRUCT, health, health_setup),
    (LIST, ports, handed_port),
    (LIST, programs, handed_program));

/* The state of either process. */
SCHEMA_STRUCT(handed_node,
    (STRUCT, settings, agent_settings),
    (COUNT, lock, INT32_MAX),
    (COUNT, lifeline, INT32_MAX),
    (MAYBE, agent, handed_agent),  /* from the agent */
    (COUNT, agent_pid, INT32_MAX)); /* from the sentinel */
/* clang-format on */

extern const struct state_format node_state_format;

/* Makes the parcel's state, with what both processes hand over. */
struct handed_node *restart_pack(const struct agent_settings *settings, int lifeline,
                                 struct parcel *parcel);

/* Reads the state, and gives it the new address. A trial ends in here, and so does a failure. */
struct handed_node *restart_arrive(const struct arrival *arrival, struct arena *arena);

/* The answer that the new agent owes the command. A zeroed one owes none. */
struct restart_debt {
    int caller;
    bool awaits_sentinel;
    ev_timer patience; /* active while it is owed */
};

/* For an agent that has taken over: tells the sentinel to follow. */
void restart_settle(struct restart_debt *debt, struct ev_loop *loop, const struct arrival *arrival,
                    int lifeline);

/* Call it in each turn. `link_error` says why there is no connection, if that is known. */
void restart_answer_when_due(struct restart_debt *debt, struct ev_loop *loop, bool alive,
                             const struct error *link_error);

/*
 * For the sentinel. If the agent has told it to, it becomes the agent's program, with the agent's
 * address, and does not return unless that fails.
 */
void restart_follow_agent(struct agent_settings *settings, pid_t agent, int lifeline,
                          struct arena *arena);

/* The sentinel's word that it has followed, or never will. */
void restart_tell_agent(int lifeline);
