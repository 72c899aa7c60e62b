/* Jobs as people read them. */
#pragma once

#include "client/cli/view.h"

#define JOB_HEADINGS \
    "ID\tNAME\tSTATE\tEXIT\tRANKS\tGPUS\tNODES\tPRIORITY\tUSER\tAGE\tRAN\tSTARTS\tCOMMAND\tREASON"
item_visitor add_job_row;

/* For a terminal that those would not fit. */
#define SHORT_JOB_HEADINGS \
    "ID\tNAME\tSTATE\tGPUS\tNODES\tPRIO\tUSER\tTIME\tSTARTS\tREASON OR COMMAND"
item_visitor add_short_job_row;

view_printer print_job;

/*
 * For a job that has ended: says on standard error why, unless it succeeded, with the last lines of
 * the rank that failed first if those are wanted. Gives the status to exit with.
 */
int report_ending(const struct job_view *job, bool with_last_lines);
