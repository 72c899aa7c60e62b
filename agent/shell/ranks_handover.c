/* How an agent that restarts hands its running ranks to the next program. */
#include "agent/shell/ranks_state.h"

#include <signal.h>
#include <stdio.h>

struct handed_ranks ranks_hand_over(const struct ranks *ranks, struct parcel *parcel)
{
    struct handed_ranks handed = {
        .ranks.items =
            ARENA_NEW(&parcel->arena, struct handed_rank, HASH_CNT(by_key, ranks->by_key)),
        .worlds = mpi_hand_over(ranks->mpi, parcel),
        .exiting = {(uint32_t *)ranks->exiting.items, ranks->exiting.count},
        .open_files = ranks->open_files,
    };
    for (const struct rank *rank = ranks->by_key; rank; rank = rank->by_key.next) {
        handed.ranks.items[handed.ranks.count++] = (struct handed_rank){
            .round = rank->key.round,
            .rank = rank->key.rank,
            .attempt = rank->name.attempt,
            .cluster = rank->name.cluster,
            .supervisor = (uint32_t)rank->supervisor,
            .board = (uint32_t)parcel_keep(parcel, rank->board_file),
            .board_version = rank->board->version,
            .socket = (uint32_t)parcel_keep(parcel, rank->socket.fd),
            .input = parcel_keep(parcel, rank->input.pipe),
            .input_offset = rank->input.offset,
            .mpi = mpi_member_hand_over(&rank->mpi),
            .fence_after_us = rank->fence_after_us,
            .lost_status = {chain_holds(&ranks->lost, &rank->in_lost), rank->lost_status},
            .private_folder = rank->private_folder,
            .account = rank->account,
            .has_ended = rank->has_ended,
        };
    }
    return handed;
}

bool ranks_can_take_over(const struct handed_ranks *handed, struct error *error)
{
    EACH (rank, handed->ranks)
        if (rank->board_version < OLDEST_BOARD_VERSION || rank->board_version > BOARD_VERSION)
            return fail(error, ERROR_REFUSED,
                        "rank %u of job %s was started by a release that is too %s for it: let "
                        "that job end first",
                        rank->rank, id_short_text(rank->round.job).text,
                        rank->board_version > BOARD_VERSION ? "new" : "old");
    return true;
}

/* Nudges that were sent meanwhile are still in its socket. */
static bool take_over(struct ranks *ranks, const struct handed_rank *handed, struct error *error)
{
    struct board *board = board_map((int)handed->board);
    if (!board)
        return fail(error, ERROR_FAILED, "cannot share memory with a supervisor: %m");
    struct rank *rank = rank_new(ranks, (struct rank_key){handed->round, handed->rank},
                                 handed->cluster, handed->attempt);
    rank->supervisor = (pid_t)handed->supervisor;
    rank->has_ended = handed->has_ended;
    rank->board = board;
    rank->board_file = (int)handed->board;
    rank->fence_after_us = handed->fence_after_us;
    snprintf(rank->private_folder, sizeof(rank->private_folder), "%s", handed->private_folder);
    snprintf(rank->account, sizeof(rank->account), "%s", handed->account);
    input_take_over(&rank->input, (int)handed->input, handed->input_offset);
    mpi_member_take_over(ranks->mpi, &rank->mpi, handed->rank, &handed->mpi);
    room_readmit(&ranks->output->room, &rank->tenant, &board->output);
    rank_follow(rank, (int)handed->socket, handed->lost_status);
    return true;
}

bool ranks_take_over(struct ranks *ranks, const struct handed_ranks *handed, struct error *error)
{
    if (!ranks_can_take_over(handed, error))
        return false;
    ranks->open_files = handed->open_files;
    EACH (pid, handed->exiting)
        VECTOR_PUSH(ranks->exiting, (pid_t)*pid);
    mpi_take_over(ranks->mpi, &handed->worlds);
    EACH (rank, handed->ranks)
        if (!take_over(ranks, rank, error))
            return false;
    /* The earlier program may have got the signal for a child, and not have reaped it. */
    raise(SIGCHLD);
    return true;
}
