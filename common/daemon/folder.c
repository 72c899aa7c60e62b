/*
 * The lock on a daemon's folder, and the record of who holds it. A pid alone could by now be
 * another process, or one on another machine that shares the folder. With the boot's id, the pid
 * namespace and the time at which the process started, it names one process for ever.
 */
#include "common/daemon/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    /* Fields of /proc/PID/stat, as proc(5) numbers them. */
    STAT_STATE = 3,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    /* A holder that was just killed, or is saying goodbye, is waited for. */
    CLAIM_PATIENCE_MS = 3000,
    CLAIM_RETRY_MS = 10,
};

static int held_lock = -1;

static int open_in(const char *folder, const char *name, int flags)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof(path), "%s/%s", folder, name) >= (int)sizeof(path)) {
        errno = ENAMETOOLONG;
        return -1;
    }
    return open(path, flags | O_CLOEXEC, 0600);
}

static bool read_text(const char *folder, const char *name, char *text, size_t size)
{
    int file = open_in(folder, name, O_RDONLY);
    if (file < 0)
        return false;
    ssize_t length = read(file, text, size - 1);
    close(file);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* The second field is the program's name, which may hold anything. */
static const char *stat_field(const char *status, int number)
{
    const char *space = strrchr(status, ')');
    for (int field = 2; space && field < number; field++)
        space = strchr(space + 1, ' ');
    return space ? space + 1 : "";
}

/* False if there is no such process, or only a zombie whose threads have all ended. */
static bool identify(int pid, char identity[static DAEMON_IDENTITY_BYTES])
{
    char name[32];
    char status[1024];
    char boot[64];
    char namespace[48] = "";
    snprintf(name, sizeof(name), "%d/stat", pid);
    if (!read_text("/proc", name, status, sizeof(status)) ||
        !read_text("/proc", "sys/kernel/random/boot_id", boot, sizeof(boot)) ||
        readlink("/proc/self/ns/pid", namespace, sizeof(namespace) - 1) < 0)
        return false;
    if (strchr("ZX", *stat_field(status, STAT_STATE)) &&
        strtol(stat_field(status, STAT_THREADS), NULL, 10) <= 1)
        return false;
    snprintf(identity, DAEMON_IDENTITY_BYTES, "%.36s/%s/%llu", boot, namespace,
             strtoull(stat_field(status, STAT_START_TIME), NULL, 10));
    return true;
}

bool daemon_read_record(const char *folder, const char *name, struct daemon_record *record)
{
    char text[512];
    if (!read_text(folder, name, text, sizeof(text)))
        return false;
    char *rest;
    long pid = strtol(text, &rest, 10);
    *record = (struct daemon_record){.pid = (int)pid};
    return pid > 0 && pid <= INT_MAX &&
           sscanf(rest, "%127s %64s", record->identity, record->host) >= 1;
}

bool daemon_runs_here(const struct daemon_record *record)
{
    char identity[DAEMON_IDENTITY_BYTES];
    return identify(record->pid, identity) && strcmp(identity, record->identity) == 0;
}

bool daemon_make_record(int pid, struct daemon_record *record)
{
    *record = (struct daemon_record){.pid = pid};
    gethostname(record->host, sizeof(record->host) - 1);
    return identify(pid, record->identity);
}

/* Written over the last one in place, which works on a full disk. */
bool daemon_write_record(const char *folder, const char *name, int pid, struct error *error)
{
    struct daemon_record record;
    if (!daemon_make_record(pid, &record))
        return fail(error, ERROR_FAILED,
                    "cannot read /proc/%d/stat or /proc/sys/kernel/random/boot_id", pid);
    int file = open_in(folder, name, O_WRONLY | O_CREAT);
    int length = file < 0 ? -1 : dprintf(file, "%d %s %s\n", pid, record.identity, record.host);
    bool written = (length > 0 && ftruncate(file, length) == 0) ||
                   fail(error, ERROR_FAILED, "cannot write %s/%s: %m", folder, name);
    if (file >= 0)
        close(file);
    return written;
}

bool daemon_replace_file(const char *folder, const char *name, struct bytes bytes,
                         struct error *error)
{
    char draft[NAME_MAX];
    snprintf(draft, sizeof(draft), "%s.new", name);
    int entries = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int file = open_in(folder, draft, O_WRONLY | O_CREAT | O_TRUNC);
    /* Not every file system can sync a folder. */
    bool replaced = (file >= 0 && write(file, bytes.data, bytes.size) == (ssize_t)bytes.size &&
                     fsync(file) == 0 && renameat(entries, draft, entries, name) == 0 &&
                     (fsync(entries) == 0 || errno == EINVAL)) ||
                    fail(error, ERROR_FAILED, "cannot write %s/%s: %m", folder, name);
    if (file >= 0)
        close(file);
    if (entries >= 0)
        close(entries);
    return replaced;
}

static bool refuse_claim(const char *folder, struct error *error)
{
    struct daemon_record holder;
    if (!daemon_read_record(folder, RECORD_HOLDER, &holder))
        return fail(error, ERROR_REFUSED, "%s is in use by a daemon that is already running",
                    folder);
    return fail(error, ERROR_REFUSED,
                "%s is in use: process %d is already running on %s, where `gangway stop` ends it",
                folder, holder.pid, holder.host);
}

static bool take_lock(int lock, const char *folder, struct error *error)
{
    for (int waited_ms = 0; flock(lock, LOCK_EX | LOCK_NB) != 0; waited_ms += CLAIM_RETRY_MS) {
        if (errno != EWOULDBLOCK)
            return fail(error, ERROR_FAILED, "cannot lock %s (%m): give --data-dir a local disk",
                        folder);
        if (waited_ms >= CLAIM_PATIENCE_MS)
            return refuse_claim(folder, error);
        usleep(CLAIM_RETRY_MS * 1000);
    }
    return true;
}

bool daemon_claim_folder(const char *folder, struct error *error)
{
    int lock = open_in(folder, "lock", O_RDWR | O_CREAT);
    if (lock < 0)
        return fail(error, ERROR_FAILED, "cannot open %s/lock: %m", folder);
    if (take_lock(lock, folder, error) &&
        daemon_write_record(folder, RECORD_HOLDER, getpid(), error)) {
        held_lock = lock;
        return true;
    }
    close(lock);
    return false;
}

int daemon_folder_lock(void)
{
    return held_lock;
}

void daemon_adopt_folder_lock(int lock)
{
    held_lock = lock;
}
