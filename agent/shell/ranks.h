/*
 * The agent's side of its supervisors. The agent is a child subreaper too: if a supervisor is
 * killed, what is left of its rank comes to the agent, which kills it before the lease may end.
 */
#pragma once

#include "agent/core/agent.h"
#include "agent/shell/mpi.h"
#include "agent/shell/output.h"
#include "agent/shell/watch.h"
#include "protocol/start_messages.h"

#include <ev.h>

/* They run from the loop, and never inside a call to one of these functions. */
struct rank_handlers {
    void *context;
    void (*ended)(void *context, struct rank_key key, const struct rank_outcome *outcome);
    void (*streams_moved)(void *context, struct id job);
    void (*stuck)(void *context, struct rank_key key, uint32_t pid, const char *name);
    /* True for a child that the agent has started for something else, and that is no orphan. */
    bool (*owns)(void *context, pid_t child);
};

/* `loop` is the default loop. It raises this process's limit on open files, but not the ranks'. */
struct ranks *ranks_new(struct ev_loop *loop, const struct agent_settings *settings,
                        struct output_store *output, struct watch *watch,
                        const struct rank_handlers *handlers, struct error *error);

/* When the agent exits, and no rank is left. */
void ranks_end(struct ranks *ranks);

/* These are as `agent_io` describes. */
bool ranks_start(struct ranks *ranks, const struct rank_start *start, struct error *error);
void ranks_stop(struct ranks *ranks, struct rank_key key, bool at_once);
int64_t ranks_last_output_us(const struct ranks *ranks, struct rank_key key);
void ranks_signal(struct ranks *ranks, struct rank_key key, int number);
void ranks_move_fences(struct ranks *ranks, int64_t contact_us);
struct input_taken ranks_write_input(struct ranks *ranks, const struct write_input *request);

/* Call it before reading: output that the read misses will then lead to `streams_moved`. */
void ranks_want_output(struct ranks *ranks, struct id job);

/* clang-format off */
SCHEMA_STRUCT(handed_rank,
    (STRUCT, round, round_key),
    (COUNT, rank, MAX_BUNDLES),
    (COUNT, attempt, UINT32_MAX),
    (ID, cluster, ),
    (COUNT, supervisor, INT32_MAX),
    (COUNT, board, INT32_MAX),
    (COUNT, board_version, UINT32_MAX),
    (COUNT, socket, INT32_MAX),
    (INT, input, ),                     /* or -1 */
    (INT, input_offset, ),
    (STRUCT, mpi, handed_member),
    (INT, fence_after_us, ),
    (MAYBE_INT, lost_status, ),
    (TEXT, private_folder, MAX_PATH_BYTES),
    (TEXT, account, MAX_NAME_BYTES),
    (BOOL, has_ended, ));               /* and waits only for its MPI server */

SCHEMA_STRUCT(handed_ranks,
    (LIST, ranks, handed_rank),
    (LIST, worlds, handed_world),
    (INDEXES, exiting, ),
    (INT, open_files, ));
/* clang-format on */

/* For a restart. Taking over changes nothing outside this process until the loop runs. */
struct handed_ranks ranks_hand_over(const struct ranks *ranks, struct parcel *parcel);
bool ranks_can_take_over(const struct handed_ranks *handed, struct error *error);
bool ranks_take_over(struct ranks *ranks, const struct handed_ranks *handed, struct error *error);
