/*
 * Derives a P-256 key from the token, and a certificate that it signs itself. The certificate is
 * its own authority, so members trust each other exactly when they have the same key.
 */
#include "protocol/credentials/credentials.h"
#include "protocol/credentials/tls_library.h"

#include <gnutls/abstract.h>
#include <nettle/bignum.h>
#include <nettle/ecc-curve.h>
#include <nettle/ecc.h>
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

static int write_certificate(gnutls_x509_privkey_t key, struct credentials *credentials)
{
    /* In DER, as a UTF8String: names are compared byte by byte, and other libraries choose that. */
    static const char NAME[] = "\x0c\x07gangway";
    gnutls_x509_crt_t made;
    int result = gnutls.x509_crt_init(&made);
    if (result != 0)
        return result;
    result = gnutls.x509_crt_set_version(made, 3)
                 ?: gnutls.x509_crt_set_serial(made, "\1", 1)
                 ?: gnutls.x509_crt_set_dn_by_oid(made, GNUTLS_OID_X520_COMMON_NAME, 1, NAME, sizeof(NAME) - 1)
                 ?: gnutls.x509_crt_set_activation_time(made, 0)
                 ?: gnutls.x509_crt_set_expiration_time(made, NO_EXPIRY)
                 ?: gnutls.x509_crt_set_basic_constraints(made, 1, 0)
                 ?: gnutls.x509_crt_set_key(made, key)
                 ?: gnutls.x509_crt_sign2(made, made, key, GNUTLS_DIG_SHA256, GNUTLS_PRIVKEY_FLAG_REPRODUCIBLE)
                 ?: gnutls.x509_crt_export(made, GNUTLS_X509_FMT_PEM, credentials->certificate, &(size_t){sizeof(credentials->certificate)});
    gnutls.x509_crt_deinit(made);
    return result;
}

bool credentials_certify(struct credentials *credentials, struct error *error)
{
    if (*credentials->certificate)
        return true;
    if (!tls_library_load(error))
        return false;
    gnutls_x509_privkey_t key = NULL;
    int result = gnutls.x509_privkey_init(&key)
                     ?: import_key(credentials->tls_secret, key)
                     ?: gnutls.x509_privkey_export(key, GNUTLS_X509_FMT_PEM, credentials->key, &(size_t){sizeof(credentials->key)})
                     ?: write_certificate(key, credentials);
    gnutls.x509_privkey_deinit(key);
    return result == 0 || fail(error, ERROR_FAILED, "cannot derive a P-256 key from the token: %s",
                               gnutls.strerror(result));
}
