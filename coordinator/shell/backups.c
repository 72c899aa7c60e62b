/* SQLite repeats in an unfinished copy whatever its own connection writes meanwhile. */
#include "coordinator/shell/backups.h"

#include "common/clock.h"
#include "common/memory.h"
#include "coordinator/shell/store_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define COPY_NAME STORE_NAME ".copy"

enum {
    MAX_COPIES = 4,
    STEP_PAGES = 512,
    ABANDONED_MS = 30000,
};

struct copy {
    struct id id; /* unset if this place is free */
    int file;
    sqlite3 *database; /* these two until it is complete */
    sqlite3_backup *making;
    int64_t size;
    int64_t used_us;
};

struct backups {
    sqlite3 *source;
    struct path path;
    struct copy copies[MAX_COPIES];
    uint8_t *piece; /* kept, since the loop may still be reading it */
};

struct backups *backups_new(sqlite3 *database, const char *folder)
{
    struct backups *backups = NEW(struct backups);
    backups->source = database;
    backups->path = path_in(folder, COPY_NAME);
    return backups;
}

static void stop_making(struct copy *copy)
{
    sqlite3_backup_finish(copy->making);
    sqlite3_close(copy->database);
    copy->making = NULL;
    copy->database = NULL;
}

static void drop(struct copy *copy)
{
    if (!id_is_set(copy->id))
        return;
    stop_making(copy);
    close(copy->file);
    *copy = (struct copy){0};
}

static bool cannot_copy(const struct backups *backups, struct copy *copy, const char *cause,
                        struct error *error)
{
    error_set(error, ERROR_FAILED,
              "the head cannot make %.600s (%s): a backup needs room there for a copy of the store",
              backups->path.text, cause);
    drop(copy);
    return false;
}

static bool begin(struct backups *backups, struct copy *copy, struct id id, struct error *error)
{
    static const char SETTINGS[] =
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF";
    const char *path = backups->path.text;
    copy->file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (copy->file < 0)
        return cannot_copy(backups, copy, strerror(errno), error);
    copy->id = id;
    int result = sqlite3_open(path, &copy->database)
                     ?: sqlite3_exec(copy->database, SETTINGS, NULL, NULL, NULL);
    unlink(path);
    if (result == SQLITE_OK)
        copy->making = sqlite3_backup_init(copy->database, "main", backups->source, "main");
    return copy->making || cannot_copy(backups, copy, sqlite3_errmsg(copy->database), error);
}

static bool step(struct backups *backups, struct copy *copy, struct error *error)
{
    int result = sqlite3_backup_step(copy->making, STEP_PAGES);
    if (result == SQLITE_OK)
        return true;
    if (result != SQLITE_DONE)
        return cannot_copy(backups, copy, sqlite3_errstr(result), error);
    stop_making(copy);
    struct stat status;
    if (fstat(copy->file, &status) != 0)
        return cannot_copy(backups, copy, strerror(errno), error);
    copy->size = status.st_size;
    return true;
}

static bool read_piece(struct backups *backups, struct copy *copy, int64_t offset,
                       struct backup_piece *piece, struct error *error)
{
    if (offset < 0 || offset >= copy->size)
        return fail(error, ERROR_INVALID, "that offset is outside the backup");
    size_t size = (size_t)MIN(copy->size - offset, BACKUP_PIECE_BYTES);
    backups->piece = backups->piece ?: must_allocate(1, BACKUP_PIECE_BYTES);
    if (pread(copy->file, backups->piece, size, offset) != (ssize_t)size)
        return cannot_copy(backups, copy, "it cannot be read back", error);
    *piece = (struct backup_piece){copy->size, {backups->piece, size}};
    if (offset + (int64_t)size == copy->size)
        drop(copy);
    return true;
}

static struct copy *find(struct backups *backups, struct id id)
{
    for (struct copy *copy = backups->copies; copy < backups->copies + MAX_COPIES; copy++)
        if (id_equal(copy->id, id))
            return copy;
    return NULL;
}

bool backups_serve(struct backups *backups, const struct read_backup *read,
                   struct backup_piece *piece, struct error *error)
{
    if (!id_is_set(read->id))
        return fail(error, ERROR_INVALID, "a backup needs an id");
    struct copy *copy = find(backups, read->id);
    if (!copy && read->offset != 0)
        return fail(error, ERROR_GONE, "the head no longer has the copy that was being read");
    if (!copy) {
        backups_tidy(backups);
        copy = find(backups, (struct id){0});
        if (!copy)
            return fail(error, ERROR_UNAVAILABLE,
                        "%d other backups are being made: try again in a minute", MAX_COPIES);
        if (!begin(backups, copy, read->id, error))
            return false;
    }
    copy->used_us = clock_now().steady_us;
    return copy->making ? step(backups, copy, error)
                        : read_piece(backups, copy, read->offset, piece, error);
}

void backups_tidy(struct backups *backups)
{
    int64_t now_us = clock_now().steady_us;
    for (struct copy *copy = backups->copies; copy < backups->copies + MAX_COPIES; copy++)
        if (now_us - copy->used_us > ABANDONED_MS * MILLISECOND_US)
            drop(copy);
}

void backups_free(struct backups *backups)
{
    if (!backups)
        return;
    for (int i = 0; i < MAX_COPIES; i++)
        drop(&backups->copies[i]);
    free(backups->piece);
    free(backups);
}
