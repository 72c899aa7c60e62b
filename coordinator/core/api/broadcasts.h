/* What goes to all subscribers: events for clients, and the beacon for agents. */
#pragma once

#include "coordinator/core/state/state.h"

void beacon_publish(struct coordinator *core);

/* One page of the kept events after `seq`. */
struct event_page events_after(struct coordinator *core, int64_t seq);
void events_publish(struct coordinator *core);
