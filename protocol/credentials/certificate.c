/*
 * Derives a P-256 key from the token, and a certificate that it signs itself. The certificate is
 * the cluster's authority. It signs those of users and jobs, which are good for TLS clients only.
 */
#include "protocol/credentials/credentials.h"
#include "protocol/credentials/personal_token.h"
#include "protocol/credentials/tls_library.h"

#include <gnutls/abstract.h>
#include <nettle/bignum.h>
#include <nettle/ecc-curve.h>
#include <nettle/ecc.h>
#include <stdio.h>
#include <string.h>

#define NO_EXPIRY ((time_t)-1) /* GnuTLS writes the end of the year 9999 */

/* GnuTLS takes a private key only together with its public point. False if the secret is zero. */
static bool find_point(const struct digest *secret, struct digest *x, struct digest *y)
{
    struct ecc_scalar scalar;
    struct ecc_point point;
    mpz_t numbers[2];
    ecc_scalar_init(&scalar, nettle_get_secp_256r1());
    ecc_point_init(&point, nettle_get_secp_256r1());
    nettle_mpz_init_set_str_256_u(numbers[0], sizeof(secret->bytes), secret->bytes);
    mpz_init(numbers[1]);
    bool valid = ecc_scalar_set(&scalar, numbers[0]);
    if (valid) {
        ecc_point_mul_g(&point, &scalar);
        ecc_point_get(&point, numbers[0], numbers[1]);
        nettle_mpz_get_str_256(sizeof(x->bytes), x->bytes, numbers[0]);
        nettle_mpz_get_str_256(sizeof(y->bytes), y->bytes, numbers[1]);
    }
    mpz_clears(numbers[0], numbers[1], NULL);
    ecc_point_clear(&point);
    ecc_scalar_clear(&scalar);
    return valid;
}

static int import_key(struct digest secret, gnutls_x509_privkey_t key)
{
    secret.bytes[0] &= 0x7f; /* below the order of the curve */
    struct digest x;
    struct digest y;
    const unsigned size = sizeof(secret.bytes);
    int result = !find_point(&secret, &x, &y)
                     ? GNUTLS_E_ILLEGAL_PARAMETER
                     : gnutls.x509_privkey_import_ecc_raw(
                           key, GNUTLS_ECC_CURVE_SECP256R1, &(gnutls_datum_t){x.bytes, size},
                           &(gnutls_datum_t){y.bytes, size}, &(gnutls_datum_t){secret.bytes, size});
    explicit_bzero(&secret, sizeof(secret));
    return result;
}

/* A certificate's common name is one of these, and but for the first an id. */
static const char *const NAMES[] = {
    [PRINCIPAL_CLUSTER] = "gangway", [PRINCIPAL_USER] = "user ", [PRINCIPAL_JOB] = "job "};

static struct name {
    char text[64];
} name_of(struct principal principal)
{
    struct name name;
    snprintf(name.text, sizeof(name.text), "%s%.32s", NAMES[principal.kind],
             principal.kind == PRINCIPAL_CLUSTER ? "" : id_text(principal.id).text);
    return name;
}

bool principal_from_name(const char *name, struct principal *principal)
{
    *principal = CLUSTER_PRINCIPAL;
    for (enum principal_kind kind = PRINCIPAL_USER; kind <= PRINCIPAL_JOB; kind++) {
        if (text_starts_with(name, NAMES[kind])) {
            principal->kind = kind;
            return id_parse(name + strlen(NAMES[kind]), &principal->id);
        }
    }
    return strcmp(name, NAMES[PRINCIPAL_CLUSTER]) == 0;
}

struct key_pair {
    gnutls_x509_privkey_t key;
    gnutls_x509_crt_t certificate;
};

static int pair_open(struct key_pair *pair, struct digest secret)
{
    return gnutls.x509_privkey_init(&pair->key)
               ?: gnutls.x509_crt_init(&pair->certificate) ?: import_key(secret, pair->key);
}

static void pair_close(const struct key_pair *pair)
{
    gnutls.x509_crt_deinit(pair->certificate);
    gnutls.x509_privkey_deinit(pair->key);
}

static int certify(const struct key_pair *pair, struct principal principal,
                   const struct key_pair *signer)
{
    /* In DER, as a UTF8String: names are compared byte by byte, and other libraries choose that. */
    struct name name = name_of(principal);
    unsigned length = (unsigned)strlen(name.text);
    uint8_t der[2 + sizeof(name.text)] = {0x0c, (uint8_t)length};
    memcpy(der + 2, name.text, length);
    bool is_authority = pair == signer;
    uint8_t serial[1 + ID_BYTES] = {(uint8_t)(1 + principal.kind)};
    memcpy(serial + 1, principal.id.bytes, ID_BYTES);
    gnutls_x509_crt_t made = pair->certificate;
    return gnutls.x509_crt_set_version(made, 3)
                 ?: gnutls.x509_crt_set_serial(made, serial, is_authority ? 1 : sizeof(serial))
                 ?: gnutls.x509_crt_set_dn_by_oid(made, GNUTLS_OID_X520_COMMON_NAME, 1, der, 2 + length)
                 ?: gnutls.x509_crt_set_activation_time(made, 0)
                 ?: gnutls.x509_crt_set_expiration_time(made, NO_EXPIRY)
                 ?: gnutls.x509_crt_set_basic_constraints(made, is_authority, is_authority ? 0 : -1)
                 ?: (is_authority ? 0 : gnutls.x509_crt_set_key_purpose_oid(made, GNUTLS_KP_TLS_WWW_CLIENT, 0))
                 ?: gnutls.x509_crt_set_key(made, pair->key)
                 ?: gnutls.x509_crt_sign2(made, signer->certificate, signer->key, GNUTLS_DIG_SHA256, GNUTLS_PRIVKEY_FLAG_REPRODUCIBLE);
}

#define EXPORT(certificate, text) \
    gnutls.x509_crt_export(certificate, GNUTLS_X509_FMT_PEM, text, &(size_t){sizeof(text)})

static int import_der(gnutls_x509_crt_t certificate, uint8_t *der, size_t size)
{
    return gnutls.x509_crt_import(certificate, &(gnutls_datum_t){der, (unsigned)size},
                                  GNUTLS_X509_FMT_DER);
}

bool credentials_certify(struct credentials *credentials, struct error *error)
{
    if (*credentials->certificate)
        return true;
    if (!tls_library_load(error))
        return false;
    const size_t *sizes = credentials->given_sizes;
    struct key_pair own = {0};
    int result = pair_open(&own, credentials->tls_secret)
                     ?: gnutls.x509_privkey_export(own.key, GNUTLS_X509_FMT_PEM, credentials->key, &(size_t){sizeof(credentials->key)})
                     ?: (sizes[0] ? import_der(own.certificate, credentials->given + sizes[0], sizes[1]) : certify(&own, CLUSTER_PRINCIPAL, &own))
                     ?: EXPORT(own.certificate, credentials->authority)
                     ?: (sizes[0] ? import_der(own.certificate, credentials->given, sizes[0]) : 0)
                     ?: EXPORT(own.certificate, credentials->certificate);
    pair_close(&own);
    if (result != 0 && sizes[0])
        return fail(error, ERROR_TOKEN, DAMAGED_TOKEN);
    return result == 0 || fail(error, ERROR_FAILED, "cannot derive a P-256 key from the token: %s",
                               gnutls.strerror(result));
}

static int export_der(gnutls_x509_crt_t certificate, struct arena *arena, struct bytes *der)
{
    der->size = sizeof(((struct credentials *)NULL)->given) / 2;
    uint8_t *data = arena_allocate(arena, der->size, 1);
    der->data = data;
    return gnutls.x509_crt_export(certificate, GNUTLS_X509_FMT_DER, data, &der->size);
}

struct digest credentials_secret_of(const struct credentials *cluster, struct principal principal)
{
    struct name name = name_of(principal);
    return principal.kind == PRINCIPAL_CLUSTER
               ? cluster->tls_secret
               : digest_sign(&cluster->issuing_secret, name.text, strlen(name.text));
}

const char *credentials_issue(struct credentials *cluster, struct principal principal,
                              struct arena *arena, struct error *error)
{
    if (!credentials_certify(cluster, error))
        return NULL;
    struct digest secret = credentials_secret_of(cluster, principal);
    gnutls_datum_t pem = {(uint8_t *)cluster->authority, (unsigned)strlen(cluster->authority)};
    struct key_pair authority = {0};
    struct key_pair own = {0};
    struct bytes ders[2];
    int result = pair_open(&authority, cluster->tls_secret)
                     ?: gnutls.x509_crt_import(authority.certificate, &pem, GNUTLS_X509_FMT_PEM)
                     ?: pair_open(&own, secret)
                     ?: certify(&own, principal, &authority)
                     ?: export_der(own.certificate, arena, &ders[0])
                     ?: export_der(authority.certificate, arena, &ders[1]);
    pair_close(&own);
    pair_close(&authority);
    const char *token = result == 0 ? personal_token_write(&secret, ders[0], ders[1], arena) : NULL;
    explicit_bzero(&secret, sizeof(secret));
    if (!token)
        error_set(error, ERROR_FAILED, "cannot make a token: %s", gnutls.strerror(result));
    return token;
}
