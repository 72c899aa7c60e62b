#include "agent/shell/rank_locks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

const char *rank_lock_path(const char *folder, struct id job, uint32_t attempt, uint32_t rank,
                           struct arena *arena)
{
    return arena_format(arena, "%s/ranks/%s.%u.%u", folder, id_text(job).text, attempt, rank);
}

static bool clear_one(int ranks, const char *file_name)
{
    int file = openat(ranks, file_name, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT;
    bool gone = flock(file, LOCK_SH | LOCK_NB) == 0;
    if (gone)
        unlinkat(ranks, file_name, 0);
    close(file);
    return gone;
}

bool rank_locks_clear(const char *folder, struct error *error)
{
    struct arena arena = {0};
    const char *path = arena_format(&arena, "%s/ranks", folder);
    DIR *ranks = opendir(path);
    bool clear = ranks || errno == ENOENT || fail(error, ERROR_FAILED, "cannot list %s: %m", path);
    for (const struct dirent *entry; ranks && (entry = readdir(ranks));)
        if (entry->d_name[0] != '.' && !clear_one(dirfd(ranks), entry->d_name))
            clear =
                fail(error, ERROR_REFUSED, "an earlier agent's rank still has processes (%s/%s)",
                     path, entry->d_name);
    if (ranks)
        closedir(ranks);
    arena_clear(&arena);
    return clear;
}
