/*
 * Loading the supervisor's program costs as much as a short rank does. So during a burst of starts
 * the agent keeps one loaded, the spawner, which makes copies of itself.
 *
 * It is started with a SOCK_SEQPACKET socket where a supervisor has a stream. Each message on that
 * carries the descriptors of one supervisor. The copy is the agent's own child, answers with its
 * pid, and from then on is a supervisor like any other. One whose answer cannot be sent exits, so
 * an agent that has shut the socket and found no answer knows that no rank will begin.
 */
#pragma once

#define SPAWNER_NAME "gangway-spawner"

/* Returns in each copy, and at once if this process was started as a supervisor. */
void spawner_serve(void);
