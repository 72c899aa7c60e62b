#include "agent/shell/rank_locks.h"

#include "common/list.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

const char *rank_lock_path(const char *folder, struct id job, uint32_t attempt, uint32_t rank,
                           struct arena *arena)
{
    return arena_format(arena, "%s/ranks/%s.%u.%u", folder, id_text(job).text, attempt, rank);
}

static bool has_variables(pid_t pid, const struct text_list *wanted)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/environ", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    uint32_t found = 0;
    char *variable = NULL;
    size_t capacity = 0;
    while (getdelim(&variable, &capacity, '\0', file) > 0)
        for (uint32_t i = 0; i < wanted->count; i++)
            if (strcmp(variable, wanted->items[i]) == 0)
                found |= 1U << i;
    free(variable);
    fclose(file);
    return found == (1U << wanted->count) - 1;
}

/*
 * When sentinel, agent and supervisor were all killed, a rank's first process died with them, but
 * its others have no ancestor of ours. What still marks them is the job's random id in their
 * environment. True if there were any.
 */
static bool kill_strays(const char *file_name, const char *node_name, struct arena *arena)
{
    char *rest = arena_copy(arena, file_name, strlen(file_name));
    const char *job = strsep(&rest, ".");
    const char *attempt = strsep(&rest, ".");
    DIR *proc = rest ? opendir("/proc") : NULL;
    if (!proc)
        return false;
    const char *marks[] = {arena_format(arena, "GANGWAY_JOB_ID=%s", job),
                           arena_format(arena, "GANGWAY_ATTEMPT=%s", attempt),
                           arena_format(arena, "GANGWAY_NODE=%s", node_name)};
    bool found = false;
    for (const struct dirent *entry; (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && pid != getpid() &&
            has_variables(pid, &(struct text_list){marks, COUNT_OF(marks)})) {
            kill(pid, SIGKILL);
            found = true;
        }
    }
    closedir(proc);
    return found;
}

static bool clear_one(int ranks, const char *file_name, const char *node_name, struct arena *arena)
{
    int file = openat(ranks, file_name, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT;
    bool gone = flock(file, LOCK_SH | LOCK_NB) == 0 && !kill_strays(file_name, node_name, arena);
    if (gone)
        unlinkat(ranks, file_name, 0);
    close(file);
    return gone;
}

bool rank_locks_clear(const char *folder, const char *node_name, struct error *error)
{
    struct arena arena = {0};
    const char *path = arena_format(&arena, "%s/ranks", folder);
    DIR *ranks = opendir(path);
    bool clear = ranks || errno == ENOENT || fail(error, ERROR_FAILED, "cannot list %s: %m", path);
    for (const struct dirent *entry; ranks && (entry = readdir(ranks));)
        if (entry->d_name[0] != '.' && !clear_one(dirfd(ranks), entry->d_name, node_name, &arena))
            clear =
                fail(error, ERROR_REFUSED, "an earlier agent's rank still has processes (%s/%s)",
                     path, entry->d_name);
    if (ranks)
        closedir(ranks);
    arena_clear(&arena);
    return clear;
}
