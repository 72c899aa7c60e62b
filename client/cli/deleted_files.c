/* Looks through /proc for deleted files that Gangway's programs still hold open. */
#include "client/cli/deleted_files.h"

#include "client/cli/daemon_folders.h"

#include <glob.h>
#include <string.h>

#define DELETED " (deleted)"

static glob_t matches(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, GLOB_NOSORT, NULL, &found);
    return found;
}

/* In a container, the same path is another folder. */
static bool is_ours(const char *process, const char *our_namespace, struct arena *arena)
{
    const char *program = basename(link_target(arena_format(arena, "%s/exe", process), arena));
    return text_starts_with(program, "gangway-") &&
           strcmp(link_target(arena_format(arena, "%s/ns/pid", process), arena), our_namespace) ==
               0;
}

struct deleted_files find_deleted_files(struct arena *arena)
{
    VECTOR(struct deleted_file) files = {0};
    const char *our_namespace = link_target("/proc/self/ns/pid", arena);
    glob_t processes = matches("/proc/[0-9]*");
    for (size_t i = 0; i < processes.gl_pathc; i++) {
        const char *process = processes.gl_pathv[i];
        if (!is_ours(process, our_namespace, arena))
            continue;
        glob_t descriptors = matches(arena_format(arena, "%s/fd/*", process));
        for (size_t k = 0; k < descriptors.gl_pathc; k++) {
            const char *path = link_target(descriptors.gl_pathv[k], arena);
            size_t length = strlen(path) - strlen(DELETED);
            if (strlen(path) > strlen(DELETED) && strcmp(path + length, DELETED) == 0)
                VECTOR_PUSH(files, (struct deleted_file){(int)strtol(basename(process), NULL, 10),
                                                         arena_copy(arena, path, length)});
        }
        globfree(&descriptors);
    }
    globfree(&processes);
    struct deleted_files kept = {ARENA_NEW(arena, struct deleted_file, files.count), 0};
    EACH (file, files)
        kept.items[kept.count++] = *file;
    VECTOR_FREE(files);
    return kept;
}

bool find_holder_of_deleted(const struct deleted_files *files, const char *folder, int besides,
                            struct daemon_record *record)
{
    size_t length = strlen(folder);
    EACH (file, *files)
        if (file->pid != besides && strncmp(file->path, folder, length) == 0 &&
            strcmp(file->path + length, "/lock") == 0 && daemon_make_record(file->pid, record))
            return true;
    return false;
}
