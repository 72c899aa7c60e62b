/*
 * Derives a P-256 key and a self-signed certificate from the token. Every field is fixed and the
 * signature is deterministic, so all members get the same bytes, and each trusts only those.
 */
#include "protocol/credentials/credentials.h"

#include "common/id.h"

#include <mbedtls/constant_time.h>
#include <mbedtls/md.h>
#include <mbedtls/pk.h>
#include <mbedtls/version.h>
#include <mbedtls/x509_crt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* An ECPrivateKey of RFC 5915 without its public half, which mbedTLS works out when it parses it.
 */
struct key_der {
    uint8_t header[7];
    struct digest secret;
    uint8_t curve[12];
};

/* Only blinds the arithmetic: no output depends on it. */
static int random_bytes(void *context, unsigned char *bytes, size_t size)
{
    (void)context;
    return getrandom(bytes, size, 0) == (ssize_t)size ? 0 : -1;
}

static bool hmac(const void *key, size_t key_size, const void *data, size_t size,
                 struct digest *digest)
{
    return mbedtls_md_hmac(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), key, key_size, data, size,
                           digest->bytes) == 0;
}

struct digest digest_sign(const struct digest *secret, const void *data, size_t size)
{
    struct digest digest;
    if (!hmac(secret->bytes, sizeof(secret->bytes), data, size, &digest))
        for (size_t at = 0; at < sizeof(digest.bytes); at += ID_BYTES)
            memcpy(digest.bytes + at, id_random().bytes, ID_BYTES);
    return digest;
}

bool digest_equal(struct digest a, struct digest b)
{
    return mbedtls_ct_memcmp(a.bytes, b.bytes, sizeof(a.bytes)) == 0;
}

static int derive_key(const struct digest *secret, mbedtls_pk_context *key)
{
    struct key_der der = {
        .header = {0x30, 0x31, 0x02, 0x01, 0x01, 0x04, 0x20},
        .secret = *secret,
        .curve = {0xa0, 0x0a, 0x06, 0x08, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07},
    };
    der.secret.bytes[0] &= 0x7f; /* below the order of the curve */
#if MBEDTLS_VERSION_MAJOR >= 3
    int result =
        mbedtls_pk_parse_key(key, (uint8_t *)&der, sizeof(der), NULL, 0, random_bytes, NULL);
#else
    int result = mbedtls_pk_parse_key(key, (uint8_t *)&der, sizeof(der), NULL, 0);
#endif
    explicit_bzero(&der, sizeof(der));
    return result;
}

static int set_serial(mbedtls_x509write_cert *writer)
{
#if MBEDTLS_VERSION_NUMBER >= 0x03040000
    return mbedtls_x509write_crt_set_serial_raw(writer, (uint8_t[]){1}, 1);
#else
    mbedtls_mpi serial;
    mbedtls_mpi_init(&serial);
    int result = mbedtls_mpi_lset(&serial, 1) || mbedtls_x509write_crt_set_serial(writer, &serial);
    mbedtls_mpi_free(&serial);
    return result;
#endif
}

/* It is its own authority, so members whose mbedTLS encodes it differently still agree. */
static int write_certificate(mbedtls_pk_context *key, struct credentials *credentials)
{
    mbedtls_x509write_cert writer;
    mbedtls_x509write_crt_init(&writer);
    mbedtls_x509write_crt_set_md_alg(&writer, MBEDTLS_MD_SHA256);
    mbedtls_x509write_crt_set_subject_key(&writer, key);
    mbedtls_x509write_crt_set_issuer_key(&writer, key);
    int result = set_serial(&writer) ||
                 mbedtls_x509write_crt_set_subject_name(&writer, "CN=" CREDENTIALS_NAME) ||
                 mbedtls_x509write_crt_set_issuer_name(&writer, "CN=" CREDENTIALS_NAME) ||
                 mbedtls_x509write_crt_set_validity(&writer, "19700101000000", "99991231235959") ||
                 mbedtls_x509write_crt_set_basic_constraints(&writer, 1, 0) ||
                 mbedtls_x509write_crt_pem(&writer, (uint8_t *)credentials->certificate,
                                           sizeof(credentials->certificate), random_bytes, NULL);
    mbedtls_x509write_crt_free(&writer);
    return result;
}

bool digest_derive(const char *token, const char *purpose, struct digest *secret)
{
    return hmac(token, strlen(token), purpose, strlen(purpose), secret);
}

struct credentials *credentials_derive(const char *token, struct error *error)
{
    if (!*token) {
        error_set(error, ERROR_TOKEN, "the token is empty: `gangway token` on the head prints it");
        return NULL;
    }
    struct credentials *credentials = calloc(1, sizeof(*credentials));
    if (credentials && digest_derive(token, "gangway cluster key 1", &credentials->tls_secret) &&
        digest_derive(token, "gangway local key 1", &credentials->local_secret))
        return credentials;
    error_set(error, ERROR_NO_MEMORY, "out of memory");
    credentials_free(credentials);
    return NULL;
}

bool credentials_certify(struct credentials *credentials, struct error *error)
{
    if (*credentials->certificate)
        return true;
    mbedtls_pk_context key;
    mbedtls_pk_init(&key);
    bool failed =
        derive_key(&credentials->tls_secret, &key) ||
        mbedtls_pk_write_key_pem(&key, (uint8_t *)credentials->key, sizeof(credentials->key)) ||
        write_certificate(&key, credentials);
    mbedtls_pk_free(&key);
    if (failed)
        *credentials->certificate = '\0';
    return !failed ||
           fail(error, ERROR_FAILED, "mbedTLS could not derive a P-256 key from the token");
}

void credentials_free(struct credentials *credentials)
{
    if (credentials)
        explicit_bzero(credentials, sizeof(*credentials));
    free(credentials);
}
