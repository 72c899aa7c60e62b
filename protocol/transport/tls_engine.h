/* TLS for nng, from GnuTLS. It always demands the peer's certificate. */
#pragma once

#include "common/error.h"

/* Once, before anything is dialled or served. */
bool tls_engine_install(struct error *error);
