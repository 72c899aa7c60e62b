/*
 * How an agent and gangway-mpi talk. The agent opens a door, a loopback port, for each world that
 * has more than one rank: an attempt's ranks, or those of one of its roles. When a rank first
 * knocks, it starts gangway-mpi and hands it the door, that connection, and a packet socket. The
 * orders come on the socket, news goes back on it, and its end tells gangway-mpi that the ranks are
 * gone. After a restart the agent sends the orders again, for the sake of their address.
 *
 * A server outlives a restart, so all of this falls under BOARD_VERSION.
 */
#pragma once

#include "protocol/model.h"

#define MPI_PROGRAM "gangway-mpi"

/* In PMIx's words, the server is rank 0 of this namespace. */
#define MPI_SERVER_NAME "gangway-mpi"

/* Open MPI 5 takes a refusal for "run alone", so that must fail the rank. */
#define MPI_REFUSAL                                                                              \
    "libpmix refused a rank's MPI_Init: it must run under the user and group ids that it began " \
    "with, and keep its PMIX_* variables"

enum {
    MPI_SOCKET_DESCRIPTOR = 3,
    MPI_DOOR_DESCRIPTOR,
    MPI_FIRST_CONNECTION_DESCRIPTOR,
    MAX_MPI_ORDERS_BYTES = 4 * MAX_PATH_BYTES,
};

/* clang-format off */
SCHEMA_STRUCT(mpi_orders,
    (ID, job, ),
    (COUNT, attempt, UINT32_MAX),
    (TEXT, node, MAX_NAME_BYTES),
    (TEXT, folder, MAX_PATH_BYTES), /* to make, for the ranks' shared memory and session files */
    (TEXT, address, MAX_PATH_BYTES),
    (TEXT, token, MAX_PATH_BYTES),    /* for a user's job, the job's own */
    (TEXT, account, MAX_NAME_BYTES),  /* to become first, if any */
    (COUNT, first_rank, MAX_BUNDLES)); /* the job's rank that is the world's rank 0 */
/* clang-format on */

/*
 * A rank may end before the server has read its last words: MPICH waits for no answer to MPI_Abort,
 * and libpmix only briefly for one to MPI_Finalize. So each JOINED is followed by a FINALIZED, an
 * ABORTED or a LEFT, which the agent waits for.
 */
struct mpi_news {
    enum {
        MPI_NEWS_GREETED, /* by a rank that has yet to be recognised, and then is JOINED */
        MPI_NEWS_JOINED,
        MPI_NEWS_FINALIZED,
        MPI_NEWS_ABORTED, /* with `code` */
        MPI_NEWS_FAILED,  /* the ranks cannot go on, for the reason in `text` */
        MPI_NEWS_LEFT,    /* its connection has ended without MPI_Finalize */
    } kind;
    uint32_t rank; /* in the world */
    int code;
    char text[512];
};

struct mpi_name {
    char text[64];
};

/* The PMIx namespace of a world, which is also its PMI key-value space. */
struct mpi_name mpi_namespace(struct id job, uint32_t attempt, uint32_t first_rank);

/* A node's name as a host name. PMIx would cut one at a dot, and split it at a comma. */
struct mpi_name mpi_host_name(const char *node);
