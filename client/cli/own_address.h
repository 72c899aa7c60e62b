/* Where other machines probably reach this one. It is read from the kernel: nothing is sent. */
#pragma once

#include "protocol/transport/link.h"

/* Sets the host: that of the interface with the default route, or another's, or else loopback. */
void guess_own_address(struct address *address);
