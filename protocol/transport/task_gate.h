/*
 * Keeps nng's work on one of its task threads for as long as that one keeps up. A message takes a
 * chain of about twenty callbacks, and nng wakes another thread for each if one is idle, which
 * costs more than the callbacks do. nng has no setting for one thread, and needs more when many
 * handshakes come at once or one callback waits for another.
 */
#pragma once

/* Call it once nng has a socket; again does nothing. Not for a library, whose program may use nng.
 */
void task_gate_start(void);
