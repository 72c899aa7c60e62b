/*
 * How an agent and the supervisor of one rank talk. They share a board, which is a little memory
 * with the rank's orders at its end, and a socket on which either nudges the other to look at it.
 * So neither ever waits for the other, and each can read the other's last words. The end of the
 * socket tells a supervisor that its agent is dead.
 *
 * A supervisor outlives the restarts of its agent, so the two may be of different releases. A field
 * may be added at the end of the board, if either side can do without it: the room for it is there
 * in every release, and holds zeros. Any other change to the board, to the files of a rank's output
 * or to agent/mpi/contract.h raises BOARD_VERSION, and the agent goes on serving the older boards.
 */
#pragma once

#include "agent/supervisor/output_account.h"
#include "agent/supervisor/usage_account.h"
#include "common/private_folders.h"
#include "protocol/agent_messages.h"

#include <assert.h>
#include <stdatomic.h>

#define SUPERVISOR_PROGRAM "gangway-supervisor"
#define PRIVATE_TOKEN_FILE "token"

enum {
    SUPERVISOR_SOCKET_DESCRIPTOR = 3,
    SUPERVISOR_BOARD_DESCRIPTOR,
    SUPERVISOR_INPUT_DESCRIPTOR, /* a pipe, if the launch has `input` */
    SUPERVISOR_DESCRIPTORS_END,
};

enum {
    BOARD_VERSION = 1,
    OLDEST_BOARD_VERSION = 1, /* that the agent can take over */
    BOARD_BYTES = 8192,       /* the orders begin here */
};

/* clang-format off */
SCHEMA_STRUCT(confinement,
    (TEXT, cgroup, MAX_PATH_BYTES),         /* the folder to make for the rank, if there is to be one */
    (INT, cpu_weight, ),
    (INT, reserved_memory, ),
    (INT, most_threads, ));                 /* with more it is killed */

/* See private_folder.h. */
SCHEMA_STRUCT(private_folder, (TEXT, path, MAX_PATH_BYTES), (TEXT, token, MAX_MESSAGE_BYTES));

SCHEMA_STRUCT(rank_orders,
    (STRUCT, launch, launch),               /* with the whole environment, for this rank alone */
    (ID, job, ),
    (COUNT, attempt, UINT32_MAX),
    (COUNT, rank, MAX_BUNDLES),
    (TEXT, lock_file, MAX_MESSAGE_BYTES),
    (TEXT, identity_file, MAX_MESSAGE_BYTES), /* must be on disk before the rank begins */
    (TEXT, output_folder, MAX_MESSAGE_BYTES), /* gets the rank's segments */
    (STRUCT, confinement, confinement),
    (STRUCT, private_folder, private_folder), /* if the launch has an account */
    (TEXT, needed_file, MAX_MESSAGE_BYTES), /* if any: an installed one, which the rank must read */
    (INT, open_files, ));                   /* the soft limit that the agent was started with */
/* clang-format on */

enum stop_request {
    STOP_NOT_ASKED,
    STOP_WITH_GRACE,
    STOP_AT_ONCE,
};

struct board {
    /* From the agent. */
    uint32_t version;
    uint32_t orders_size;
    _Atomic int64_t
        fence_us; /* needs no nudge: it only rises, and is read again before it is due */
    _Atomic enum stop_request stop;
    _Atomic uint64_t signals; /* see board_ask_signal */
    _Atomic uint16_t rows;
    _Atomic uint16_t columns;
    atomic_bool output_wanted; /* the supervisor clears it, and nudges, when it has written more */

    /* From the supervisor. A flag is set after the fields that follow it. */
    atomic_bool troubled;
    char trouble[512];
    _Atomic int64_t deadline_us; /* if not zero, when the kernel kills the supervisor */
    atomic_bool stuck;           /* SIGKILL has not ended this process: */
    uint32_t stuck_pid;
    char stuck_name[16];
    atomic_bool ended; /* every process of the rank is gone */
    enum lease_end end;
    uint32_t exit_code;
    uint32_t signal;
    int64_t ran_ms;
    char last_lines[2048]; /* of standard error */

    /* From the rank's first process, once it is in its directory and has tried the --output file.
     */
    atomic_bool copy_wanted;

    struct output_account output;
    struct usage_account usage;
};
static_assert(sizeof(struct board) <= BOARD_BYTES, "a board must end before its orders");

/* The agent's side: a board, and a descriptor for it that the caller closes. */
struct board *board_create(const struct rank_orders *orders, int *descriptor, struct error *error);
struct board *board_map(int descriptor); /* NULL, with errno */
void board_close(struct board *board);

/*
 * Asks for a signal, from 1 to 64, to be sent to the rank's program, as program.h describes. Nudge
 * afterwards. As in the kernel, a signal that is asked for again before it was sent is sent once.
 */
void board_ask_signal(struct board *board, int signal);

/* The supervisor's side. */
struct board *board_attach(int descriptor, struct arena *arena, struct rank_orders *orders,
                           struct error *error);

/* The next signal that was asked for, or zero. */
int board_take_signal(struct board *board);

void board_nudge(int socket);

/* Reads the nudges that have come. False if the other side is gone. */
bool board_take_nudges(int socket);
