/*
 * Sends a rank's processes SIGTERM in an order that lets the program save its work:
 *
 * 1. The program gets it, and the shells that trap it. The other shells above the program are
 *    paused: dead, they could take it with them, and alive they would go on to their next command.
 * 2. When the program has exited, the paused shells get it.
 * 3. A moment later, in which a `tee` or a launcher ends by itself, all the rest get it, except
 * what a shell's trap has started meanwhile.
 *
 * If no program handles SIGTERM, all get it at once. SIGKILL at the end of the grace time is the
 * caller's business.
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
    struct cast cast; /* as it was at the first step */
};

/* Takes the next step if it can, and returns when to call again, which is NEVER_US after the last.
 */
int64_t graceful_stop_step(struct graceful_stop *stop, pid_t first, bool terminal, int64_t now_us);
