/* Making and removing a rank's private folder. */
#include "agent/supervisor/private_folder.h"

#include "agent/shell/purger.h"
#include "agent/supervisor/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_file(int folder, const struct private_file *wanted)
{
    int file = openat(folder, wanted->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    bool written = dprintf(file, "%s\n", wanted->text) > 0;
    close(file);
    return written;
}

/* For this thread's work on files. False if the kernel has refused. */
static bool act_as(uid_t uid, gid_t gid)
{
    setfsgid(gid);
    setfsuid(uid);
    return (uid_t)setfsuid((uid_t)-1) == uid;
}

/* It stays open: systemd-tmpfiles clears old folders out of /tmp, but not those that are locked. */
static bool make(const struct private_folder *folder)
{
    int made = mkdir(folder->path, 0700) == 0
                   ? open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                   : -1;
    bool written = made >= 0;
    if (written)
        flock(made, LOCK_SH | LOCK_NB);
    EACH (file, folder->files)
        written = written && write_file(made, file);
    return written;
}

bool private_folder_make(const struct private_folder *folder, const struct login *login,
                         struct error *error)
{
    int dumpable = prctl(PR_GET_DUMPABLE);
    bool done = (act_as(login->uid, login->gid) && (make(folder) || files_disk_is_full())) ||
                fail(error, ERROR_FAILED, "cannot make the folder %s: %m", folder->path);
    act_as(geteuid(), getegid());
    /* The change of ids has cleared it, and a child could then not set its oom_score_adj. */
    prctl(PR_SET_DUMPABLE, dumpable);
    return done;
}

void private_folder_remove(const struct private_folder *folder, const struct login *login)
{
    if (act_as(login->uid, login->gid))
        remove_tree(folder->path);
    act_as(geteuid(), getegid());
}
