#include "agent/supervisor/files.h"

#include "common/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static bool make_parents(const char *path, unsigned file_mode)
{
    unsigned mode = file_mode | (file_mode & 0444) >> 2;
    char *folder = must_copy_text(path);
    int problem = 0;
    for (char *slash = folder; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(folder, mode) != 0 && errno != EEXIST && !problem)
            problem = errno;
        *slash = '/';
    }
    free(folder);
    errno = problem;
    return !problem;
}

int files_open_to_append(const char *path, unsigned mode)
{
    /* Without O_NONBLOCK, a FIFO that nobody reads would hang this. */
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    int file = open(path, flags, mode);
    if (file < 0 && errno == ENOENT && make_parents(path, mode))
        file = open(path, flags, mode);
    if (file >= 0)
        fcntl(file, F_SETFL, O_APPEND);
    return file;
}

bool files_disk_is_full(void)
{
    return errno == ENOSPC || errno == EDQUOT;
}

static void expand(FILE *out, const struct rank_orders *orders)
{
    for (const char *at = orders->launch.output; *at; at++) {
        if (at[0] != '%' || !at[1] || !strchr("jar%", at[1]))
            fputc(*at, out);
        else if (*++at == 'j')
            fputs(id_text(orders->job).text, out);
        else if (*at == '%')
            fputc('%', out);
        else
            fprintf(out, "%u", *at == 'a' ? orders->attempt : orders->rank);
    }
}

const char *files_copy_path(const struct rank_orders *orders, struct arena *arena)
{
    const struct launch *launch = &orders->launch;
    if (!*launch->output)
        return NULL;
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        out_of_memory();
    if (*launch->output != '/' && *launch->directory)
        fprintf(out, "%s/", launch->directory);
    expand(out, orders);
    fclose(out);
    const char *path = arena_copy(arena, text, size);
    free(text);
    return path;
}

bool files_copy_is_shared(const struct rank_orders *orders)
{
    for (const char *at = orders->launch.output; *at; at++)
        if (at[0] == '%' && at[1] && *++at == 'r')
            return false;
    return true;
}
