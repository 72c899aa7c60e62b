/*
 * The agent's side of MPI: see agent/mpi/contract.h. Until a rank calls MPI_Init, an attempt costs
 * one listening socket. The agent also judges how MPI ranks end, since an exit code does not tell.
 */
#pragma once

#include "agent/core/agent.h"
#include "agent/shell/purger.h"
#include "common/chain.h"
#include "protocol/start_messages.h"

#include <ev.h>

/* One rank's part. A zeroed one has none. */
struct mpi_member {
    struct mpi_world *world;
    struct chain_link link;
    uint32_t rank;
    bool joined;
    bool unfinalized;
    uint32_t exit_code; /* if not zero, it has failed, for this reason: */
    char *reason;
};

/* Stops a rank that has failed. */
typedef void mpi_stop(struct mpi_member *member);

struct mpi *mpi_new(struct ev_loop *loop, const struct agent_settings *settings,
                    struct purger *purger, mpi_stop *stop);

/* Gives the rank's environment, with the variables that lead MPI to its server. */
bool mpi_enter(struct mpi *mpi, struct mpi_member *member, const struct rank_start *start,
               struct arena *arena, struct text_list *environment, struct error *error);

/* For a rank that has ended. It may turn `outcome` into a failure, with a detail in `arena`. */
void mpi_judge(struct mpi_member *member, struct rank_outcome *outcome, struct arena *arena);

void mpi_leave(struct mpi_member *member);

bool mpi_is_server(const struct mpi *mpi, pid_t child);
