/* What clients are shown. All of it is worked out when asked, in the scratch arena. */
#pragma once

#include "coordinator/core/jobs.h"

/* views.c */

struct node_view view_node(struct coordinator *core, const struct node *node);
struct group_view view_group(struct coordinator *core, struct group *group);
struct job_view view_job(struct coordinator *core, struct job *job);

/* One page of the nodes, groups or jobs. */
bool view_page(struct coordinator *core, const struct catalog *catalog,
               const struct listing *listing, struct payload *page, struct error *error);

/* explain.c */

enum scheduling_state view_scheduling_state(struct coordinator *core, const struct group *group);

/* "" if there is nothing to say. */
const char *view_group_reason(struct coordinator *core, const struct group *group);
const char *view_job_reason(struct coordinator *core, const struct job *job);

struct explanation view_explanation(struct coordinator *core, const struct group *group);

/* status.c */

struct status_view view_status(struct coordinator *core);
