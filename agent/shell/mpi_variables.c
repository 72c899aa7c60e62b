#include "agent/shell/mpi_variables.h"

#include "agent/mpi/contract.h"
#include "agent/shell/text_file.h"
#include "common/embed.h"
#include "common/log.h"

#include <string.h>
#include <sys/stat.h>

#define PYTHON_PATH "PYTHONPATH="

EMBED(sitecustomize, SITECUSTOMIZE_FILE);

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

/* Returns the folder that has it. */
static const char *provide_sitecustomize(const struct mpi_place *place,
                                         struct private_folder *private_folder, struct arena *arena)
{
    if (*place->account) {
        struct private_file_list *files = &private_folder->files;
        struct private_file *items = ARENA_NEW(arena, struct private_file, files->count + 1);
        files->items = memcpy(items, files->items, files->count * sizeof(*items));
        items[files->count++] = (struct private_file){"sitecustomize.py", sitecustomize};
        return private_folder->path;
    }
    const char *folder = arena_format(arena, "%s/python", place->node_folder);
    struct error error;
    mkdir(folder, 0700);
    if (!text_file_save(arena_format(arena, "%s/sitecustomize.py", folder), sitecustomize, &error))
        log_warning("%s", error.message);
    return folder;
}

/* NULL if nothing else is on it. */
static const char *without_private_folders(const char *variable, struct arena *arena)
{
    char *rest = arena_format(arena, "%s", variable + strlen(PYTHON_PATH));
    char *kept = arena_allocate(arena, strlen(variable) + 1, 1);
    char *end = kept;
    for (const char *folder; (folder = strsep(&rest, ":"));)
        if (!text_starts_with(folder, PRIVATE_FOLDER_PREFIX))
            end = stpcpy(stpcpy(end, end == kept ? PYTHON_PATH : ":"), folder);
    return end == kept ? NULL : kept;
}

struct text_list mpi_drop_inherited(const struct text_list *environment, struct arena *arena)
{
    struct text_list kept = {ARENA_NEW(arena, const char *, environment->count), 0};
    EACH (variable, *environment) {
        const char *text = text_starts_with(*variable, PYTHON_PATH)
                               ? without_private_folders(*variable, arena)
                               : *variable;
        if (text)
            kept.items[kept.count++] = text;
    }
    return kept;
}

/* A PYTHONPATH that starts with mpi_sitecustomize.py, which says why; or NULL. */
static const char *python_path(const struct mpi_place *place, const struct rank_start *start,
                               struct private_folder *private_folder, struct arena *arena)
{
    if (has_name_of(&start->environment, "LOCAL_RANK"))
        return NULL;
    const char *folder = provide_sitecustomize(place, private_folder, arena);
    const char *rest = "";
    EACH (variable, start->environment)
        if (text_starts_with(*variable, PYTHON_PATH))
            rest = strchr(*variable, '=') + 1;
    return arena_format(arena, PYTHON_PATH "%s%s%s", folder, *rest ? ":" : "", rest);
}

struct text_list mpi_environment(const struct mpi_place *place, const struct rank_start *start,
                                 struct private_folder *private_folder, struct arena *arena)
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
    if ((all.items[0] = python_path(place, start, private_folder, arena)))
        all.count++;
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        if (ours[i] && !has_name_of(&start->launch->overrides, ours[i]))
            all.items[all.count++] = ours[i];
    struct text_list added = all;
    EACH (variable, start->environment)
        if (!has_name_of(&added, *variable))
            all.items[all.count++] = *variable;
    return all;
}
