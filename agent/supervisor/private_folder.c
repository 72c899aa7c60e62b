/* Making and removing a rank's private folder. */
#include "agent/supervisor/private_folder.h"

#include "agent/shell/purger.h"
#include "agent/supervisor/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_token(int folder, const char *token)
{
    int file = openat(folder, PRIVATE_TOKEN_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    bool written = dprintf(file, "%s\n", token) > 0;
    close(file);
    return written;
}

/* It stays open: systemd-tmpfiles clears old folders out of /tmp, but not those that are locked. */
static bool make(const struct private_folder *folder)
{
    int made = mkdir(folder->path, 0700) == 0
                   ? open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                   : -1;
    if (made < 0)
        return false;
    flock(made, LOCK_SH | LOCK_NB);
    return write_token(made, folder->token);
}

bool private_folder_make(const struct private_folder *folder, const struct login *login,
                         struct error *error)
{
    bool done = (login_act_as(login->uid, login->gid) && (make(folder) || files_disk_is_full())) ||
                fail(error, ERROR_FAILED, "cannot make the folder %s: %m", folder->path);
    login_act_as_self();
    return done;
}

void private_folder_remove(const struct private_folder *folder, const struct login *login)
{
    if (login_act_as(login->uid, login->gid))
        remove_tree(folder->path);
    login_act_as_self();
}
