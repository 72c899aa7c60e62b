#include "protocol/transport/dashboard_key.h"

#include <mbedtls/constant_time.h>
#include <mbedtls/md.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

bool dashboard_key_derive(const char *token, struct dashboard_key *key, struct error *error)
{
    static const uint8_t PURPOSE[] = "gangway dashboard key 1";
    uint8_t digest[MBEDTLS_MD_MAX_SIZE];
    if (mbedtls_md_hmac(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), (const uint8_t *)token,
                        strlen(token), PURPOSE, sizeof(PURPOSE) - 1, digest) != 0)
        return fail(error, ERROR_FAILED, "mbedTLS could not derive the dashboard's key");
    for (size_t i = 0; i < DASHBOARD_KEY_DIGITS / 2; i++)
        snprintf(key->text + 2 * i, 3, "%02x", digest[i]);
    return true;
}

bool dashboard_key_matches(const struct dashboard_key *key, const char *given)
{
    return strlen(given) == DASHBOARD_KEY_DIGITS &&
           mbedtls_ct_memcmp(key->text, given, DASHBOARD_KEY_DIGITS) == 0;
}
