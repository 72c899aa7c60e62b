/*
 * A user's rank cannot read the node's folder, so its token is put in a folder of its own.
 * That is the user's, and so is only ever touched as the user.
 */
#pragma once

#include "agent/supervisor/board.h"
#include "agent/supervisor/login.h"

/* A full disk stops no rank, so that is no failure. The folder is locked until this process ends.
 */
bool private_folder_make(const struct private_folder *folder, const struct login *login,
                         struct error *error);

/* Once the rank is gone. */
void private_folder_remove(const struct private_folder *folder, const struct login *login);
