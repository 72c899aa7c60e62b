/*
 * A change of ids closes this process's descriptors in /proc for a moment, and programs are started
 * through those. So the loop's thread makes the change, and the new thread inherits it.
 */
#include "agent/shell/leftovers.h"

#include "agent/shell/purger.h"
#include "agent/supervisor/login.h"

#include <glob.h>
#include <sys/stat.h>

static void *work(void *folder)
{
    remove_tree(folder);
    free(folder);
    return NULL;
}

void leftover_remove(const char *folder)
{
    struct stat status;
    if (lstat(folder, &status) != 0 ||
        (status.st_mode & (S_IFMT | ACCESSPERMS)) != (S_IFDIR | 0700))
        return;
    char *path = must_copy_text(folder);
    pthread_t thread;
    if (login_act_as(status.st_uid, status.st_gid) &&
        pthread_create(&thread, NULL, work, path) == 0)
        pthread_detach(thread);
    else
        free(path);
    login_act_as_self();
}

void leftovers_sweep(const char *prefix, bool (*is_used)(const void *context, const char *folder),
                     const void *context)
{
    struct arena arena = {0};
    glob_t found;
    if (glob(arena_format(&arena, "%s*", prefix), GLOB_NOSORT, NULL, &found) == 0) {
        for (char **folder = found.gl_pathv; *folder; folder++)
            if (!is_used(context, *folder))
                leftover_remove(*folder);
        globfree(&found);
    }
    arena_clear(&arena);
}
