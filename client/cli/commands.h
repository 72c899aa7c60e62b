/* Every command. main.c has them in the order in which help lists them. */
#pragma once

#include "client/cli/command.h"

extern const struct command start_command, stop_command, restart_command, connect_command,
    token_command, address_command, backup_command;

extern const struct command status_command, top_command, dashboard_command, events_command,
    version_command;

extern const struct command usage_command, team_set_command, team_list_command, team_remove_command;
extern const struct command whoami_command, user_add_command, user_list_command, user_set_command,
    user_revoke_command;

extern const struct command node_list_command, node_show_command, node_remove_command,
    node_drain_command, node_resume_command;

extern const struct command group_create_command, group_list_command, group_show_command,
    group_explain_command, group_wait_command, group_resize_command, group_remove_command;

extern const struct command run_command, job_list_command, job_show_command, job_logs_command,
    job_explain_command, job_update_command, job_rerun_command, job_wait_command,
    job_cancel_command, job_signal_command, job_detach_command, job_forget_command;
