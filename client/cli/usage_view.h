/* Measured use, as people read it. */
#pragma once

#include "client/cli/view.h"

/* What is unknown reads as "". */
struct usage_texts {
    struct short_text cpu_time;
    struct short_text cpus;
    struct short_text memory;
    struct short_text peak_memory;
    struct short_text gpu_utilization;
    struct short_text gpu_memory;
    struct short_text last_output;
};

/* `usage` may be NULL. */
struct usage_texts usage_texts(const struct rank_usage *usage);

/* A table of the ranks that have been measured, after an empty line; or nothing. */
void print_rank_usage(const struct rank_view_list *ranks);
