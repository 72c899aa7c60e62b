/*
 * The keys that follow from a token. The cluster's token gives the cluster's key, whose certificate
 * is the one authority. A personal token holds a key of its own, its certificate and that
 * authority.
 */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "protocol/credentials/principal.h"

#include <stddef.h>
#include <stdint.h>

struct digest {
    uint8_t bytes[32];
};

struct credentials {
    struct digest tls_secret;
    struct digest local_secret;
    struct digest issuing_secret; /* from which the keys of users and jobs follow */
    /* In PEM, and empty until credentials_certify. */
    char key[512];
    char certificate[1024];
    char authority[1024];

    /* Only from a personal token, in DER: its own certificate, and then the authority's. */
    uint8_t given[1024];
    size_t given_sizes[2];
};

bool token_is_personal(const char *token);

/* With the cluster's credentials: the personal token of a user or job. The same each time. */
const char *credentials_issue(struct credentials *cluster, struct principal principal,
                              struct arena *arena, struct error *error);

/* With the cluster's credentials: the `tls_secret` that is in that principal's token. */
struct digest credentials_secret_of(const struct credentials *cluster, struct principal principal);

/* The principal of a certificate with this common name. */
bool principal_from_name(const char *name, struct principal *principal);

struct credentials *credentials_derive(const char *token, struct error *error);
void credentials_free(struct credentials *credentials);

/* Makes the key and certificate if there are none. That takes longer than a whole local command. */
bool credentials_certify(struct credentials *credentials, struct error *error);

/* HMAC-SHA-256 of the purpose, keyed with the token. */
struct digest digest_derive(const char *token, const char *purpose);

/* HMAC-SHA-256. */
struct digest digest_sign(const struct digest *secret, const void *data, size_t size);

/* Takes as long wherever the two differ. */
bool digest_equal(struct digest a, struct digest b);
