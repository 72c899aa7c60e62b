/* Arrays and dependencies, from what callers give. */
#pragma once

#include "client/lib/operations.h"
#include "protocol/arrays.h"

/* Adds them to a submission whose id has been chosen, and changes that id for an array. */
bool convert_ties(const struct gangway_job_extras *extras, struct arena *arena,
                  struct submit_job *submit, struct error *error);

/* As start_by_reference, and the reference may also be ARRAY.7. */
gangway_call *start_by_job_reference(gangway_client *client, enum operation_kind kind,
                                     const char *reference);

/* Likewise, and any reference to a job stands for its group. */
gangway_call *start_by_group_reference(gangway_client *client, enum operation_kind kind,
                                       const char *reference);
