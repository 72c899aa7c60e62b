/* A daemon's log file. A full one becomes NAME.1, in place of the one before it. */
#include "common/daemon/log_file.h"

#include "common/clock.h"
#include "common/log.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_LOG_BYTES = 16 << 20,
    MAX_LINE_BYTES = 2 * MAX_SENTENCE_BYTES, /* ample for a sentence, its time and its level */
};

static char log_path[PATH_MAX];
static int log_file = -1;
static bool in_foreground;
static bool gathers;
static char pending[16 * MAX_LINE_BYTES];
static size_t pending_size;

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
static void reopen_if_full_or_deleted(void)
{
    struct stat ours;
    struct stat named;
    if (fstat(log_file, &ours) != 0 || (ours.st_size < MAX_LOG_BYTES && ours.st_nlink > 0))
        return;
    if (stat(log_path, &named) == 0 && named.st_ino == ours.st_ino) {
        char older[PATH_MAX + 2];
        snprintf(older, sizeof(older), "%s.1", log_path);
        rename(log_path, older);
    }
    reopen();
}

void daemon_flush_log(void)
{
    if (!pending_size)
        return;
    reopen_if_full_or_deleted();
    /* There is nowhere to tell of a failure. */
    (void)!write(log_file, pending, pending_size);
    if (in_foreground)
        (void)!write(STDERR_FILENO, pending, pending_size);
    pending_size = 0;
}

void daemon_gather_log(void)
{
    gathers = true;
}

static void write_line(enum log_level level, const char *line)
{
    static const char *const LEVELS[] = {" info ", " warning ", " error "};
    static int64_t stamp_ms;
    static struct short_text stamp;
    int64_t now_ms = clock_now().wall_ms;
    if (now_ms != stamp_ms)
        stamp = time_text(stamp_ms = now_ms);
    char *end = stpcpy(stpcpy(stpcpy(pending + pending_size, stamp.text), LEVELS[level]), line);
    *end++ = '\n';
    pending_size = (size_t)(end - pending);
    if (!gathers || level != LOG_LEVEL_INFO || pending_size > sizeof(pending) - MAX_LINE_BYTES)
        daemon_flush_log();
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
