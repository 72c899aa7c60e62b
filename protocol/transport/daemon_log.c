/* A daemon's log file. A full one becomes NAME.1, in place of the one before it. */
#include "protocol/transport/daemon.h"

#include "common/clock.h"
#include "common/log.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_LOG_BYTES = 16 << 20,
};

static char log_path[PATH_MAX];
static int log_file = -1;
static bool in_foreground;

static bool reopen(void)
{
    int file = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    if (log_file >= 0)
        close(log_file);
    log_file = file;
    if (!in_foreground)
        dup2(file, STDERR_FILENO);
    return true;
}

/* An agent and its sentinel share a log: whichever comes second finds it renamed already. */
static void rotate_if_full(void)
{
    struct stat ours;
    struct stat named;
    if (fstat(log_file, &ours) != 0 || ours.st_size < MAX_LOG_BYTES)
        return;
    if (stat(log_path, &named) == 0 && named.st_ino == ours.st_ino) {
        char older[PATH_MAX + 2];
        snprintf(older, sizeof(older), "%s.1", log_path);
        rename(log_path, older);
    }
    reopen();
}

static void write_line(enum log_level level, const char *line)
{
    static const char *const LEVELS[] = {"info", "warning", "error"};
    struct short_text time = time_text(clock_now().wall_ms);
    rotate_if_full();
    dprintf(log_file, "%s %s %s\n", time.text, LEVELS[level], line);
    if (in_foreground)
        dprintf(STDERR_FILENO, "%s %s %s\n", time.text, LEVELS[level], line);
}

bool daemon_open_log(const char *folder, const char *name, bool foreground, struct error *error)
{
    snprintf(log_path, sizeof(log_path), "%s/%s", folder, name);
    in_foreground = foreground;
    if (!reopen())
        return fail(error, ERROR_FAILED, "cannot open %s: %m", log_path);
    log_set_sink(write_line);
    return true;
}
