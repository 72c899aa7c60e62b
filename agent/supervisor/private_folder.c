/* Making and removing a rank's private folder. */
#include "agent/supervisor/private_folder.h"

#include "agent/shell/purger.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/fsuid.h>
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

bool private_folder_make(const struct private_folder *folder)
{
    int made = mkdir(folder->path, 0700) == 0 ? open(folder->path, O_PATH | O_CLOEXEC) : -1;
    bool written = made >= 0;
    EACH (file, folder->files)
        written = written && write_file(made, file);
    if (made >= 0)
        close(made);
    return written;
}

void private_folder_remove(const struct private_folder *folder, const struct login *login)
{
    setfsgid(login->gid);
    setfsuid(login->uid);
    if ((uid_t)setfsuid((uid_t)-1) == login->uid)
        remove_tree(folder->path);
    setfsuid(geteuid());
    setfsgid(getegid());
}
