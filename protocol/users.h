/* People: what is asked about them, and what is shown of them. */
#pragma once

#include "protocol/model.h"

/* What the holder of the cluster's token is called. No user can have this name. */
#define ADMINISTRATOR "administrator"

enum {
    MAX_USERS = 10000,
    MAX_USER_NAME_BYTES = 64,
    MAX_TOKEN_BYTES = 2048,
};

/* clang-format off */
/* To add, set or revoke. What is unset stays as it is, or in a new user gets its default. */
SCHEMA_STRUCT(change_user,
    (TEXT, name, MAX_NAME_BYTES),
    (ID, change, ), /* chosen by the client, so that a repeat is recognised */
    (TEXT, account, MAX_NAME_BYTES),
    (TEXT, team, MAX_NAME_BYTES),
    (BOOL, no_team, ),
    (MAYBE_INT, admin, ),
    (MAYBE_INT, max_priority, ));

SCHEMA_STRUCT(user_view,
    (TEXT, name, MAX_NAME_BYTES),
    (TEXT, account, MAX_NAME_BYTES),
    (TEXT, team, MAX_NAME_BYTES),
    (BOOL, admin, ),
    (MAYBE_INT, max_priority, ), /* an administrator has none */
    (ID, key, ),                 /* the id in their token's certificate, which is no secret */
    (TIME, added_at, ),
    (TIME, revoked_at, ),
    (ID, job, ));                /* in whoami: the job whose credential is calling */

SCHEMA_STRUCT(user_page, (LIST, items, user_view));

SCHEMA_STRUCT(new_user, (TEXT, name, MAX_NAME_BYTES), (TEXT, token, MAX_TOKEN_BYTES));
/* clang-format on */
