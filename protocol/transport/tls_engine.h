/*
 * TLS for the daemons, from GnuTLS. nng's own engine has no setting for the curve, takes the
 * slowest, and spends 14 ms at each end of a handshake: too much for a coordinator that a whole
 * cluster dials at once. The server chooses the curve, so peers with nng's engine gain too.
 */
#pragma once

#include "common/error.h"

/*
 * For all that the process dials or serves afterwards; again does nothing. It starts nng's threads.
 * Not for a library, whose program may use nng: this engine always demands the peer's certificate.
 */
bool tls_engine_install(struct error *error);
