/* Which bundles, and which of their instances, a job's ranks get. */
#pragma once

#include "coordinator/core/state/state.h"

struct lease {
    struct allocation *allocation;
    struct index_list picks;
};

/*
 * Refuses leases that the group could not hold even if it were whole and idle. Settles the number
 * of ranks, where the spec leaves that to the number of bundles.
 */
bool leases_check_possible(struct job_spec *spec, const struct group *group, struct error *error);
bool leases_check_own_group(const struct job_spec *spec, struct error *error);

/* Books a lease for each rank, or returns NULL and books none. */
struct lease *leases_take(const struct job *job, struct arena *arena);

/* Whether leases_take would, and why it does not. `copies` is NULL, or from launch_assume_gone. */
bool leases_have_room(const struct job *job, const struct ledger *copies);
void leases_explain(const struct job *job, struct sentence *why);

/* What each rank takes of its bundle. */
const struct resource_list *lease_resources(const struct job_spec *spec,
                                            const struct allocation *allocation);

bool lease_book(const struct job_spec *spec, struct allocation *allocation,
                const struct index_list *picks);
void lease_return(struct coordinator *core, const struct job_spec *spec,
                  struct allocation *allocation, const struct index_list *picks);
