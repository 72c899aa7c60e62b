/* The reserve is allocated past each file's end, where SQLite does not see it. */
#include "coordinator/shell/store_room.h"

#include "common/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    LARGEST_RESERVE_BYTES = 4 << 20,
    RESERVES_IN_A_SMALL_DISK = 16,
    TRIES_AT_A_RESERVE = 16,
    LEAST_FREE_BYTES = 64 << 10,
};

static bool hold(struct held_file *file, const char *folder, const char *name, struct error *error)
{
    file->path = path_in(folder, name);
    file->descriptor = open(file->path.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return file->descriptor >= 0 ||
           fail(error, ERROR_FAILED, "cannot open %s: %m", file->path.text);
}

/* False on a file system that gives no figures. */
static bool measure_disk(const struct store_room *room, struct statvfs *disk)
{
    return fstatvfs(room->database.descriptor, disk) == 0 && disk->f_blocks > 0;
}

struct store_room *store_room_open(const char *folder, struct error *error)
{
    struct store_room *room = NEW(struct store_room);
    room->log.descriptor = -1;
    if (!hold(&room->database, folder, STORE_NAME, error) ||
        !hold(&room->log, folder, WAL_NAME, error)) {
        store_room_close(room);
        return NULL;
    }
    struct statvfs disk;
    room->reserve_bytes = LARGEST_RESERVE_BYTES;
    if (measure_disk(room, &disk))
        room->reserve_bytes =
            MIN(room->reserve_bytes,
                (int64_t)(disk.f_blocks / RESERVES_IN_A_SMALL_DISK * disk.f_frsize));
    return room;
}

void store_room_close(struct store_room *room)
{
    if (!room)
        return;
    close(room->database.descriptor);
    close(room->log.descriptor);
    free(room);
}

/* A file system that cannot set room aside is used without. */
static int allocate(struct held_file *file, int64_t size)
{
    if (fallocate(file->descriptor, FALLOC_FL_KEEP_SIZE, file->allocated_bytes,
                  size - file->allocated_bytes) != 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return errno;
    file->allocated_bytes = size;
    return 0;
}

void store_room_reserve(struct store_room *room, int64_t database_bytes)
{
    /* The log is written from its start again after each checkpoint. */
    bool log_is_short = room->log.allocated_bytes < room->reserve_bytes;
    room->failure = log_is_short ? allocate(&room->log, room->reserve_bytes) : 0;
    if (!room->failure && room->database.allocated_bytes < database_bytes + room->reserve_bytes / 2)
        room->failure = allocate(&room->database, database_bytes + room->reserve_bytes);
}

/* What it had, which even a full disk has just got back; or less, if others were quicker. */
static void take_back(struct held_file *file, int64_t reserve_bytes)
{
    struct stat status;
    if (fstat(file->descriptor, &status) != 0)
        return;
    int64_t wanted_bytes = MIN(file->allocated_bytes, status.st_size + reserve_bytes);
    file->allocated_bytes = status.st_size;
    while (wanted_bytes > status.st_size && allocate(file, wanted_bytes))
        wanted_bytes -= reserve_bytes / TRIES_AT_A_RESERVE + 1;
}

void store_room_take_back(struct store_room *room)
{
    take_back(&room->database, room->reserve_bytes);
    take_back(&room->log, room->reserve_bytes);
}

void store_room_keep(struct store_room *room)
{
    take_back(&room->database, room->reserve_bytes);
    /* SQLite has deleted the log. It takes an empty one for none, and later writes into it. */
    close(room->log.descriptor);
    room->log.descriptor = open(room->log.path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    room->log.allocated_bytes = 0;
    if (room->log.descriptor >= 0)
        allocate(&room->log, room->reserve_bytes);
}

bool store_room_suffices(const struct store_room *room, struct error *error)
{
    struct statvfs disk;
    bool is_full = measure_disk(room, &disk) &&
                   (geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize < LEAST_FREE_BYTES;
    if (!is_full && !room->failure)
        return true;
    return fail(
        error, ERROR_UNAVAILABLE,
        "the disk of its store %s is full (%s): make room there, as with `gangway job forget`",
        room->database.path.text, strerror(room->failure ?: ENOSPC));
}

/* Asking for the times too would make the kernel store new ones with the next write. */
static bool is_in_place(const struct held_file *file, struct error *error)
{
    struct statx held;
    struct statx named;
    if (statx(file->descriptor, "", AT_EMPTY_PATH, STATX_INO, &held) == 0 &&
        statx(AT_FDCWD, file->path.text, 0, STATX_INO, &named) == 0 &&
        held.stx_dev_major == named.stx_dev_major && held.stx_dev_minor == named.stx_dev_minor &&
        held.stx_ino == named.stx_ino)
        return true;
    return fail(error, ERROR_FAILED,
                "%s was deleted or moved while in use: move it back, or run `gangway stop "
                "--coordinator-only` and start the head again, from a backup if there is one",
                file->path.text);
}

bool store_room_is_in_place(const struct store_room *room, struct error *error)
{
    return is_in_place(&room->database, error) && is_in_place(&room->log, error);
}
