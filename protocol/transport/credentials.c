/*
 * Derives a P-256 key and a self-signed certificate from the token. Every field is fixed and the
 * signature is deterministic, so all members get the same bytes, and each trusts only those.
 */
#include "protocol/transport/credentials.h"

#include "protocol/transport/link.h"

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
    uint8_t secret[32];
    uint8_t curve[12];
};

/* Only blinds the arithmetic: no output depends on it. */
static int random_bytes(void *context, unsigned char *bytes, size_t size)
{
    (void)context;
    return getrandom(bytes, size, 0) == (ssize_t)size ? 0 : -1;
}

static int derive_key(const char *token, mbedtls_pk_context *key)
{
    static const uint8_t PURPOSE[] = "gangway cluster key 1";
    struct key_der der = {
        .header = {0x30, 0x31, 0x02, 0x01, 0x01, 0x04, 0x20},
        .curve = {0xa0, 0x0a, 0x06, 0x08, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07},
    };
    int result =
        mbedtls_md_hmac(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), (const uint8_t *)token,
                        strlen(token), PURPOSE, sizeof(PURPOSE) - 1, der.secret);
    der.secret[0] &= 0x7f; /* below the order of the curve */
    if (result == 0) {
#if MBEDTLS_VERSION_MAJOR >= 3
        result =
            mbedtls_pk_parse_key(key, (uint8_t *)&der, sizeof(der), NULL, 0, random_bytes, NULL);
#else
        result = mbedtls_pk_parse_key(key, (uint8_t *)&der, sizeof(der), NULL, 0);
#endif
    }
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

struct credentials *credentials_derive(const char *token, struct error *error)
{
    if (!*token) {
        error_set(error, ERROR_TOKEN, "the token is empty: `gangway token` on the head prints it");
        return NULL;
    }
    struct credentials *credentials = calloc(1, sizeof(*credentials));
    mbedtls_pk_context key;
    mbedtls_pk_init(&key);
    if (!credentials || derive_key(token, &key) ||
        mbedtls_pk_write_key_pem(&key, (uint8_t *)credentials->key, sizeof(credentials->key)) ||
        write_certificate(&key, credentials)) {
        error_set(error, ERROR_FAILED, "mbedTLS could not derive a P-256 key from the token");
        credentials_free(credentials);
        credentials = NULL;
    }
    mbedtls_pk_free(&key);
    return credentials;
}

void credentials_free(struct credentials *credentials)
{
    if (credentials)
        explicit_bzero(credentials, sizeof(*credentials));
    free(credentials);
}
