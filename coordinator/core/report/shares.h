/* Teams, usage, and what a team's terms mean for a waiting group. */
#pragma once

#include "coordinator/core/state/state.h"

struct team_page view_teams(const struct coordinator *core);

/* The search of the record that a page needs, and then the page, once that has been found. */
bool view_usage_search(const struct coordinator *core, const struct read_usage *read,
                       struct history_search *search, struct error *error);
struct usage_page view_usage(const struct coordinator *core);

/* For a line that is over its team's limit. */
void explain_limit(const struct line *line, struct sentence *why);

/* Adds a clause, if the group's team has a guarantee of what it wants. */
void explain_guarantee(const struct coordinator *core, const struct group *group,
                       struct sentence *why);

/* For a line that a teammate's earmark on the limit holds back. */
void explain_teammate(const struct coordinator *core, const struct line *line,
                      struct sentence *why);

/* After an earmark has been named: what may use it until its date, if it has one. */
void explain_backfill(const struct coordinator *core, int64_t start_ms, struct sentence *why);
