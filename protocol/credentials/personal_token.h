/*
 * The text of a personal token: a prefix, and then the secret key, its certificate and the
 * authority's certificate, each in base64url after a dot.
 */
#pragma once

#include "common/list.h"
#include "protocol/credentials/credentials.h"

#define DAMAGED_TOKEN \
    "the personal token is damaged or cut short: it is one long line, copy all of it"

const char *personal_token_write(const struct digest *secret, struct bytes certificate,
                                 struct bytes authority, struct arena *arena);

/* Fills in the secret and what was given. Whether the certificates are sound is for TLS to say. */
bool personal_token_read(const char *token, struct credentials *credentials);
