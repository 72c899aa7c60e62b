/* Adding, changing and revoking users, and showing them. */
#pragma once

#include "coordinator/core/api/access.h"

/* Each is given a change that is no repeat. Adding a revoked user gives them a new key. */
bool user_add(struct coordinator *core, const struct change_user *change, struct error *error);
bool user_set(struct coordinator *core, const struct change_user *change, struct error *error);
bool user_revoke(struct coordinator *core, const struct change_user *change, struct error *error);

struct user_view view_user(const struct user *user);
struct user_view view_identity(const struct identity *identity);
struct user_page view_users(const struct coordinator *core);

/* Ends a client's waits, and answers its poll with why it is served no longer. */
void peer_shut_out(struct coordinator *core, struct peer *peer, const struct error *why);
