#include "agent/shell/purger.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_LEVELS = 64, /* each takes a descriptor */
};

/* By descriptors: a path could lead elsewhere once a folder in it has been swapped for a link. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void remove_at(int parent, const char *name, int levels)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT || !levels)
        return;
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *entries = folder < 0 ? NULL : fdopendir(folder);
    if (entries) {
        for (const struct dirent *entry; (entry = readdir(entries));)
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                remove_at(folder, entry->d_name, levels - 1);
        closedir(entries);
    } else if (folder >= 0) {
        close(folder);
    }
    unlinkat(parent, name, AT_REMOVEDIR);
}

void remove_tree(const char *folder)
{
    remove_at(AT_FDCWD, folder, MOST_LEVELS);
}

bool is_own_folder(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

static char *next_folder(struct purger *purger)
{
    pthread_mutex_lock(&purger->mutex);
    char *folder = purger->folders.count ? purger->folders.items[--purger->folders.count] : NULL;
    purger->working = folder != NULL;
    pthread_mutex_unlock(&purger->mutex);
    return folder;
}

static void *work(void *purger)
{
    for (char *folder; (folder = next_folder(purger)); free(folder))
        remove_tree(folder);
    return NULL;
}

/* If no thread can be had, the next call tries again. */
void purger_add(struct purger *purger, const char *folder)
{
    pthread_mutex_lock(&purger->mutex);
    VECTOR_PUSH(purger->folders, must_copy_text(folder));
    pthread_t thread;
    if (!purger->working && pthread_create(&thread, NULL, work, purger) == 0) {
        pthread_detach(thread);
        purger->working = true;
    }
    pthread_mutex_unlock(&purger->mutex);
}
