/* The head's last port. It is beside the store, so that agents also find a head after --fresh. */
#pragma once

#include "common/error.h"

#include <stdint.h>

/* The default port if none was remembered. */
uint16_t remembered_port(const char *folder);
bool remember_port(const char *folder, uint16_t port, struct error *error);
