/*
 * The agent's side of MPI: see agent/mpi/contract.h. Until a rank calls MPI_Init, an attempt costs
 * one listening socket. The agent also judges how MPI ranks end, since an exit code does not tell.
 */
#pragma once

#include "agent/core/agent.h"
#include "agent/supervisor/board.h"
#include "common/chain.h"
#include "protocol/restart/handover.h"
#include "protocol/start_messages.h"

#include <ev.h>

/* One rank's part. A zeroed one has none. */
struct mpi_member {
    struct mpi_world *world;
    struct chain_link link;
    uint32_t rank;
    bool joined;
    bool unfinalized;
    uint32_t connections; /* of which the server has yet to tell the end */
    ev_timer wait;        /* active from the rank's end until the server has */
    uint32_t exit_code;   /* if not zero, it has failed, for this reason: */
    char *reason;
};

struct mpi_handlers {
    void (*stop)(struct mpi_member *member);  /* it has failed */
    void (*heard)(struct mpi_member *member); /* from the loop: see mpi_await */
};

struct mpi *mpi_new(struct ev_loop *loop, const struct agent_settings *settings,
                    struct mpi_handlers handlers);

/* Adds to the rank's orders the variables that lead MPI to its server. */
bool mpi_enter(struct mpi *mpi, struct mpi_member *member, const struct rank_start *start,
               struct rank_orders *orders, struct arena *arena, struct error *error);

/*
 * For a rank that has exited. True if its server may have yet to read its last words. `heard` is
 * then called when it has, or has had long enough.
 */
bool mpi_await(struct mpi_member *member);

/* For a rank that has ended. It may turn `outcome` into a failure, with a detail in `arena`. */
void mpi_judge(struct mpi_member *member, struct rank_outcome *outcome, struct arena *arena);

void mpi_leave(struct mpi_member *member);

bool mpi_is_server(const struct mpi *mpi, pid_t child);

/* clang-format off */
/* For a restart. A descriptor that there is not is -1. */
SCHEMA_STRUCT(handed_world,
    (ID, job, ),
    (COUNT, attempt, UINT32_MAX),
    (TEXT, folder, MAX_PATH_BYTES),
    (TEXT, account, MAX_NAME_BYTES),
    (COUNT, port, UINT16_MAX),
    (COUNT, unrecognised, UINT32_MAX),
    (INT, door, ),
    (BOOL, door_is_watched, ),
    (INT, first_connection, ),
    (INT, news, ),
    (COUNT, server, INT32_MAX),
    (BOOL, server_runs, ),
    (COUNT, first_rank, MAX_BUNDLES));

SCHEMA_STRUCT(handed_member,
    (TEXT, world, MAX_PATH_BYTES), /* its folder; empty if the rank is no member */
    (BOOL, joined, ),
    (BOOL, unfinalized, ),
    (COUNT, exit_code, 255),
    (TEXT, reason, MAX_SENTENCE_BYTES),
    (COUNT, connections, UINT32_MAX));
/* clang-format on */

struct handed_world_list mpi_hand_over(const struct mpi *mpi, struct parcel *parcel);
struct handed_member mpi_member_hand_over(const struct mpi_member *member);

/* The worlds come first. Their servers are told the coordinator's address, which may be new. */
void mpi_take_over(struct mpi *mpi, const struct handed_world_list *worlds);
void mpi_member_take_over(struct mpi *mpi, struct mpi_member *member, uint32_t rank,
                          const struct handed_member *handed);
