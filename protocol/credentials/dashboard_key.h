/* The dashboard's read-only key. It follows from the token, and the token cannot be had from it. */
#pragma once

#include "protocol/credentials/credentials.h"

enum {
    DASHBOARD_KEY_DIGITS = 32,
};

struct dashboard_key {
    char text[DASHBOARD_KEY_DIGITS + 1];
};

struct dashboard_key dashboard_key_derive(const char *token);

/* Takes as long wherever the two differ. */
bool dashboard_key_matches(const struct dashboard_key *key, const char *given);

/* What a key that names its principal opens. It is good for as long as that principal's token. */
struct dashboard_pass {
    struct principal principal;
    bool shows_output;
};

/* `secret` is the `tls_secret` of the principal's own credentials. */
const char *dashboard_pass_write(struct dashboard_pass pass, const struct digest *secret,
                                 struct arena *arena);

/* False unless the principal has made this key. Whether they are revoked is not judged here. */
bool dashboard_pass_read(const struct credentials *cluster, const char *given,
                         struct dashboard_pass *pass);
