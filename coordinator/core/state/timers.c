/* A binary heap. Each timer knows its slot, so it is moved or cancelled without a search. */
#include "coordinator/core/state/timers.h"

#include "common/clock.h"

static void put(struct timers *timers, uint32_t place, struct timer *timer)
{
    timers->heap.items[place] = timer;
    timer->slot = place + 1;
}

static void sift(struct timers *timers, uint32_t place, struct timer *timer)
{
    struct timer **heap = timers->heap.items;
    for (; place > 0 && heap[(place - 1) / 2]->when_us > timer->when_us; place = (place - 1) / 2)
        put(timers, place, heap[(place - 1) / 2]);
    for (uint32_t child; (child = 2 * place + 1) < timers->heap.count; place = child) {
        if (child + 1 < timers->heap.count && heap[child + 1]->when_us < heap[child]->when_us)
            child++;
        if (heap[child]->when_us >= timer->when_us)
            break;
        put(timers, place, heap[child]);
    }
    put(timers, place, timer);
}

void timer_set(struct timers *timers, struct timer *timer, int64_t when_us,
               void (*fire)(struct coordinator *, struct timer *))
{
    timer->when_us = when_us;
    timer->fire = fire;
    if (!timer_is_set(timer)) {
        VECTOR_PUSH(timers->heap, timer);
        timer->slot = timers->heap.count;
    }
    sift(timers, timer->slot - 1, timer);
}

void timer_cancel(struct timers *timers, struct timer *timer)
{
    if (!timer_is_set(timer))
        return;
    struct timer *last = timers->heap.items[--timers->heap.count];
    if (last != timer)
        sift(timers, timer->slot - 1, last);
    timer->slot = 0;
}

int64_t timers_next_us(const struct timers *timers)
{
    return timers->heap.count ? timers->heap.items[0]->when_us : NEVER_US;
}

bool timers_fire_next(struct timers *timers, struct coordinator *core, int64_t now_us)
{
    if (timers_next_us(timers) > now_us)
        return false;
    struct timer *timer = timers->heap.items[0];
    timer_cancel(timers, timer);
    if (timer->fire)
        timer->fire(core, timer);
    return true;
}
