/* Overviews and searches: made on request, a piece at a time, and shared while they are fresh. */
#pragma once

#include "coordinator/http/printing.h"
#include "coordinator/http/source.h"

struct overviews {
    const struct site_source *source;
    struct chores *chores;
    struct chain all;    /* the least recently wanted first */
    struct chain making; /* they take turns */
    ev_timer next_piece;
};

void overviews_open(struct overviews *overviews, const struct site_source *source,
                    struct chores *chores);

/* With "" the overview, and otherwise a search. */
void overviews_get(struct overviews *overviews, const char *sought, struct visitor visitor);

/* After the chores have finished. */
void overviews_close(struct overviews *overviews);
