#include "agent/shell/token_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Written over the last one in place, which works on a full disk. */
bool token_file_save(const char *path, const char *token, struct error *error)
{
    int file = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    int length = file < 0 ? -1 : dprintf(file, "%s\n", token);
    bool saved = (length > 0 && ftruncate(file, length) == 0) ||
                 fail(error, ERROR_FAILED, "cannot write %s: %m", path);
    if (file >= 0)
        close(file);
    return saved;
}
