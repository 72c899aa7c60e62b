/* A job's ranks are numbered through its roles, in their order. */
#include "protocol/roles.h"

#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

struct role_variable role_variable(const char *name)
{
    struct role_variable out = {0};
    for (size_t i = 0; i < MAX_ROLE_NAME_BYTES && name[i]; i++) {
        bool is_small = name[i] >= 'a' && name[i] <= 'z';
        out.text[i] = (char)(is_small ? name[i] - 'a' + 'A' : name[i] == '-' ? '_' : name[i]);
    }
    return out;
}

bool role_check_last(const struct role_list *roles, struct error *error)
{
    if (roles->count > MAX_ROLES)
        return fail(error, ERROR_INVALID, "a job has at most %d roles", MAX_ROLES);
    const struct role *role = &roles->items[roles->count - 1];
    const char *name = role->name ?: "";
    if (!*name || name[strspn(name, NAME_CHARACTERS)] || strlen(name) > MAX_ROLE_NAME_BYTES)
        return fail(error, ERROR_INVALID,
                    "a role needs a name of 1 to %d letters, digits, - and _, not '%.60s'",
                    MAX_ROLE_NAME_BYTES, name);
    if (!role->command.count || !*role->command.items[0])
        return fail(error, ERROR_INVALID, "role %s needs a command", name);
    for (const struct role *other = roles->items; other < role; other++)
        if (strcmp(role_variable(other->name).text, role_variable(name).text) == 0)
            return fail(error, ERROR_INVALID, "roles %s and %s need names that differ more",
                        other->name, name);
    return true;
}

bool role_list_check(const struct role_list *roles, struct error *error)
{
    bool has_worker = false;
    for (uint32_t count = 1; count <= roles->count; count++) {
        if (!role_check_last(&(struct role_list){roles->items, count}, error))
            return false;
        has_worker |= !roles->items[count - 1].service;
    }
    return has_worker ||
           fail(error, ERROR_INVALID,
                "a job needs a role that is not a service: it ends when such roles have succeeded");
}

/* Leaves in `rank` its number within the role. */
static const struct role *find(const struct job_spec *spec, uint32_t *rank)
{
    EACH (role, spec->roles) {
        if (*rank < role->ranks)
            return role;
        *rank -= role->ranks;
    }
    return NULL;
}

const struct role *role_of_rank(const struct job_spec *spec, uint32_t rank)
{
    return find(spec, &rank);
}

bool rank_is_service(const struct job_spec *spec, uint32_t rank)
{
    const struct role *role = find(spec, &rank);
    return role && role->service;
}

bool rank_is_master(const struct job_spec *spec, uint32_t rank)
{
    find(spec, &rank);
    return rank == 0;
}
