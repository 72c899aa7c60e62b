/* The keys that every member derives from the token. */
#pragma once

#include "common/error.h"

#include <stddef.h>
#include <stdint.h>

struct digest {
    uint8_t bytes[32];
};

struct credentials {
    struct digest tls_secret;
    struct digest local_secret;
    /* In PEM, and empty until credentials_certify. */
    char key[512];
    char certificate[1024];
};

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
