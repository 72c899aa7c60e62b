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
    const char *node_folder;
    uint16_t port;
    char folder[64];
    char account[MAX_NAME_BYTES + 1]; /* empty for the administrator's job */
};

/* False for a job of one rank, which is a world by itself, and for one that unsets the server. */
bool mpi_is_wanted(const struct rank_start *start);

/*
 * For every rank. If another rank submitted its job, that one's private folder may be on its
 * PYTHONPATH. Once the folder is gone, any user could make one of that name and put code in it.
 */
struct text_list mpi_drop_inherited(const struct text_list *environment, struct arena *arena);

/* The rank's environment with the variables added, but for those that the job sets or unsets. */
struct text_list mpi_environment(const struct mpi_place *place, const struct rank_start *start,
                                 struct private_folder *private_folder, struct arena *arena);
