/* What clients are shown. All of it is worked out when asked, in the scratch arena. */
#pragma once

#include "coordinator/core/state/state.h"

struct node_view view_node(const struct coordinator *core, const struct node *node);
struct group_view view_group(const struct coordinator *core, const struct group *group);
struct job_view view_job(const struct coordinator *core, const struct job *job);

/* One page of the nodes, groups or jobs. */

/* What must be recalled before view_page, or SEARCH_NONE. */
bool view_page_search(const struct coordinator *core, const struct catalog *catalog,
                      const struct listing *listing, struct history_search *search,
                      struct error *error);
bool view_page(const struct coordinator *core, const struct catalog *catalog,
               const struct listing *listing, struct payload *page, struct error *error);
