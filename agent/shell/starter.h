/* Starts supervisors: by their program, or in a burst by a spawner (agent/supervisor/spawner.h). */
#pragma once

#include "agent/shell/program.h"

#include <ev.h>

struct starter {
    struct ev_loop *loop;
    struct program program;
    uint32_t starts; /* in this burst, while it had no spawner */
    ev_timer lull;
    ev_child spawner; /* active while there is one */
    int socket;
};

bool starter_init(struct starter *starter, struct ev_loop *loop, struct error *error);

/* The next start is one of about so many. A burst that begins so has a spawner from the first. */
void starter_expect(struct starter *starter, uint32_t starts);

/* As program_start. Either way the supervisor is a child of this process. */
bool starter_start(struct starter *starter, const int *handed, int count, pid_t *pid,
                   struct error *error);

bool starter_owns(const struct starter *starter, pid_t child);

/* Leaves no process behind. */
void starter_end(struct starter *starter);
