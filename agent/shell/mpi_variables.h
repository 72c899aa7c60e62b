/* The variables by which an MPI library finds its rank and its server. */
#pragma once

#include "agent/core/agent.h"
#include "agent/supervisor/board.h"

/* Where one attempt's server is, or will be, on this node. */
struct mpi_place {
    struct id job;
    uint32_t attempt;
    uint32_t first_rank;
    const char *node;
    uint16_t port;
    char folder[64];
    char account[MAX_NAME_BYTES + 1]; /* empty for the administrator's job */
};

/* False for a job of one rank, which is a world by itself, and for one that unsets the server. */
bool mpi_is_wanted(const struct rank_start *start);

/* Adds them to the rank's environment, but for those that the job sets or unsets. */
bool mpi_add_variables(const struct mpi_place *place, const struct rank_start *start,
                       struct rank_orders *orders, struct arena *arena, struct error *error);
