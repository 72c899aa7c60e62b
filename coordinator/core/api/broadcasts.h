/* What goes to all subscribers: events for clients, and the beacon for agents. */
#pragma once

#include "coordinator/core/state/state.h"

void beacon_publish(struct coordinator *core);

/* One page of the kept events after `seq`, up to `newest`. */
struct event_page events_between(struct coordinator *core, int64_t seq, int64_t newest);
void events_publish(struct coordinator *core);
