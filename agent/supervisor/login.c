/* Looking an account up, and switching to it. */
#include "agent/supervisor/login.h"

#include "agent/supervisor/kernel_file.h"

#include <grp.h>
#include <linux/capability.h>
#include <linux/keyctl.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* To become the user, to hand them their pipes and terminal, and to end their processes. */
#define NEEDED (1U << CAP_SETUID | 1U << CAP_SETGID | 1U << CAP_CHOWN | 1U << CAP_KILL)

enum {
    OOM_SCORE_LEAD = 200, /* thousandths of the machine's memory */
    MAX_OOM_SCORE = 1000,
};

static int was_dumpable;

static bool use_capabilities(long call, struct __user_cap_data_struct sets[static 2])
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    return syscall(call, &header, sets) == 0;
}

bool login_can_switch(void)
{
    struct __user_cap_data_struct sets[2] = {0};
    return use_capabilities(SYS_capget, sets) && (sets[0].effective & NEEDED) == NEEDED;
}

bool login_drop_capabilities(void)
{
    return use_capabilities(SYS_capset, (struct __user_cap_data_struct[2]){0});
}

const char *login_own_name(struct arena *arena)
{
    const struct passwd *entry = geteuid() ? getpwuid(geteuid()) : NULL;
    return entry ? arena_format(arena, "%s", entry->pw_name) : "";
}

const struct login *login_find(const char *name, struct arena *arena, struct error *error)
{
    const struct passwd *entry = getpwnam(name);
    const char *problem = !entry               ? "this node has no such account"
                          : entry->pw_uid == 0 ? "it is root"
                          : entry->pw_uid != geteuid() && !login_can_switch()
                              ? "this node's agent cannot switch accounts"
                              : NULL;
    if (problem) {
        error_set(error, ERROR_REFUSED,
                  "cannot run as the account %s: %s; an administrator can choose another with "
                  "'gangway user set --account'",
                  name, problem);
        return NULL;
    }
    struct login *login = ARENA_NEW(arena, struct login, 1);
    *login = (struct login){
        name, arena_format(arena, "%s", entry->pw_dir), entry->pw_uid, entry->pw_gid, NULL, 0};
    /* Each call that fails says how many there are. */
    while (getgrouplist(name, login->gid, login->groups, &login->group_count) < 0)
        login->groups = ARENA_NEW(arena, gid_t, (size_t)login->group_count);
    return login;
}

/*
 * A session keyring is inherited, and gives its keys to whoever has it, under any uid. A new one
 * counts against its maker's quota: so one is made as the agent, which no user can keep from it,
 * and then one as the user. Where the call is forbidden, as in containers, nobody can read keys.
 */
static void leave_keyring(void)
{
    syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL);
}

static bool take_ids(const struct login *login)
{
    leave_keyring();
    if (setgroups((size_t)login->group_count, login->groups) != 0 ||
        setresgid(login->gid, login->gid, login->gid) != 0 ||
        setresuid(login->uid, login->uid, login->uid) != 0)
        return false;
    leave_keyring();
    return true;
}

bool login_become(const struct login *login, struct error *error)
{
    if (!login)
        return geteuid() == 0 || !login_can_switch() || login_drop_capabilities() ||
               fail(error, ERROR_FAILED, "%m");
    /* The kernel takes the capabilities away by itself only when a process stops being root. */
    return ((login->uid == geteuid() || take_ids(login)) && prctl(PR_SET_DUMPABLE, 0) == 0 &&
            login_drop_capabilities()) ||
           fail(error, ERROR_FAILED, "%m");
}

bool login_act_as(uid_t uid, gid_t gid)
{
    was_dumpable = prctl(PR_GET_DUMPABLE);
    setfsgid(gid);
    setfsuid(uid);
    return (uid_t)setfsuid((uid_t)-1) == uid;
}

void login_act_as_self(void)
{
    setfsuid(geteuid());
    setfsgid(getegid());
    /* The change of ids has cleared it, which gives this process's files in /proc to root. */
    prctl(PR_SET_DUMPABLE, was_dumpable);
}

void login_precede_daemons(void)
{
    int64_t inherited = kernel_file_number("/proc/self", "oom_score_adj");
    kernel_file_write("/proc/self", "oom_score_adj", "%d",
                      (int)MIN(MAX(inherited, 0) + OOM_SCORE_LEAD, MAX_OOM_SCORE));
}
