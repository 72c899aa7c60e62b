/* The daemons that this `gangway start` has spawned, until it leaves them or they end. */
#pragma once

#include "protocol/start_messages.h"

#include <limits.h>

/* In the order in which they are stopped. */
enum child {
    CHILD_AGENT,
    CHILD_COORDINATOR,
    CHILD_COUNT,
};

struct children {
    bool foreground;
    int signals;           /* a signalfd */
    int pids[CHILD_COUNT]; /* zero if there is none */
};

/* Its program, which is installed beside this command. */
bool child_program(enum child child, char path[static PATH_MAX], struct error *error);

/* From here on SIGINT, SIGTERM and SIGHUP are read, so that they leave nothing half started. */
struct children children_begin(bool foreground);

/* Starts one and waits until it is ready. A signal meanwhile stops all and ends the command. */
bool children_start(struct children *children, enum child child, const void *settings,
                    const char *folder, struct readiness *readiness, struct error *error);

/* Returns when they have ended. */
void children_stop(struct children *children);

/* For --block: waits for their end or for a signal, and gives the command's exit status. */
int children_supervise(struct children *children);
