/*
 * How a daemon's process goes on as another program. It executes that program, so it keeps its id,
 * its children and the descriptors that it names; its state goes along in a file in memory.
 *
 * A program can find that it has been handed the state in three ways:
 *
 *     TRIAL      in a child, without the descriptors: it says whether it could go on, and exits
 *     TAKE_OVER  in the daemon's process: it goes on, or else goes back to the earlier program
 *     RETURN     it is that earlier program, and goes on with what it had handed over
 *
 * The two programs may be of any releases, in either order. So a field is never renamed, and one
 * may be added only if its zero keeps the old meaning and a reader can do without it. Any other
 * change raises the version of the daemon's state.
 */
#pragma once

#include "common/memory.h"
#include "protocol/restart/request.h"

/* clang-format off */
SCHEMA_STRUCT(handover,
    (STRUCT, request, restart_request),
    (MAYBE_INT, caller, ),          /* the connection to `gangway restart` */
    (COUNT, earlier, INT32_MAX),    /* a descriptor of the program that hands over */
    (INDEXES, descriptors, ),
    (COUNT, version, UINT32_MAX),   /* of: */
    (BYTES, state, ));
/* clang-format on */

/* The state of one kind of daemon, and the versions of it that this release writes and reads. */
struct state_format {
    const struct schema *schema;
    uint32_t version;
    uint32_t oldest_version;
};

/* What a daemon hands over. */
struct parcel {
    const struct state_format *format;
    const void *state;
    VECTOR(uint32_t) descriptors;
    struct arena arena; /* for the state's parts */
};

/* Has the descriptor stay open under its number, which it returns. Accepts -1. */
int parcel_keep(struct parcel *parcel, int descriptor);
void parcel_free(struct parcel *parcel);

struct trial {
    int pid; /* and its process group */
    int output;
};

bool trial_start(const struct restart_request *request, const struct parcel *parcel,
                 struct trial *trial, struct error *error);

/* For a trial that has ended with this wait status. Closes `output`. */
bool trial_judge(struct trial *trial, int status, struct error *error);

/* Executes `path`, under the name in the request. Returns only if that failed. `caller` may be -1.
 */
void handover_execute(const char *path, const struct restart_request *request, int caller,
                      struct parcel *parcel, struct error *error);

/* The side of the program that is started. */
enum arrival_kind {
    ARRIVAL_NONE, /* by `gangway start` */
    ARRIVAL_TRIAL,
    ARRIVAL_TAKE_OVER,
    ARRIVAL_RETURN,
};

struct arrival {
    enum arrival_kind kind;
    struct handover handover;
    int file;
};

/*
 * Call it before any thread is made. Ends the process if the handover cannot be read at all. After
 * TAKE_OVER, a crash before arrival_settle has the effect of arrival_fail.
 */
struct arrival arrival_find(struct arena *arena);

bool arrival_read_state(const struct arrival *arrival, const struct state_format *format,
                        struct arena *arena, void *state, struct error *error);

_Noreturn void arrival_pass_trial(void);

/*
 * Says why this program cannot go on. After TAKE_OVER it returns to the earlier one, and must have
 * changed nothing that was handed over. Otherwise the process ends.
 */
_Noreturn void arrival_fail(const struct arrival *arrival, const struct error *why);

/* From here on there is no way back. Returns the connection on which an answer is owed, or -1. */
int arrival_settle(const struct arrival *arrival);
