/*
 * The receiving end of a copy of the store: it says what to ask the leader for, and writes what
 * comes to a draft that gets the file's name only when it is whole and on disk. It neither aborts
 * nor prints.
 */
#pragma once

#include "common/error.h"
#include "protocol/client_messages.h"

struct backup_file {
    struct read_backup next; /* the call to make */
    bool is_whole;           /* and then `next.offset` is its size */
    int restarts;
    int folder;
    int draft;
    char draft_name[64];
    const char *name; /* the last part of: */
    char path[];
};

/* What is at `path` stays until the copy is whole. */
struct backup_file *backup_file_open(const char *path, struct error *error);

/* Takes the result of the call. A copy that its head has lost is begun again. */
bool backup_file_take(struct backup_file *file, const struct result *result, struct error *error);

/* Removes the draft unless it is whole. Accepts NULL. */
void backup_file_close(struct backup_file *file);
