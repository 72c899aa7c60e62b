#include "agent/shell/subtree.h"

#include "agent/hardware/cgroup.h"
#include "agent/shell/survivors.h"
#include "agent/supervisor/kernel_file.h"
#include "common/list.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define DAEMONS "gangway.daemons"
#define CONTROLLERS "+cpu +memory +pids"

enum {
    MAX_MOVES = 100, /* each of up to a page of ids */
    MIN_BRAKE_MARGIN = 64 << 20,
    OPEN_FOLDERS = 8,
};

static bool has_controllers(const char *base, struct error *why_not)
{
    static const char *const needed[] = {"memory", "cpu", "pids"};
    char text[256] = " ";
    kernel_file_read(base, "cgroup.controllers", text + 1, sizeof(text) - 1);
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        bool found = false;
        for (const char *at = text; !found && (at = strstr(at + 1, needed[i]));)
            found = at[-1] == ' ' && strchr(" \n", at[strlen(needed[i])]);
        if (!found)
            return fail(why_not, ERROR_REFUSED, "its cgroup v2 has no %s controller", needed[i]);
    }
    return true;
}

static bool has_flag(const char *folder, const char *name)
{
    char value = 0;
    return getxattr(folder, name, &value, 1) == 1 && value == '1';
}

/* systemd owns every cgroup that it has not given away, and would undo what we set there. */
static bool is_delegated(const char *base, struct arena *arena)
{
    if (access(arena_format(arena, "%s/cgroup.subtree_control", base), W_OK) != 0)
        return false;
    struct stat above;
    return access("/run/systemd/system", F_OK) != 0 || has_flag(base, "user.delegate") ||
           has_flag(base, "trusted.delegate") ||
           (geteuid() != 0 && stat(arena_format(arena, "%s/..", base), &above) == 0 &&
            above.st_uid != geteuid());
}

static void move_processes(const char *from, const char *to)
{
    char ids[4096];
    kernel_file_read(from, "cgroup.procs", ids, sizeof(ids));
    for (char *id = ids, *end; (end = strchr(id, '\n')); id = end + 1)
        kernel_file_write(to, "cgroup.procs", "%.*s", (int)(end - id), id);
}

/* Only the root of the whole tree can have both processes and controllers for its children. */
static bool enable_controllers(const char *base, struct arena *arena)
{
    const char *daemons = arena_format(arena, "%s/" DAEMONS, base);
    for (int moves = 0; moves < MAX_MOVES; moves++) {
        if (kernel_file_write(base, "cgroup.subtree_control", CONTROLLERS))
            return true;
        if (errno != EBUSY || (mkdir(daemons, 0755) != 0 && errno != EEXIST))
            return false;
        move_processes(base, daemons);
    }
    errno = EBUSY;
    return false;
}

static int remove_if_folder(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)walk;
    if (kind == FTW_DP)
        rmdir(path);
    return 0;
}

void subtree_remove(const char *folder)
{
    if (rmdir(folder) != 0 && errno == EBUSY)
        nftw(folder, remove_if_folder, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static char *find_base(struct arena *arena, struct error *why_not)
{
    char *base = getenv("GANGWAY_NO_CGROUP") ? NULL : cgroup_own_folder("", arena);
    if (!base) {
        error_set(why_not, ERROR_REFUSED,
                  getenv("GANGWAY_NO_CGROUP") ? "GANGWAY_NO_CGROUP is set" : "it has no cgroup v2");
        return NULL;
    }
    /* An earlier agent put us there, or whoever started us. */
    if (strcmp(basename(base), DAEMONS) == 0)
        *strrchr(base, '/') = '\0';
    return base;
}

const char *subtree_claim(const char *node_folder, bool has_ranks, struct arena *arena,
                          struct error *why_not)
{
    const char *base = find_base(arena, why_not);
    if (!base || !has_controllers(base, why_not))
        return NULL;
    if (!is_delegated(base, arena)) {
        error_set(why_not, ERROR_REFUSED, "%s is not delegated to it", base);
        return NULL;
    }
    const char *ranks =
        arena_format(arena, "%s/gangway.ranks-%llx", base, survivors_mark_of(node_folder));
    /* The cgroup of a rank that is just starting or ending has no process either. */
    if (!has_ranks)
        subtree_remove(ranks);
    if (enable_controllers(base, arena) && (mkdir(ranks, 0755) == 0 || errno == EEXIST) &&
        kernel_file_write(ranks, "cgroup.subtree_control", CONTROLLERS))
        return ranks;
    error_set(why_not, ERROR_FAILED, "it cannot set up cgroups in %s: %m", base);
    rmdir(ranks);
    return NULL;
}

/*
 * It is memory.high, since at memory.max the kernel would kill the largest process, whatever that
 * had reserved. What ended ranks have left in /dev/shm stays charged here, and is no live rank's.
 */
void subtree_set_brake(const char *ranks, int64_t offer)
{
    char figures[8192];
    kernel_file_read(ranks, "memory.stat", figures, sizeof(figures));
    kernel_file_write(ranks, "memory.high", "%" PRId64,
                      offer + MAX(offer / 32, MIN_BRAKE_MARGIN) +
                          kernel_text_figure(figures, "shmem "));
}
