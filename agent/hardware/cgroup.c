#include "agent/hardware/cgroup.h"

#include "common/amount.h"
#include "common/arena.h"
#include "common/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* One line of /proc/self/mountinfo. */
struct mount {
    char *top; /* the part of the hierarchy that is mounted */
    char *point;
    const char *type;
    const char *options;
};

struct search {
    const char *root;
    struct arena arena;
    struct cgroup_limits limits;
    const char *own_folder; /* of version 2 */
};

/* A whole file, or "". */
static char *read_file(struct search *search, const char *folder, const char *name)
{
    FILE *file = fopen(arena_format(&search->arena, "%s%s/%s", search->root, folder, name), "re");
    char *text = NULL;
    size_t capacity = 0;
    ssize_t length = file ? getdelim(&text, &capacity, '\0', file) : 0;
    char *copy = arena_copy(&search->arena, text, length > 0 ? (size_t)length : 0);
    free(text);
    if (file)
        fclose(file);
    return copy;
}

/* "max", -1 and an empty text all give something that is not above zero. */
static int64_t read_number(struct search *search, const char *folder, const char *name)
{
    return strtoll(read_file(search, folder, name), NULL, 10);
}

static void limit_cpus(struct search *search, int64_t quota, int64_t period)
{
    if (quota > 0 && period > 0 && quota < INT64_MAX / AMOUNT_ONE)
        search->limits.cpus = MIN(search->limits.cpus, quota * AMOUNT_ONE / period);
}

static void limit(int64_t *least, int64_t value)
{
    if (value > 0)
        *least = MIN(*least, value);
}

/* A folder has only the files of its own version and controllers. */
static void read_limits(struct search *search, const char *folder)
{
    char *period;
    int64_t quota = strtoll(read_file(search, folder, "cpu.max"), &period, 10);
    limit_cpus(search, quota, strtoll(period, NULL, 10));
    limit_cpus(search, read_number(search, folder, "cpu.cfs_quota_us"),
               read_number(search, folder, "cpu.cfs_period_us"));
    limit(&search->limits.memory, read_number(search, folder, "memory.max"));
    limit(&search->limits.memory, read_number(search, folder, "memory.limit_in_bytes"));
    limit(&search->limits.threads, read_number(search, folder, "pids.max"));
}

/* A container may be shown its path on the host, with only its own group mounted. */
static void read_upwards(struct search *search, const struct mount *mount, const char *path)
{
    size_t length = strcmp(mount->top, "/") == 0 ? 0 : strlen(mount->top);
    if (strncmp(path, mount->top, length) != 0 || (path[length] && path[length] != '/'))
        return;
    char *folder = arena_format(&search->arena, "%s%s", mount->point, path + length);
    char *below = folder + strlen(mount->point);
    if (text_starts_with(below, "/.."))
        return;
    if (strcmp(mount->type, "cgroup2") == 0)
        search->own_folder = arena_format(&search->arena, "%s%s", search->root, folder);
    for (char *slash = strchr(below, '\0'); slash; slash = strrchr(below, '/')) {
        *slash = '\0';
        read_limits(search, folder);
    }
}

/* The kernel writes a space or a backslash in a path as three octal digits. */
static char *unescape(char *path)
{
    char *out = path;
    for (const char *in = path; *in; in++) {
        if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return path;
}

/* "ID PARENT DEVICE TOP POINT ... - TYPE SOURCE OPTIONS" */
static bool parse_mount(char *line, struct mount *mount)
{
    char *rest = strstr(line, " - ");
    if (!rest)
        return false;
    rest += strlen(" - ");
    mount->type = strsep(&rest, " ");
    strsep(&rest, " ");
    mount->options = rest;
    for (int i = 0; i < 3; i++)
        strsep(&line, " ");
    mount->top = strsep(&line, " ");
    mount->point = strsep(&line, " ");
    if (!mount->options || !mount->top || !mount->point)
        return false;
    unescape(mount->top);
    unescape(mount->point);
    return true;
}

static bool is_mounted_at(struct search *search, const struct mount *mount, const char *controllers)
{
    if (!*controllers)
        return strcmp(mount->type, "cgroup2") == 0;
    return strcmp(mount->type, "cgroup") == 0 &&
           strstr(arena_format(&search->arena, ",%s,", mount->options),
                  arena_format(&search->arena, ",%s,", controllers));
}

/* Each membership is "ID:CONTROLLERS:PATH", with no controllers in version 2. */
static void read_mount(struct search *search, const struct mount *mount)
{
    char *memberships = read_file(search, "/proc/self", "cgroup");
    for (char *line; (line = strsep(&memberships, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && is_mounted_at(search, mount, controllers))
            read_upwards(search, mount, line);
    }
}

static struct search search_mounts(const char *root)
{
    struct search search = {.root = root, .limits = {INT64_MAX, INT64_MAX, INT64_MAX}};
    char *mounts = read_file(&search, "/proc/self", "mountinfo");
    struct mount mount;
    for (char *line; (line = strsep(&mounts, "\n"));)
        if (parse_mount(line, &mount) && text_starts_with(mount.type, "cgroup"))
            read_mount(&search, &mount);
    return search;
}

struct cgroup_limits cgroup_limits(const char *root)
{
    struct search search = search_mounts(root);
    arena_clear(&search.arena);
    return search.limits;
}

char *cgroup_own_folder(const char *root, struct arena *arena)
{
    struct search search = search_mounts(root);
    char *folder = search.own_folder ? arena_format(arena, "%s", search.own_folder) : NULL;
    arena_clear(&search.arena);
    return folder;
}
