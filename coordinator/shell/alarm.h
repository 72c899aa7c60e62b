/* A timer for the steady time at which a state machine wants its next turn. */
#pragma once

#include "common/clock.h"

#include <ev.h>

static inline void alarm_set(struct ev_loop *loop, ev_timer *alarm, int64_t at_us)
{
    ev_timer_stop(loop, alarm);
    if (at_us == NEVER_US)
        return;
    ev_now_update(loop);
    ev_timer_set(alarm, (double)(at_us - clock_now().steady_us) / SECOND_US, 0);
    ev_timer_start(loop, alarm);
}
