#include "agent/shell/purger.h"

#include <ftw.h>
#include <stdio.h>

enum {
    FOLDER_DEPTH = 4,
};

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status, (void)type, (void)where;
    remove(path);
    return 0;
}

void remove_tree(const char *folder)
{
    nftw(folder, remove_entry, FOLDER_DEPTH, FTW_DEPTH | FTW_PHYS);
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
