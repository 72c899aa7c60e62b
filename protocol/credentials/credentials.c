#include "protocol/credentials/credentials.h"

#include "protocol/credentials/personal_token.h"

#include <nettle/hmac.h>
#include <nettle/memops.h>
#include <stdlib.h>
#include <string.h>

static struct digest hmac(const void *key, size_t key_size, const void *data, size_t size)
{
    struct hmac_sha256_ctx state;
    struct digest digest;
    hmac_sha256_set_key(&state, key_size, key);
    hmac_sha256_update(&state, size, data);
    hmac_sha256_digest(&state, sizeof(digest.bytes), digest.bytes);
    explicit_bzero(&state, sizeof(state));
    return digest;
}

struct digest digest_derive(const char *token, const char *purpose)
{
    return hmac(token, strlen(token), purpose, strlen(purpose));
}

struct digest digest_sign(const struct digest *secret, const void *data, size_t size)
{
    return hmac(secret->bytes, sizeof(secret->bytes), data, size);
}

bool digest_equal(struct digest a, struct digest b)
{
    return memeql_sec(a.bytes, b.bytes, sizeof(a.bytes));
}

struct credentials *credentials_derive(const char *token, struct error *error)
{
    if (!*token) {
        error_set(error, ERROR_TOKEN, "the token is empty: `gangway token` on the head prints it");
        return NULL;
    }
    struct credentials *credentials = calloc(1, sizeof(*credentials));
    if (!credentials) {
        error_set(error, ERROR_NO_MEMORY, "out of memory");
        return NULL;
    }
    credentials->tls_secret = digest_derive(token, "gangway cluster key 1");
    credentials->local_secret = digest_derive(token, "gangway local key 1");
    credentials->issuing_secret = digest_derive(token, "gangway personal keys 1");
    if (token_is_personal(token) && !personal_token_read(token, credentials)) {
        error_set(error, ERROR_TOKEN, DAMAGED_TOKEN);
        credentials_free(credentials);
        return NULL;
    }
    return credentials;
}

void credentials_free(struct credentials *credentials)
{
    if (credentials)
        explicit_bzero(credentials, sizeof(*credentials));
    free(credentials);
}
