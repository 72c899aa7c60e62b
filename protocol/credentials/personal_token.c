/* Writing and reading the text of a personal token. */
#include "protocol/credentials/personal_token.h"

#include <nettle/base64.h>
#include <string.h>

#define PREFIX "gangway-personal-1"

bool token_is_personal(const char *token)
{
    return text_starts_with(token, PREFIX ".");
}

const char *personal_token_write(const struct digest *secret, struct bytes certificate,
                                 struct bytes authority, struct arena *arena)
{
    const struct bytes parts[] = {{secret->bytes, sizeof(secret->bytes)}, certificate, authority};
    size_t size = sizeof(PREFIX);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        size += 1 + BASE64_ENCODE_LENGTH(parts[i].size) + BASE64_ENCODE_FINAL_LENGTH;
    char *token = arena_allocate(arena, size, 1);
    char *end = stpcpy(token, PREFIX);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct base64_encode_ctx state;
        base64url_encode_init(&state);
        *end++ = '.';
        end += base64_encode_update(&state, end, parts[i].size, parts[i].data);
        end += base64_encode_final(&state, end);
    }
    return token;
}

/* Reads the part after the dot at `*at`, and moves on. Returns its size, or zero if it is bad. */
static size_t read_part(const char **at, uint8_t *out, size_t room)
{
    if (**at != '.')
        return 0;
    const char *text = *at + 1;
    size_t length = strcspn(text, ".");
    *at = text + length;
    struct base64_decode_ctx state;
    base64url_decode_init(&state);
    size_t size = room;
    bool read = BASE64_DECODE_LENGTH(length) <= room &&
                base64_decode_update(&state, &size, out, length, text) &&
                base64_decode_final(&state);
    return read ? size : 0;
}

bool personal_token_read(const char *token, struct credentials *credentials)
{
    const char *at = token + strlen(PREFIX);
    uint8_t *given = credentials->given;
    size_t *sizes = credentials->given_sizes;
    if (read_part(&at, given, sizeof(credentials->given)) != sizeof(struct digest))
        return false;
    memcpy(credentials->tls_secret.bytes, given, sizeof(struct digest));
    sizes[0] = read_part(&at, given, sizeof(credentials->given));
    sizes[1] = read_part(&at, given + sizes[0], sizeof(credentials->given) - sizes[0]);
    return sizes[0] && sizes[1] && !*at;
}
