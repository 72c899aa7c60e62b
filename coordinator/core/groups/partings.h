/*
 * A bundle that its group gives up while ranks still run in it stays taken until those are gone,
 * which may be all of their grace time. That stretch, a parting, is charged like a holding.
 */
#pragma once

#include "coordinator/core/state/charges.h"
#include "coordinator/core/state/state.h"

/* Before the allocation is released. */
void parting_begin(struct coordinator *core, const struct allocation *allocation);

/* When its room is free, or stuck; if it has one. */
void parting_end(struct coordinator *core, const struct allocation *allocation);

/* Ends those that were loaded, and whose bundles the node turns out not to have, or that died with
 * it. */
void partings_end_of_gone(struct coordinator *core, struct node *node);

/* Up to now. */
struct charge parting_charge(const struct coordinator *core, const struct parting_record *parting);
