/*
 * Unix accounts, and taking one on. An agent can do that as root, or as an ordinary account with
 * the capabilities that deploy/systemd/accounts.conf gives it.
 */
#pragma once

#include "common/arena.h"
#include "common/error.h"

#include <sys/types.h>

struct login {
    const char *name;
    const char *home;
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    int group_count;
};

bool login_can_switch(void);

/* This process's own account, or "" if that is root or has no name. */
const char *login_own_name(struct arena *arena);

/* Refuses root under any name, and an account that this process cannot take on. It can block. */
const struct login *login_find(const char *name, struct arena *arena, struct error *error);

/*
 * For good, in a process with one thread, which then has no capability and cannot be traced. With
 * NULL it keeps its account, and loses only the capabilities with which it could have switched.
 */
bool login_become(const struct login *login, struct error *error);

/* Takes every capability from the calling thread alone. */
bool login_drop_capabilities(void);

/* For this thread's work on files, until the second. False if the kernel has refused. */
bool login_act_as(uid_t uid, gid_t gid);
void login_act_as_self(void);

/*
 * Should the kernel have to kill for memory, it takes this process before any daemon. Call it
 * before login_become: what is set with CAP_SYS_RESOURCE cannot be lowered without.
 */
void login_precede_daemons(void);
