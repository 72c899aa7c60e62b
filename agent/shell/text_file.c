#include "agent/shell/text_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

bool text_file_save(const char *path, const char *text, struct error *error)
{
    int file = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    int length = file < 0 ? -1 : dprintf(file, "%s\n", text);
    bool saved = (length > 0 && ftruncate(file, length) == 0) ||
                 fail(error, ERROR_FAILED, "cannot write %s: %m", path);
    if (file >= 0)
        close(file);
    return saved;
}
