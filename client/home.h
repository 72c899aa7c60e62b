/*
 * The home folder, and where the coordinator's address and the token come from. libgangway and the
 * commands share this, so it neither aborts nor prints.
 */
#pragma once

#include "common/bounds.h"
#include "protocol/transport/address_list.h"
#include "protocol/users.h"

#define HOME_TOKEN "token"
#define HOME_ADDRESS "address"

struct path {
    char text[MAX_PATH_BYTES];
};

struct token {
    char text[MAX_TOKEN_BYTES + 1];
};

/* The absolute path of `name` in the home, or with "" of the home. Neither need exist. */
bool home_path(const char *name, struct path *path, struct error *error);

/* A path as it was typed. A leading ~/ is the user's folder, also where no shell has expanded it.
 */
bool path_from_text(const char *text, struct path *path, struct error *error);

/* Makes a folder and those above it, with mode 0700, unless they exist. */
bool folder_create(const char *folder, struct error *error);

/* True for an IP address that is not this machine's. */
bool no_interface_has(const char *host);

/*
 * Notes that `address` is where a coordinator that listens on all of this machine's interfaces was
 * started. While it is the saved one and the machine no longer has it, loopback stands in for it.
 */
void home_note_own_address(const struct address *address);

/* `stated` (or NULL), else GANGWAY_ADDRESS, else the saved one. ERROR_UNREACHABLE if none. */
bool home_find_address(const char *stated, struct address_list *addresses, struct error *error);

/*
 * From `stated_file` (or NULL; "-" is standard input), else GANGWAY_TOKEN, else GANGWAY_TOKEN_FILE,
 * else the saved one. ERROR_TOKEN if there is none.
 */
bool home_find_token(const char *stated_file, struct token *token, struct error *error);

/* Takes a token as it was typed or saved: a byte-order mark and space around it do not count. */
bool token_from_text(const char *text, const char *source, struct token *token,
                     struct error *error);

/* Replaces the file `name` with one line, whole or not at all, mode 0600. Makes the home. */
bool home_save(const char *name, const char *line, struct error *error);
