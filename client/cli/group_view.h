/* Groups as people read them. */
#pragma once

#include <jansson.h>

#define GROUP_HEADINGS "ID\tNAME\tSTATE\tSTRATEGY\tPRIORITY\tBUNDLES\tNODES\tUSER\tAGE\tREASON"

void add_group_row(json_t *group, void *table);
void print_group(json_t *group);
void print_explanation(json_t *explanation);
