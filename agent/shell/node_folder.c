#include "agent/shell/node_folder.h"

#include "agent/shell/identity_file.h"
#include "agent/shell/text_file.h"
#include "common/daemon/folder.h"
#include "common/daemon/log_file.h"
#include "common/log.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The lock file may be gone, or another agent may have made one in its place. */
static bool has_lost_lock(const char *folder)
{
    char path[PATH_MAX];
    struct stat named;
    struct stat held;
    snprintf(path, sizeof(path), "%s/lock", folder);
    if (stat(path, &named) != 0)
        return errno == ENOENT;
    return fstat(daemon_folder_lock(), &held) != 0 || held.st_ino != named.st_ino;
}

static bool claim(const struct agent_settings *settings, struct error *error)
{
    return daemon_claim_folder(settings->folder, error) &&
           daemon_open_log(settings->folder, "agent.log", settings->foreground, error);
}

bool node_folder_take(struct agent_settings *settings, struct arena *arena, struct error *error)
{
    char *folder = realpath(settings->folder, NULL);
    if (!folder)
        return fail(error, ERROR_FAILED, "cannot use the node folder %s: %m", settings->folder);
    settings->folder = arena_copy(arena, folder, strlen(folder));
    free(folder);
    return claim(settings, error);
}

/*
 * Ranks are pointed to the node's own copy of the token. The home's would not do: it is saved only
 * once the node has joined, and a later `connect` to another cluster replaces it.
 */
bool node_folder_fill(const struct agent_settings *settings, struct error *error)
{
    return identity_file_keep(settings->folder, error) &&
           text_file_save(settings->token_file, settings->token, error);
}

/* What fails here shows when the folder is claimed. */
static void make_folders(const char *folder, struct arena *arena)
{
    for (const char *slash = folder; *slash;) {
        slash = strchrnul(slash + 1, '/');
        mkdir(arena_copy(arena, folder, (size_t)(slash - folder)), 0700);
    }
}

void node_folder_restore_if_deleted(const struct agent_settings *settings, int agent_pid)
{
    static bool complained;
    struct arena arena = {0};
    struct error error;
    bool unlocked = has_lost_lock(settings->folder);
    if (unlocked || (access(settings->token_file, F_OK) != 0 && errno == ENOENT)) {
        make_folders(settings->folder, &arena);
        bool restored = (!unlocked || claim(settings, &error)) &&
                        daemon_write_record(settings->folder, RECORD_AGENT, agent_pid, &error) &&
                        node_folder_fill(settings, &error);
        if (restored)
            log_warning("%s was deleted under the running node, and has been made again; the "
                        "output that it held is lost",
                        settings->folder);
        else if (!complained)
            log_error("%s was deleted, and cannot be made again: %s", settings->folder,
                      error.message);
        complained = !restored;
    }
    arena_clear(&arena);
}
