#include "protocol/transport/backup_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_RESTARTS = 5,
};

static bool cannot_write(const struct backup_file *file, struct error *error)
{
    return fail(error, ERROR_FAILED, "cannot write %.800s: %m", file->path);
}

static bool make_draft(struct backup_file *file, struct error *error)
{
    char *folder = strndup(file->path, (size_t)(file->name - file->path));
    if (!folder)
        return fail_no_memory(error);
    file->folder = open(*folder ? folder : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(folder);
    if (file->folder < 0)
        return cannot_write(file, error);
    struct stat status;
    bool exists = fstatat(file->folder, file->name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (!*file->name || (exists && !S_ISREG(status.st_mode)))
        return fail(error, ERROR_INVALID, "'%.800s' is not a plain file: name one for the backup",
                    file->path);
    if (!exists && errno != ENOENT)
        return cannot_write(file, error);
    snprintf(file->draft_name, sizeof(file->draft_name), ".backup-%s", id_text(id_random()).text);
    file->draft =
        openat(file->folder, file->draft_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return file->draft >= 0 || cannot_write(file, error);
}

struct backup_file *backup_file_open(const char *path, struct error *error)
{
    size_t size = strlen(path) + 1;
    struct backup_file *file = malloc(sizeof(*file) + size);
    if (!file) {
        error_set(error, ERROR_NO_MEMORY, "out of memory");
        return NULL;
    }
    *file = (struct backup_file){.next.id = id_random(), .folder = -1, .draft = -1};
    memcpy(file->path, path, size);
    const char *slash = strrchr(file->path, '/');
    file->name = slash ? slash + 1 : file->path;
    if (make_draft(file, error))
        return file;
    backup_file_close(file);
    return NULL;
}

/* Each piece starts on its way to the disk at once, so that the last sync is short. */
static bool append(struct backup_file *file, struct bytes bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written =
            pwrite(file->draft, bytes.data + done, bytes.size - done, file->next.offset);
        if (written < 0)
            return false;
        sync_file_range(file->draft, file->next.offset, written, SYNC_FILE_RANGE_WRITE);
        done += (size_t)written;
        file->next.offset += written;
    }
    return true;
}

static bool finish(struct backup_file *file)
{
    file->is_whole = fsync(file->draft) == 0 &&
                     renameat(file->folder, file->draft_name, file->folder, file->name) == 0;
    /* Not every file system can sync a folder. */
    return file->is_whole && (fsync(file->folder) == 0 || errno == EINVAL);
}

bool backup_file_take(struct backup_file *file, const struct result *result, struct error *error)
{
    if (result->refusal.code == ERROR_GONE && file->restarts++ < MAX_RESTARTS) {
        file->next = (struct read_backup){.id = id_random()};
        return ftruncate(file->draft, 0) == 0 || cannot_write(file, error);
    }
    if (result->refusal.code)
        return fail(error, result->refusal.code, "%s", result->refusal.message);
    if (!result->payload || result->payload->kind != PAYLOAD_BACKUP)
        return fail(error, ERROR_FAILED, "the coordinator answered another question");
    const struct backup_piece *piece = &result->payload->backup;
    bool is_last = piece->size > 0 && file->next.offset + (int64_t)piece->bytes.size == piece->size;
    return (append(file, piece->bytes) && (!is_last || finish(file))) || cannot_write(file, error);
}

void backup_file_close(struct backup_file *file)
{
    if (!file)
        return;
    if (file->draft >= 0 && !file->is_whole)
        unlinkat(file->folder, file->draft_name, 0);
    if (file->draft >= 0)
        close(file->draft);
    if (file->folder >= 0)
        close(file->folder);
    free(file);
}
