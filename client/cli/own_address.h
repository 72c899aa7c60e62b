/* Where other machines probably reach this one. It is read from the kernel: nothing is sent. */
#pragma once

#include "protocol/transport/link.h"

/* Sets the host: the source of the default route, or another address, or else loopback. */
void guess_own_address(struct address *address);
