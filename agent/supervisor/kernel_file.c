#include "agent/supervisor/kernel_file.h"

#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static int open_in(const char *folder, const char *name, int flags)
{
    char path[MAX_PATH_BYTES + MAX_NAME_BYTES];
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    return open(path, flags | O_CLOEXEC);
}

ssize_t kernel_file_read(const char *folder, const char *name, char *text, size_t size)
{
    text[0] = '\0';
    int file = open_in(folder, name, O_RDONLY);
    if (file < 0)
        return -1;
    ssize_t length = read(file, text, size - 1);
    close(file);
    text[length > 0 ? length : 0] = '\0';
    return length;
}

int64_t kernel_file_number(const char *folder, const char *name)
{
    char text[32];
    kernel_file_read(folder, name, text, sizeof(text));
    return strtoll(text, NULL, 10);
}

int64_t kernel_text_figure(const char *text, const char *label)
{
    const char *line = strstr(text, label);
    while (line && line != text && line[-1] != '\n')
        line = strstr(line + 1, label);
    if (!line)
        return 0;
    char *unit;
    int64_t figure = strtoll(line + strlen(label), &unit, 10);
    figure = MIN(MAX(figure, 0), INT64_MAX / 1024);
    return text_starts_with(unit, " kB") ? figure * 1024 : figure;
}

bool kernel_file_write(const char *folder, const char *name, const char *format, ...)
{
    char text[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    int file = open_in(folder, name, O_WRONLY);
    if (file < 0)
        return false;
    bool written = write(file, text, strlen(text)) > 0;
    int cause = errno;
    close(file);
    errno = cause;
    return written;
}
