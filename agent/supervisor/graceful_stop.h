/*
 * Sends a rank's processes SIGTERM in an order that lets the program save its work:
 *
 * 1. The program gets it, and the shells that trap it. The other shells above the program, and
 *    wrappers that only wait for it, are paused: dead, they could take it with them, and alive they
 *    would go on to their next command.
 * 2. When the program has exited, the paused ones get it.
 * 3. A moment later, in which a `tee` or a launcher ends by itself, the same begins again for any
 *    program among those that are left: the first may have been a wrapper that only exited.
 * 4. When there is none, all the rest get it, except what a shell's trap has started meanwhile.
 *    That waits a while for any filter that is still busy with the program's last output.
 *
 * SIGKILL at the end of the grace time is the caller's business.
 */
#pragma once

#include "agent/supervisor/program.h"

/* A zeroed one has not begun. */
struct graceful_stop {
    enum {
        STOP_NOT_BEGUN,
        STOP_AWAITS_PROGRAM,
        STOP_AWAITS_HELPERS
    } stage;
    struct processes original; /* as they were at the first step */
    bool *told;                /* for each of those, whether it has had the signal */
    struct cast cast;          /* of the present round */
    int64_t filters_until_us;
};

/*
 * Takes the next step if it can, and returns when to call again, which is NEVER_US after the last.
 * `input` is the inode of the rank's standard input.
 */
int64_t graceful_stop_step(struct graceful_stop *stop, pid_t first, bool terminal, ino_t input,
                           int64_t now_us);
