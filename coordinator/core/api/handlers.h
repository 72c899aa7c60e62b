/*
 * A handler for each operation, which operations.c calls once the caller has passed its rule. A
 * call that is refused changes nothing, and one that is repeated does no harm.
 */
#pragma once

#include "coordinator/core/api/serving.h"

/* serve_cluster.c */
bool serve_status(struct serving *call);
bool serve_events(struct serving *call);
bool serve_goodbye(struct serving *call);
bool serve_shut_down(struct serving *call);
bool serve_backup(struct serving *call);
bool serve_node_list(struct serving *call);
bool serve_node_show(struct serving *call);
bool serve_node_remove(struct serving *call);
bool serve_drain_or_resume(struct serving *call);
bool serve_node_ask(struct serving *call);
bool serve_top(struct serving *call);

/* serve_people.c */
bool serve_whoami(struct serving *call);
bool serve_user_list(struct serving *call);
bool serve_user_add(struct serving *call);
bool serve_user_set(struct serving *call);
bool serve_user_revoke(struct serving *call);
bool serve_usage(struct serving *call);
bool serve_team_set(struct serving *call);
bool serve_team_list(struct serving *call);
bool serve_team_remove(struct serving *call);

/* serve_groups.c */
bool serve_group_create(struct serving *call);
bool serve_group_list(struct serving *call);
bool serve_group_show(struct serving *call);
bool serve_group_explain(struct serving *call);
bool serve_group_wait(struct serving *call);
bool serve_group_resize(struct serving *call);
bool serve_group_remove(struct serving *call);

/* serve_jobs.c */
bool serve_job_submit(struct serving *call);
bool serve_job_list(struct serving *call);
bool serve_job_show(struct serving *call);
bool serve_job_explain(struct serving *call);
bool serve_job_rerun(struct serving *call);
bool serve_job_update(struct serving *call);
bool serve_job_wait(struct serving *call);
bool serve_job_cancel(struct serving *call);
bool serve_jobs_cancel(struct serving *call);
bool serve_array_cancel(struct serving *call);
bool serve_job_detach(struct serving *call);
bool serve_job_forget(struct serving *call);
