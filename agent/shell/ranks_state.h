/* What ranks.c shares with ranks_handover.c. */
#pragma once

#include "agent/shell/input.h"
#include "agent/shell/ranks.h"
#include "agent/shell/starter.h"
#include "agent/supervisor/board.h"
#include "common/chain.h"

#include <uthash.h>

struct rank {
    struct ranks *ranks;
    struct rank_key key;
    struct attempt_name name;
    pid_t supervisor;
    bool has_ended; /* it then lasts only until its MPI server has read its last words */
    struct board *board;
    int board_file;                   /* for the agent that follows a restart */
    char account[MAX_NAME_BYTES + 1]; /* these two are empty unless it is a user's */
    char private_folder[80];
    uint32_t marked_files; /* of output that it had begun when its folder was last marked */
    ev_io socket;
    struct input input;
    struct mpi_member mpi;
    struct room_tenant tenant;
    struct watched watched;
    int64_t fence_after_us; /* zero unless it is fenced */
    int lost_status;        /* how its supervisor died, if that was before the rank */
    struct chain_link in_lost;
    UT_hash_handle by_key;
    UT_hash_handle by_supervisor;
};

struct ranks {
    struct ev_loop *loop;
    const struct agent_settings *settings;
    struct output_store *output;
    struct watch *watch;
    struct rank_handlers handlers;
    struct starter starter;
    struct mpi *mpi;
    char folder_prefix[40];
    int64_t open_files;
    struct chain lost; /* their supervisors are dead, and their processes may not be */
    struct rank *by_key;
    struct rank *by_supervisor;
    VECTOR(pid_t) exiting; /* supervisors whose ranks have ended */
    ev_child children;
    ev_timer sweep;
};

struct rank *rank_new(struct ranks *ranks, struct rank_key key, struct id cluster,
                      uint32_t attempt);

/* From now on, until it has ended. It has its board and its supervisor. */
void rank_follow(struct rank *rank, int socket, struct maybe_int lost_status);
