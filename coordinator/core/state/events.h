/* The numbered stream of state changes: broadcast once stored, and kept a while to mend gaps. */
#pragma once

#include "coordinator/core/state/catalog.h"

enum {
    KEPT_EVENTS = 16384,
    PROMPT_BROADCASTS = 20, /* in a streak, before there are pauses */
};

struct events {
    struct event **ring; /* event n is at n % KEPT_EVENTS */
    int64_t first;       /* of this epoch */
    struct gate gate;    /* by event number */
    int64_t published;
    int64_t published_us;
    int64_t streak;    /* of broadcasts without a quiet time between; beats do not count */
    int64_t streak_us; /* the last of them */
    struct timer pause;
    uint32_t watchers;
};

void events_begin(struct coordinator *core);
void events_free(struct coordinator *core);

/* Fills in the number, time, id, name and author, and logs it. */
void event_add(struct coordinator *core, const struct entry *entry, struct event event);
