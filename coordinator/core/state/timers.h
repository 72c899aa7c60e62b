/* All of the core's deadlines, in one heap. */
#pragma once

#include "common/memory.h"

#include <stdbool.h>

struct coordinator;

/* Embedded by its user. A zeroed one is not set. */
struct timer {
    int64_t when_us;
    uint32_t slot;                                               /* 1 + its place in the heap */
    void (*fire)(struct coordinator *core, struct timer *timer); /* NULL only brings a turn */
};

struct timers {
    VECTOR(struct timer *) heap;
};

void timer_set(struct timers *timers, struct timer *timer, int64_t when_us,
               void (*fire)(struct coordinator *, struct timer *));
void timer_cancel(struct timers *timers, struct timer *timer);

static inline bool timer_is_set(const struct timer *timer)
{
    return timer->slot != 0;
}

/* NEVER_US if none is set. */
int64_t timers_next_us(const struct timers *timers);
/* Fires the earliest timer. False if none is due. */
bool timers_fire_next(struct timers *timers, struct coordinator *core, int64_t now_us);
