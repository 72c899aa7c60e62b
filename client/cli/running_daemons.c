/* Finds daemons by the records in their folders, or by those folders' locks. */
#include "client/cli/running_daemons.h"

#include "client/cli/daemon_folders.h"
#include "common/text.h"

#include <string.h>

bool daemon_is_running(const struct daemon *daemon)
{
    return daemon_runs_here(&daemon->holder) || daemon_runs_here(&daemon->agent);
}

const char *daemon_title(const struct daemon *daemon, struct arena *arena)
{
    return daemon->node ? arena_format(arena, "node %s", daemon->node) : "the coordinator";
}

struct text_list past_and_present_entries(const char *folder, const struct deleted_files *deleted,
                                          struct arena *arena)
{
    struct text_list present = folder_entries(folder, arena);
    struct text_list all = {ARENA_NEW(arena, const char *, present.count + deleted->count), 0};
    EACH (entry, present)
        all.items[all.count++] = *entry;
    size_t length = strlen(folder);
    EACH (file, *deleted) {
        if (strncmp(file->path, folder, length) != 0 || file->path[length] != '/')
            continue;
        const char *entry =
            arena_copy(arena, file->path, length + 1 + strcspn(file->path + length + 1, "/"));
        if (!texts_hold(&all, entry))
            all.items[all.count++] = entry;
    }
    return all;
}

struct daemons find_daemons(struct invocation *invocation, const struct deleted_files *deleted)
{
    struct arena *arena = &invocation->arena;
    const char *wanted = flag_text(invocation, "node-name");
    struct text_list roots = data_roots(arena);
    VECTOR(struct daemon) known = {0};
    EACH (root, roots) {
        struct text_list nodes = past_and_present_entries(
            arena_format(arena, "%s/" NODES_FOLDER, *root), deleted, arena);
        EACH (folder, nodes)
            if (wanted ? strcmp(basename(*folder), wanted) == 0
                       : !flag_given(invocation, "coordinator-only"))
                VECTOR_PUSH(known, (struct daemon){.node = basename(*folder), .folder = *folder});
    }
    if (wanted && known.count == 0)
        quit_with(EXIT_REFUSED,
                  "no node '%s' was started from %s: run this where it was, or use 'gangway node "
                  "remove'",
                  wanted, roots.items[0]);
    for (uint32_t i = 0; !wanted && i < roots.count; i++)
        VECTOR_PUSH(known, (struct daemon){.folder = arena_format(arena, "%s/" COORDINATOR_FOLDER,
                                                                  roots.items[i])});

    struct daemons running = {ARENA_NEW(arena, struct daemon, known.count), 0};
    EACH (daemon, known) {
        daemon_read_record(daemon->folder, RECORD_HOLDER, &daemon->holder);
        daemon_read_record(daemon->folder, RECORD_AGENT, &daemon->agent);
        if (!daemon_is_running(daemon) &&
            find_holder_of_deleted(deleted, daemon->folder, 0, &daemon->holder))
            find_holder_of_deleted(deleted, daemon->folder, daemon->holder.pid, &daemon->agent);
        if (daemon_is_running(daemon))
            running.items[running.count++] = *daemon;
    }
    VECTOR_FREE(known);
    return running;
}
