/* From a caller's roles to a job whose own group has a run of bundles for each. */
#include "client/lib/specs.h"

#include "protocol/roles.h"

bool convert_job_with_roles(const struct gangway_job_spec *spec,
                            const struct gangway_job_extras *given, const char *user,
                            const char *token, struct arena *arena, struct job_spec *out,
                            struct error *error)
{
    static const struct gangway_resource one_cpu[] = {{RESOURCE_CPU, 1}, {0}};
    struct gangway_job_extras extras;
    if (!convert_extras(given, &extras, sizeof(extras), error))
        return false;
    if (!extras.roles_count)
        return convert_job(spec, user, token, arena, out, error);
    if (!extras.roles || extras.roles_count > MAX_ROLES)
        return fail(error, ERROR_INVALID, "a job has from 1 to %d roles", MAX_ROLES);
    if (convert_texts(spec->command).count || spec->ranks || spec->resources)
        return fail(error, ERROR_INVALID,
                    "in a job with roles, the command, ranks and amounts belong to each role");
    if (spec->group_id || spec->ranks_per_node)
        return fail(error, ERROR_INVALID, "a job with roles takes no group and no ranks per node");

    struct role_list roles = {ARENA_NEW(arena, struct role, extras.roles_count), 0};
    struct bundle_run_list runs = {ARENA_NEW(arena, struct bundle_run, extras.roles_count), 0};
    if (!roles.items || !runs.items)
        return fail_no_memory(error);
    for (size_t i = 0; i < extras.roles_count; i++) {
        const struct gangway_role *role = &extras.roles[i];
        struct gangway_bundles bundles = {role->ranks ?: 1, role->resources ?: one_cpu,
                                          role->selectors};
        /* One at a time, since equal neighbours would be merged. */
        struct bundle_run_list run;
        if (!convert_bundles(&bundles, 1, arena, &run, error))
            return false;
        runs.items[runs.count++] = run.items[0];
        roles.items[roles.count++] =
            (struct role){role->name, bundles.count, role->service, convert_texts(role->command),
                          convert_texts(role->overrides)};
    }
    struct gangway_job_spec first = *spec;
    first.command = extras.roles[0].command;
    if (!role_list_check(&roles, error) || !bundle_runs_check(&runs, error) ||
        !convert_job(&first, user, token, arena, out, error))
        return false;
    out->own_group->bundles = runs;
    out->roles = roles;
    out->ranks = (uint32_t)bundle_runs_count(&out->own_group->bundles);
    out->whole_bundles = true;
    out->resources.count = 0;
    return true;
}
