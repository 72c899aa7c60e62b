#include "protocol/credentials/dashboard_key.h"

#include "protocol/credentials/credentials.h"

#include <nettle/memops.h>
#include <stdio.h>
#include <string.h>

struct dashboard_key dashboard_key_derive(const char *token)
{
    struct digest digest = digest_derive(token, "gangway dashboard key 1");
    struct dashboard_key key;
    for (size_t i = 0; i < DASHBOARD_KEY_DIGITS / 2; i++)
        snprintf(key.text + 2 * i, 3, "%02x", digest.bytes[i]);
    return key;
}

bool dashboard_key_matches(const struct dashboard_key *key, const char *given)
{
    return strlen(given) == DASHBOARD_KEY_DIGITS &&
           memeql_sec(key->text, given, DASHBOARD_KEY_DIGITS);
}
