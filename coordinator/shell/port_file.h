/* The head's last ports. They are beside the store, so that agents also find a head after --fresh.
 */
#pragma once

#include "protocol/start_messages.h"

/* The one stated, or the last, or the default. Zero is any free one, but the last if it is free. */
uint16_t choose_port(const struct coordinator_settings *settings);

/* Zero if it was the default, or there was none. */
uint16_t last_dashboard_port(const char *folder);

bool remember_ports(const char *folder, uint16_t port, uint16_t dashboard_port,
                    struct error *error);
