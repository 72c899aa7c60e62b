/* The last lines of a rank, for a personal link. */
#pragma once

#include "coordinator/http/askers.h"
#include "coordinator/http/replies.h"

enum {
    SHOWN_OUTPUT_LINES = 1000,
};

void output_read(struct askers *askers, struct principal principal, const char *job, uint32_t rank,
                 struct visitor visitor);
