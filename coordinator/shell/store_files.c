/* Paths in the store's folder, syncing it, and setting a store aside. */
#include "coordinator/shell/store_files.h"

#include "common/log.h"
#include "coordinator/shell/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct path path_in(const char *folder, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof(path.text), "%.*s/%s", PATH_MAX, folder, name);
    return path;
}

static bool sync_entries(const char *folder)
{
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool synced = fsync(descriptor) == 0 || errno == EINVAL; /* not every file system can */
    close(descriptor);
    return synced;
}

bool sync_folder(const char *folder, struct error *error)
{
    if (!sync_entries(folder) || !sync_entries(path_in(folder, "..").text))
        return fail(error, ERROR_FAILED, "cannot sync %s: %m", folder);
    return true;
}

bool store_set_aside(const char *folder, struct error *error)
{
    /* In this order, a crash in between cannot leave a database that lacks its log. */
    static const char *const NAMES[] = {STORE_NAME, WAL_NAME};
    if (access(path_in(folder, STORE_NAME).text, F_OK) != 0 &&
        access(path_in(folder, WAL_NAME).text, F_OK) != 0)
        return true;
    char name[NAME_MAX];
    snprintf(name, sizeof(name), "set-aside-%s", time_text(clock_now().wall_ms).text);
    struct path aside = path_in(folder, name);
    if (mkdir(aside.text, 0700) != 0)
        return fail(error, ERROR_FAILED, "cannot make %s: %m", aside.text);
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        struct path from = path_in(folder, NAMES[i]);
        if (rename(from.text, path_in(aside.text, NAMES[i]).text) != 0 && errno != ENOENT)
            return fail(error, ERROR_FAILED, "cannot move %s aside: %m", from.text);
    }
    log_info("moved the old store to %s", aside.text);
    return sync_folder(aside.text, error);
}
