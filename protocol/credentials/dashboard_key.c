#include "protocol/credentials/dashboard_key.h"

#include "protocol/credentials/credentials.h"

#include <mbedtls/constant_time.h>
#include <stdio.h>
#include <string.h>

bool dashboard_key_derive(const char *token, struct dashboard_key *key, struct error *error)
{
    struct digest digest;
    if (!digest_derive(token, "gangway dashboard key 1", &digest))
        return fail_no_memory(error);
    for (size_t i = 0; i < DASHBOARD_KEY_DIGITS / 2; i++)
        snprintf(key->text + 2 * i, 3, "%02x", digest.bytes[i]);
    return true;
}

bool dashboard_key_matches(const struct dashboard_key *key, const char *given)
{
    return strlen(given) == DASHBOARD_KEY_DIGITS &&
           mbedtls_ct_memcmp(key->text, given, DASHBOARD_KEY_DIGITS) == 0;
}
