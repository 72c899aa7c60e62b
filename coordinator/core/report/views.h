/* What clients are shown. All of it is worked out when asked, in the scratch arena. */
#pragma once

#include "coordinator/core/state/state.h"

struct node_view view_node(const struct coordinator *core, const struct node *node);
struct group_view view_group(const struct coordinator *core, const struct group *group);
struct job_view view_job(const struct coordinator *core, const struct job *job);

/* A listing of nodes, groups or jobs that has been checked. */
struct page_query {
    const struct catalog *catalog;
    struct listing listing;
    int state; /* or -1 for any */
};

bool page_query_make(const struct catalog *catalog, struct listing listing,
                     struct page_query *query, struct error *error);

/* What must be recalled before view_page, or SEARCH_NONE. */
struct history_search view_page_search(const struct coordinator *core,
                                       const struct page_query *query);
struct payload view_page(const struct coordinator *core, const struct page_query *query);
