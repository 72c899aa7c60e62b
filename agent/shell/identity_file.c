/*
 * The file is one sector, overwritten in place. A disk writes a sector whole or not at all, and it
 * can do so when it is full; and the sync, which a job's start waits for, need not wait for a
 * journal that the ranks are keeping busy.
 */
#include "agent/shell/identity_file.h"

#include "protocol/codec.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    SECTOR_BYTES = 512,
};

struct sector {
    uint8_t size[2]; /* the low byte first */
    uint8_t data[SECTOR_BYTES - 2];
};

bool identity_file_load(const char *folder, struct arena *arena, struct node_identity *identity,
                        struct error *error)
{
    *identity = (struct node_identity){0};
    const char *path = arena_format(arena, "%s/" IDENTITY_FILE, folder);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT || fail(error, ERROR_FAILED, "cannot read %s: %m", path);
    struct sector sector = {0};
    ssize_t length = read(file, &sector, sizeof(sector));
    close(file);
    size_t size = sector.size[0] | (size_t)sector.size[1] << 8;
    /* The first save did not finish, so no id was used. */
    if (length >= 0 && size == 0)
        return true;
    if (length == sizeof(sector) && size <= sizeof(sector.data) &&
        codec_decode(&node_identity_schema, (struct bytes){sector.data, size}, arena, identity,
                     NULL))
        return true;
    return fail(
        error, ERROR_FAILED,
        "%s is damaged: delete it, and `gangway node remove` this node if it is still listed",
        path);
}

static bool write_sector(int folder, const struct sector *sector, bool sync)
{
    int file = openat(folder, IDENTITY_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    bool is_new = lseek(file, 0, SEEK_END) == 0;
    bool written = pwrite(file, sector, sizeof(*sector), 0) == sizeof(*sector) &&
                   (!sync || fdatasync(file) == 0) && (!is_new || fsync(folder) == 0);
    close(file);
    return written;
}

bool identity_file_save(const char *folder, const struct node_identity *identity, bool sync,
                        struct error *error)
{
    struct buffer buffer = {0};
    if (!codec_encode(&node_identity_schema, identity, &buffer, error))
        return false;
    struct bytes bytes = buffer_bytes(&buffer);
    struct sector sector = {.size = {(uint8_t)bytes.size, (uint8_t)(bytes.size >> 8)}};
    assert(bytes.size <= sizeof(sector.data));
    memcpy(sector.data, bytes.data, bytes.size);
    buffer_free(&buffer);

    int directory = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool saved = (directory >= 0 && write_sector(directory, &sector, sync)) ||
                 fail(error, ERROR_FAILED, "cannot write %s/" IDENTITY_FILE ": %m", folder);
    if (directory >= 0)
        close(directory);
    return saved;
}

/* It is written in place, so a descriptor shows the latest even when the file has been deleted. */
bool identity_file_keep(const char *folder, struct error *error)
{
    static int kept = -1;
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/" IDENTITY_FILE, folder);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return fail(error, ERROR_FAILED, "cannot write %s: %m", path);
    struct sector sector;
    bool whole = kept < 0 || lseek(file, 0, SEEK_END) != 0 ||
                 pread(kept, &sector, sizeof(sector), 0) != sizeof(sector) ||
                 pwrite(file, &sector, sizeof(sector), 0) == sizeof(sector) ||
                 fail(error, ERROR_FAILED, "cannot write %s: %m", path);
    if (kept >= 0)
        close(kept);
    kept = file;
    return whole;
}
