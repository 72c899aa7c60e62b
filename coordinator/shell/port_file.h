/* The head's last port. It is beside the store, so that agents also find a head after --fresh. */
#pragma once

#include "protocol/schema.h"

/* The one stated, or the last, or the default. Zero is any free one, but the last if it is free. */
uint16_t choose_port(const char *folder, const char *host, struct maybe_int stated);
bool remember_port(const char *folder, uint16_t port, struct error *error);
