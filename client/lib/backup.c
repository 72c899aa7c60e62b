/* gangway_backup: one call, which is sent again for each piece of the store. */
#define SCHEMA_TABLES
#include "client/lib/client.h"
#include "client/lib/results.h"
#include "protocol/transport/backup_file.h"

static void on_piece(gangway_call *call, const struct result *result)
{
    struct backup_file *file = call->backup;
    struct error error;
    if (!backup_file_take(file, result, &error)) {
        call_finish(call, public_code(error.code), error.message);
    } else if (file->is_whole) {
        text_make_valid(file->path);
        call_finish_with(call, &backup_view_schema,
                         &(struct backup_view){file->path, file->next.offset});
    } else {
        call->operation->backup = file->next;
        call_queue(call);
    }
}

gangway_call *gangway_backup(gangway_client *client, const char *path)
{
    if (in_forked_child())
        return call_refuse(client, NULL);
    struct error error;
    struct backup_file *file = backup_file_open(path ?: "", &error);
    if (!file)
        return call_refuse(client, &error);
    pthread_mutex_lock(&client->lock);
    gangway_call *call = call_new(client);
    if (call && call->code == GANGWAY_PENDING) {
        call->on_result = on_piece;
        call->backup = file;
        call_send(call, &(struct operation){OPERATION_BACKUP, .backup = file->next});
    } else {
        backup_file_close(file);
    }
    client_unlock(client);
    return call;
}
