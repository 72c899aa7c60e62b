/* Jobs as people read them. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define JOB_HEADINGS "ID\tNAME\tSTATE\tEXIT\tRANKS\tUSER\tAGE\tRAN\tCOMMAND\tREASON"

void add_job_row(json_t *job, void *table);
void print_job(json_t *job);

/*
 * For a job that has ended: says on standard error why, unless it succeeded, with the last lines of
 * the rank that failed first if those are wanted. Gives the status to exit with.
 */
int report_ending(const json_t *job, bool with_last_lines);
