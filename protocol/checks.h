/*
 * What makes a spec acceptable. A client checks before it sends, for a quick and exact refusal; the
 * coordinator checks again, because it trusts no peer's input. Stored specs are checked as they are
 * loaded, so a check may not become stricter without a migration of the store.
 */
#pragma once

#include "protocol/client_messages.h"

enum {
    MIN_FENCE_AFTER_MS = 2000,
    /* A job's command and environment, and a group's bundles as `group show` lists them. */
    MAX_LAUNCH_BYTES = 4 << 20,
    MAX_LISTED_BYTES = 12 << 20,
};

bool node_spec_check(const struct node_spec *spec, struct error *error);
bool bundle_runs_check(const struct bundle_run_list *runs, struct error *error);
bool group_spec_check(const struct group_spec *spec, struct error *error);
/* For the group that is made for a job, whose bundles may be empty. */
bool job_group_check(const struct group_spec *spec, struct error *error);
bool job_spec_check(const struct job_spec *spec, struct error *error);
bool output_pattern_check(const char *pattern, struct error *error);
bool job_update_check(const struct update_job *update, struct error *error);

/* Refuses a call that has no operation, or any part that this version would have to ignore. */
bool call_check(const struct call *call, struct error *error);

/* `what` is, for instance, "timeout". */
bool duration_check(int64_t duration_ms, const char *what, struct error *error);

uint64_t bundle_runs_count(const struct bundle_run_list *runs);
