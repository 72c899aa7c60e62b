/*
 * A websocket dialler writes its request to upgrade, and then reads the answer. If the peer hangs
 * up between the two, nng 1.x never finishes that read, and its one clean-up thread waits for it:
 * no connection of the process is ever closed again. A write that is pending does learn of the
 * hang-up. So the guard keeps the request pending until the answer is there to be read.
 */
#pragma once

#include <nng/nng.h>
#include <nng/supplemental/tls/tls.h>

/* Puts the guard around the TLS engine, for the connections of this one client configuration. */
void upgrade_guard_apply(nng_tls_config *config);
