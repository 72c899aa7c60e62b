/* Finds and makes daemons' folders, and the links that lead to those outside the home. */
#include "client/cli/daemon_folders.h"

#include "client/home.h"
#include "common/daemon/folder.h"
#include "common/id.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define DATA_DIRS "data-dirs"

static const char *in_home(const char *name, struct arena *arena)
{
    struct path path;
    struct error error;
    require(home_path(name, &path, &error), &error);
    return arena_format(arena, "%s", path.text);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

struct text_list folder_entries(const char *folder, struct arena *arena)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0 && errno != ENOENT && errno != ENOTDIR)
        quit_with(EXIT_REFUSED, "cannot read the folder %s: %m", folder);
    if (count < 0)
        return (struct text_list){0};
    struct text_list paths = {ARENA_NEW(arena, const char *, (size_t)count), (uint32_t)count};
    for (int i = 0; i < count; i++) {
        paths.items[i] = arena_format(arena, "%s/%s", folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return paths;
}

const char *link_target(const char *link, struct arena *arena)
{
    char target[PATH_MAX];
    ssize_t length = readlink(link, target, sizeof(target));
    return length > 0 ? arena_copy(arena, target, (size_t)length) : "";
}

/* A link may lead nowhere: the home may be shared, or the folder deleted. */
struct text_list data_roots(struct arena *arena)
{
    struct text_list links = folder_entries(in_home(DATA_DIRS, arena), arena);
    struct text_list roots = {ARENA_NEW(arena, const char *, links.count + 1), 1};
    char real[PATH_MAX];
    roots.items[0] = in_home("", arena);
    if (realpath(roots.items[0], real))
        roots.items[0] = arena_format(arena, "%s", real);
    EACH (link, links) {
        const char *root =
            realpath(*link, real) ? arena_format(arena, "%s", real) : link_target(*link, arena);
        if (*root && !texts_hold(&roots, root))
            roots.items[roots.count++] = root;
    }
    return roots;
}

static const char *remember_root(const char *data_dir, struct arena *arena)
{
    struct error error;
    char real[PATH_MAX];
    require(folder_create(data_dir, &error), &error);
    if (!realpath(data_dir, real))
        quit_with(EXIT_REFUSED, "cannot use --data-dir %s: %m", data_dir);
    struct text_list roots = data_roots(arena);
    if (!texts_hold(&roots, real)) {
        const char *links = in_home(DATA_DIRS, arena);
        require(folder_create(links, &error), &error);
        if (symlink(real, arena_format(arena, "%s/%s", links, id_short_text(id_random()).text)))
            quit_with(EXIT_REFUSED, "cannot make a link in %s: %m", links);
    }
    return arena_format(arena, "%s", real);
}

static const char *root_that_has(const char *name, struct arena *arena)
{
    struct text_list roots = data_roots(arena);
    const char *found = NULL;
    EACH (root, roots) {
        if (folder_entries(arena_format(arena, "%s/%s", *root, name), arena).count == 0)
            continue;
        if (found)
            quit_with(EXIT_INVALID, "both %s and %s hold a folder %s: choose with --data-dir",
                      found, *root, name);
        found = *root;
    }
    return found ? found : roots.items[0];
}

const char *find_daemon_folder(const char *data_dir, const char *name, struct arena *arena)
{
    return arena_format(arena, "%s/%s", data_dir ?: root_that_has(name, arena), name);
}

const char *daemon_folder(const char *data_dir, const char *name, struct arena *arena)
{
    const char *root = data_dir ? remember_root(data_dir, arena) : root_that_has(name, arena);
    const char *folder = arena_format(arena, "%s/%s", root, name);
    struct error error;
    require(folder_create(folder, &error), &error);
    return folder;
}

const char *running_coordinator(struct arena *arena, int *pid)
{
    struct text_list roots = data_roots(arena);
    EACH (root, roots) {
        const char *folder = arena_format(arena, "%s/" COORDINATOR_FOLDER, *root);
        struct daemon_record record;
        if (daemon_read_record(folder, RECORD_HOLDER, &record) && daemon_runs_here(&record)) {
            *pid = record.pid;
            return folder;
        }
    }
    return NULL;
}
