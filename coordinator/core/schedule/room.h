/* Finding room for a waiting group, off what is claimed, and if possible off what is placed last.
 */
#pragma once

#include "coordinator/core/jobs/aversion.h"

struct room_search {
    const struct group *group;
    const struct job *job; /* whose aversions count, or NULL */
    const struct placement_request *request;
    enum aversion_level tolerated; /* nodes up to this level are as good as any */
    bool backfills;                /* the dated earmark does not count */
};

/* The search for a group's request, with the aversions of the job that it was made for. */
struct room_search room_search_for(const struct coordinator *core, const struct group *group,
                                   const struct placement_request *request);

/* It leaves the claims that bind the group applied. */
struct placement room_find(struct coordinator *core, const struct room_search *search,
                           struct arena *arena);
