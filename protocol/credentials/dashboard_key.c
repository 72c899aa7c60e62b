#include "protocol/credentials/dashboard_key.h"

#include "protocol/credentials/credentials.h"

#include <nettle/memops.h>
#include <stdio.h>
#include <string.h>

/* The first letter of a pass, by whether it shows output and by its principal's kind. */
static const char LETTERS[2][PRINCIPAL_JOB + 1] = {{'c', 'u', 'j'}, {'C', 'U', 'J'}};

static struct dashboard_key key_of(struct digest digest)
{
    struct dashboard_key key;
    for (size_t i = 0; i < DASHBOARD_KEY_DIGITS / 2; i++)
        snprintf(key.text + 2 * i, 3, "%02x", digest.bytes[i]);
    return key;
}

struct dashboard_key dashboard_key_derive(const char *token)
{
    return key_of(digest_derive(token, "gangway dashboard key 1"));
}

bool dashboard_key_matches(const struct dashboard_key *key, const char *given)
{
    return strlen(given) == DASHBOARD_KEY_DIGITS &&
           memeql_sec(key->text, given, DASHBOARD_KEY_DIGITS);
}

static struct dashboard_key proof_of(const struct digest *secret, bool shows_output)
{
    const char *purpose = shows_output ? "gangway output key 1" : "gangway dashboard key 1";
    return key_of(digest_sign(secret, purpose, strlen(purpose)));
}

const char *dashboard_pass_write(struct dashboard_pass pass, const struct digest *secret,
                                 struct arena *arena)
{
    return arena_format(arena, "%c%s%s", LETTERS[pass.shows_output][pass.principal.kind],
                        id_text(pass.principal.id).text, proof_of(secret, pass.shows_output).text);
}

bool dashboard_pass_read(const struct credentials *cluster, const char *given,
                         struct dashboard_pass *pass)
{
    const char *letter = memchr(LETTERS, *given, sizeof(LETTERS));
    if (!letter || strlen(given) != 1 + ID_DIGITS + DASHBOARD_KEY_DIGITS)
        return false;
    size_t position = (size_t)(letter - (const char *)LETTERS);
    *pass = (struct dashboard_pass){{.kind = position % sizeof(*LETTERS)},
                                    position >= sizeof(*LETTERS)};
    char id[ID_DIGITS + 1] = "";
    memcpy(id, given + 1, ID_DIGITS);
    if (pass->principal.kind != PRINCIPAL_CLUSTER && !id_parse(id, &pass->principal.id))
        return false;
    struct digest secret = credentials_secret_of(cluster, pass->principal);
    struct dashboard_key proof = proof_of(&secret, pass->shows_output);
    explicit_bzero(&secret, sizeof(secret));
    return dashboard_key_matches(&proof, given + 1 + ID_DIGITS);
}
