/*
 * The lock on a daemon's folder, and the record of who holds it. A pid alone could by now be
 * another process, or one on another machine that shares the folder. With the boot's id, the pid
 * namespace and the time at which the process started, it names one process for ever.
 */
#include "protocol/transport/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    STAT_FIELDS_BEFORE_START = 19, /* in /proc/PID/stat, from the state on */
};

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

/* False if there is no such process, or only its zombie. */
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
    const char *field = strrchr(status, ')');
    if (!field || field[2] == 'Z' || field[2] == 'X')
        return false;
    for (int i = 0; field && i <= STAT_FIELDS_BEFORE_START; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return false;
    snprintf(identity, DAEMON_IDENTITY_BYTES, "%.36s/%s/%llu", boot, namespace,
             strtoull(field, NULL, 10));
    return true;
}

bool daemon_read_record(const char *folder, struct daemon_record *record)
{
    char text[512];
    if (!read_text(folder, "record", text, sizeof(text)))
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

/* Written over the last one in place, which works on a full disk. */
static bool write_record(const char *folder)
{
    struct daemon_record record = {.pid = getpid()};
    gethostname(record.host, sizeof(record.host) - 1);
    if (!identify(record.pid, record.identity))
        return false;
    int file = open_in(folder, "record", O_WRONLY | O_CREAT);
    if (file < 0)
        return false;
    int length = dprintf(file, "%d %s %s\n", record.pid, record.identity, record.host);
    bool written = length > 0 && ftruncate(file, length) == 0;
    return close(file) == 0 && written;
}

static bool refuse_claim(const char *folder, struct error *error)
{
    struct daemon_record holder;
    if (!daemon_read_record(folder, &holder))
        return fail(error, ERROR_REFUSED, "%s is in use by a daemon that is already running",
                    folder);
    return fail(error, ERROR_REFUSED,
                "%s is in use: process %d is already running on %s, where `gangway stop` ends it",
                folder, holder.pid, holder.host);
}

bool daemon_claim_folder(const char *folder, struct error *error)
{
    int lock = open_in(folder, "lock", O_RDWR | O_CREAT);
    if (lock < 0)
        return fail(error, ERROR_FAILED, "cannot open %s/lock: %m", folder);
    if (flock(lock, LOCK_EX | LOCK_NB) != 0) {
        if (errno == EWOULDBLOCK)
            refuse_claim(folder, error);
        else
            error_set(error, ERROR_FAILED, "cannot lock %s (%m): give --data-dir a local disk",
                      folder);
    } else if (write_record(folder)) {
        return true;
    } else {
        error_set(error, ERROR_FAILED, "cannot write %s/record: %m", folder);
    }
    close(lock);
    return false;
}
