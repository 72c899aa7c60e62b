#include "coordinator/shell/standby/replica.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define INCOMING "incoming"

bool replica_read(void *context, int64_t key, struct bytes bytes, struct error *error)
{
    struct store_contents *contents = context;
    if (key == POSITION_KEY)
        return position_from_record(bytes, &contents->position, error);
    contents->has_records = true;
    return !contents->core || coordinator_load(contents->core, key, bytes, error);
}

bool replica_erase_position(struct store *store, struct error *error)
{
    return store_apply(store, &(struct record_change){.key = POSITION_KEY}, 1, error);
}

static void clear_incoming(const char *incoming)
{
    unlink(path_in(incoming, WAL_NAME).text);
    unlink(path_in(incoming, STORE_NAME).text);
}

bool replica_prepare_copy(const char *folder, struct path *path, struct error *error)
{
    struct path incoming = path_in(folder, INCOMING);
    if (mkdir(incoming.text, 0700) != 0 && errno != EEXIST)
        return fail(error, ERROR_FAILED, "cannot make %s: %m", incoming.text);
    clear_incoming(incoming.text);
    *path = path_in(incoming.text, STORE_NAME);
    return true;
}

static bool check_copy(const char *incoming, struct log_position *position, struct error *error)
{
    struct store_contents contents = {0};
    struct store *copy = store_open(incoming, replica_read, &contents, error);
    store_close(copy);
    *position = contents.position;
    return copy && (position->term || fail(error, ERROR_FAILED, "the copy follows no log"));
}

/* The old log goes first, since SQLite would fold it into the new file. */
static bool move_in(const char *folder, const char *incoming, struct error *error)
{
    if ((unlink(path_in(folder, WAL_NAME).text) != 0 && errno != ENOENT) ||
        rename(path_in(incoming, STORE_NAME).text, path_in(folder, STORE_NAME).text) != 0)
        return fail(error, ERROR_FAILED, "cannot move the copy of the store into %s: %m", folder);
    return sync_folder(folder, error);
}

bool replica_take_copy(struct shell *shell, int64_t harmless_term, struct log_position *position,
                       struct error *error)
{
    const char *folder = shell->settings.folder;
    struct path incoming = path_in(folder, INCOMING);
    bool taken = check_copy(incoming.text, position, error);
    if (taken) {
        store_close(shell->store);
        shell->store = NULL;
        if ((position->term <= harmless_term || store_set_aside(folder, error)) &&
            move_in(folder, incoming.text, error))
            shell->store = store_open(folder, replica_read, &(struct store_contents){0}, error);
        writer_change_store(shell->writer, shell->store);
        taken = shell->store;
        if (!taken)
            shell_stop(shell, error);
    }
    clear_incoming(incoming.text);
    rmdir(incoming.text);
    return taken;
}
