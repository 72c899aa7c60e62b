#include "agent/shell/program.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    FIRST_HANDED = STDERR_FILENO + 1,
};

static VECTOR(struct handed_program) found;

static const struct handed_program *find_held(const char *name)
{
    EACH (program, found)
        if (strcmp(program->name, name) == 0)
            return program;
    return NULL;
}

/* Only read once: pip moves the old program to /tmp when it upgrades, and the link follows. */
static const char *own_folder(void)
{
    static char own[PATH_MAX];
    if (found.count)
        return found.items[0].folder;
    ssize_t length = readlink("/proc/self/exe", own, sizeof(own) - 1);
    own[length < 0 ? 0 : length] = '\0';
    return length < 0 ? NULL : dirname(own);
}

const char *programs_prefix(struct arena *arena)
{
    return dirname(arena_format(arena, "%s", own_folder()));
}

static bool hold(const char *name, struct error *error)
{
    const char *folder = own_folder();
    if (!folder)
        return fail(error, ERROR_FAILED, "cannot read /proc/self/exe: %m");
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    int file = access(path, X_OK) == 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return fail(error, ERROR_FAILED, "cannot run %s (%m): install Gangway again", path);
    VECTOR_PUSH(found, (struct handed_program){name, (uint32_t)file, folder});
    return true;
}

bool program_find(struct program *program, const char *name, struct error *error)
{
    if (!find_held(name) && !hold(name, error))
        return false;
    program->name = name;
    snprintf(program->path, sizeof(program->path), "/proc/%d/fd/%u", getpid(),
             find_held(name)->file);
    return true;
}

struct handed_program_list programs_hand_over(struct parcel *parcel)
{
    EACH (program, found)
        parcel_keep(parcel, (int)program->file);
    return (struct handed_program_list){found.items, found.count};
}

void programs_take_back(const struct handed_program_list *programs)
{
    EACH (program, *programs)
        VECTOR_PUSH(found, *program);
}

void programs_let_go(const struct handed_program_list *programs)
{
    EACH (program, *programs)
        close((int)program->file);
}

/* The descriptors go by way of unused numbers, since one may stand where another has to go. */
static void hand_over(posix_spawn_file_actions_t *actions, const int *handed, int count)
{
    int spare = FIRST_HANDED + count;
    for (int i = 0; i < count; i++)
        spare = handed[i] >= spare ? handed[i] + 1 : spare;
    for (int i = 0; i < count; i++)
        posix_spawn_file_actions_adddup2(actions, handed[i], spare + i);
    for (int i = 0; i < count; i++)
        posix_spawn_file_actions_adddup2(actions, spare + i, FIRST_HANDED + i);
    posix_spawn_file_actions_addclosefrom_np(actions, FIRST_HANDED + count);
    posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
}

bool program_start(const struct program *program, const int *handed, int count, pid_t *pid,
                   struct error *error)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    hand_over(&actions, handed, count);
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);

    int result = posix_spawn(pid, program->path, &actions, &attributes,
                             (char *[]){(char *)program->name, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return result == 0 ||
           fail(error, ERROR_FAILED, "cannot start %s: %s", program->name, strerror(result));
}
