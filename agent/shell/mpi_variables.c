#include "agent/shell/mpi_variables.h"

#include "agent/mpi/contract.h"
#include "agent/shell/program.h"

#include <string.h>
#include <sys/stat.h>

#define PYTHON_PATH "PYTHONPATH="

bool mpi_is_wanted(const struct rank_start *start)
{
    return start->world_size > 1 && !texts_hold(&start->launch->overrides, "PMIX_NAMESPACE");
}

static bool has_name_of(const struct text_list *variables, const char *variable)
{
    size_t length = strcspn(variable, "=");
    EACH (each, *variables)
        if (strncmp(*each, variable, length) == 0 && ((*each)[length] == '=' || !(*each)[length]))
            return true;
    return false;
}

/*
 * Puts mpi_sitecustomize.py, which says why, first on the rank's PYTHONPATH. Launchers copy that
 * variable to other machines, so it must name no folder that another user could make there.
 */
static const char *python_path(const struct rank_start *start, struct rank_orders *orders,
                               struct arena *arena, struct error *error)
{
    const char *prefix = programs_prefix(arena);
    const char *folder = arena_format(arena, "%s/" SITECUSTOMIZE_FOLDER, prefix);
    orders->needed_file = arena_format(arena, "%s/sitecustomize.py", folder);
    for (char *path = arena_format(arena, "%s", orders->needed_file);
         strlen(path) >= strlen(prefix) && strchr(path, '/'); *strrchr(path, '/') = '\0') {
        struct stat status;
        if (stat(path, &status) == 0 && status.st_mode & S_IWOTH) {
            error_set(
                error, ERROR_FAILED,
                "Gangway is installed in %s, where anybody can put code: install it elsewhere",
                path);
            return NULL;
        }
    }
    const char *rest = "";
    EACH (variable, start->environment)
        if (text_starts_with(*variable, PYTHON_PATH))
            rest = strchr(*variable, '=') + 1;
    return arena_format(arena, PYTHON_PATH "%s%s%s", folder, *rest ? ":" : "", rest);
}

bool mpi_add_variables(const struct mpi_place *place, const struct rank_start *start,
                       struct rank_orders *orders, struct arena *arena, struct error *error)
{
    const char *server = arena_format(arena, MPI_SERVER_NAME ".0;tcp4://127.0.0.1:%u", place->port);
    uint32_t rank = start->key.rank - place->first_rank;
    const char *ours[] = {
        /* As PMIx_server_setup_fork gives them. Each generation of clients reads its own URI. */
        arena_format(arena, "PMIX_NAMESPACE=%s",
                     mpi_namespace(place->job, place->attempt, place->first_rank).text),
        arena_format(arena, "PMIX_RANK=%u", rank),
        arena_format(arena, "PMIX_HOSTNAME=%s", mpi_host_name(place->node).text),
        arena_format(arena, "PMIX_SERVER_URI41=%s", server),
        arena_format(arena, "PMIX_SERVER_URI4=%s", server),
        arena_format(arena, "PMIX_SERVER_URI3=%s", server),
        "PMIX_SECURITY_MODE=native",
        "PMIX_GDS_MODULE=hash",
        "PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC",
        /* This part of Open MPI 4 declares a process alone unless it knows the launcher. */
        "OMPI_MCA_schizo=^orte",
        /* Not PMI_RANK and PMI_SIZE, from which frameworks conclude that mpirun started them. */
        arena_format(arena, "PMI_PORT=127.0.0.1:%u", place->port),
        arena_format(arena, "PMI_ID=%u", rank),
        /* MPICH 5 refuses to choose between the two. */
        "MPIR_CVAR_PMI_VERSION=1",
        /* Open MPI 4 names its shared memory by machine, and one machine may be several nodes. */
        start->node_count > 1 && start->world_size > start->node_count
            ? arena_format(arena, "OMPI_MCA_btl_vader_backing_directory=%s", place->folder)
            : NULL,
    };
    struct text_list all = {
        ARENA_NEW(arena, const char *, start->environment.count + COUNT_OF(ours) + 1), 0};
    if (!has_name_of(&start->environment, "LOCAL_RANK") &&
        !(all.items[all.count++] = python_path(start, orders, arena, error)))
        return false;
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        if (ours[i] && !has_name_of(&start->launch->overrides, ours[i]))
            all.items[all.count++] = ours[i];
    struct text_list added = all;
    EACH (variable, start->environment)
        if (!has_name_of(&added, *variable))
            all.items[all.count++] = *variable;
    orders->launch.environment = all;
    return true;
}
