/* The names of roles, and which ranks of a job have which. */
#pragma once

#include "common/error.h"
#include "protocol/model.h"

/* A role's name as it stands in GANGWAY_ROLE_<NAME>_PORT. */
struct role_variable {
    char text[MAX_ROLE_NAME_BYTES + 1];
};
struct role_variable role_variable(const char *name);

/* Judges the newest of these roles, beside those before it. */
bool role_check_last(const struct role_list *roles, struct error *error);
bool role_list_check(const struct role_list *roles, struct error *error);

/* NULL in a job without roles. */
const struct role *role_of_rank(const struct job_spec *spec, uint32_t rank);
bool rank_is_service(const struct job_spec *spec, uint32_t rank);

/* Whether it is rank 0 of its role, or else of the job. */
bool rank_is_master(const struct job_spec *spec, uint32_t rank);
