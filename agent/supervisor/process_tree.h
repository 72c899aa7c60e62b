/*
 * The descendants of this process. A child subreaper loses none of them, whatever they do to detach
 * themselves: it has no descendant left exactly when it has no child left.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct tree_selection {
    /* If not zero, a process group that is signalled as one, so that no fork of it is missed. */
    pid_t group;
    /* If not NULL, says which children to leave alone, with their descendants. */
    bool (*spare)(void *context, pid_t child);
    void *context;
};

/*
 * Sends the signal once to each descendant, and returns how many there were, unreaped ones
 * included. One that is forked meanwhile can be missed, so whoever kills calls again until none is
 * left. A stopped one is continued, so that it can act on the signal.
 */
uint32_t tree_signal(int signal, struct tree_selection selection);
