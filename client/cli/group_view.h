/* Groups as people read them. */
#pragma once

#include "client/cli/view.h"

#define GROUP_HEADINGS \
    "ID\tNAME\tSTATE\tSTRATEGY\tPRIORITY\tBUNDLES\tNODES\tUSER\tAGE\tSTARTS\tREASON"

item_visitor add_group_row;
view_printer print_group;
view_printer print_explanation;

/* The part of that after the reason: its place in the queue, its shapes and who has the room. */
void print_obstacles(const struct explanation *group);
