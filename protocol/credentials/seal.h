/*
 * Encrypts and authenticates what heads keep in etcd, with GnuTLS's AES-256-GCM. Each value has a
 * key of its own, from the cluster's secret and a random salt, so no count of values wears one out.
 */
#pragma once

#include "common/list.h"
#include "protocol/credentials/credentials.h"

/* From the cluster's token. It also loads GnuTLS. */
bool seal_secret_derive(const char *token, struct digest *secret, struct error *error);

/* `place` is not sent, but must be the same for opening. */
struct bytes seal(const struct digest *secret, struct bytes place, struct bytes plain,
                  struct arena *arena);

/* False if it was changed, or sealed with another secret or for another place. */
bool unseal(const struct digest *secret, struct bytes place, struct bytes sealed,
            struct arena *arena, struct bytes *plain);
