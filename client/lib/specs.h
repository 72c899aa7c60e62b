/*
 * From what callers give to what the protocol takes, checked. A text or count past its bound would
 * make the coordinator refuse the whole message, so nothing is sent that has not come through here.
 * The results borrow from their input and from `arena`, which is fallible.
 */
#pragma once

#include "client/include/gangway.h"
#include "protocol/checks.h"

/*
 * Copies a public `_extras` struct of any version, or NULL, into `out`, which is this version's.
 * Such a struct must have no padding, since every byte past the known fields has to be zero.
 */
bool convert_extras(const void *given, void *out, size_t known_size, struct error *error);
bool refuse_newer_setting(struct error *error); /* is false */

/* `what` is "group", "job", "lease" or "node". */
bool convert_id(const char *text, const char *what, struct id *id, struct error *error);

/* Unset for a negative one. */
bool convert_timeout(int64_t timeout_ms, const char *what, struct maybe_int *out,
                     struct error *error);

bool convert_indices(const uint32_t *indices, size_t count, struct index_list *out,
                     struct error *error);
struct text_list convert_texts(const char *const *texts);

bool convert_resources(const struct gangway_resource *resources, struct arena *arena,
                       struct resource_list *out, struct error *error);
bool convert_resources_with_zeros(const struct gangway_resource *resources, struct arena *arena,
                                  struct resource_list *out, struct error *error);
bool convert_bundles(const struct gangway_bundles *bundles, size_t count, struct arena *arena,
                     struct bundle_run_list *out, struct error *error);
bool convert_policy(const struct gangway_policy *policy, struct arena *arena,
                    struct group_spec *out, struct error *error);
bool convert_group(const struct gangway_group_spec *spec, const char *user, struct arena *arena,
                   struct group_spec *out, struct error *error);

/* NULL is this process's. `token` is kept out of it. */
bool convert_environment(const char *const *environment, const char *token, struct arena *arena,
                         struct text_list *out, struct error *error);

/* A job with its own group gets a new id for that. `token` is kept out of the environment. */
bool convert_job(const struct gangway_job_spec *spec, const char *user, const char *token,
                 struct arena *arena, struct job_spec *out, struct error *error);

/* The same, with the roles that `given` may have. */
bool convert_job_with_roles(const struct gangway_job_spec *spec,
                            const struct gangway_job_extras *given, const char *user,
                            const char *token, struct arena *arena, struct job_spec *out,
                            struct error *error);
