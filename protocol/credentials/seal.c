/* A sealed value is the salt, the encrypted bytes and the tag. */
#include "protocol/credentials/seal.h"

#include "common/id.h"
#include "common/memory.h"
#include "protocol/credentials/tls_library.h"

#include <string.h>

enum {
    SALT_BYTES = ID_BYTES,
    TAG_BYTES = 16,
};

static const uint8_t NONCE[12]; /* no key is used twice */

bool seal_secret_derive(const char *token, struct digest *secret, struct error *error)
{
    *secret = digest_derive(token, "gangway log key 1");
    return tls_library_load(error);
}

static gnutls_aead_cipher_hd_t cipher_for(const struct digest *secret, const uint8_t *salt)
{
    struct digest key = digest_sign(secret, salt, SALT_BYTES);
    gnutls_aead_cipher_hd_t cipher;
    if (gnutls.aead_cipher_init(&cipher, GNUTLS_CIPHER_AES_256_GCM,
                                &(gnutls_datum_t){key.bytes, sizeof(key.bytes)}))
        out_of_memory();
    explicit_bzero(&key, sizeof(key));
    return cipher;
}

struct bytes seal(const struct digest *secret, struct bytes place, struct bytes plain,
                  struct arena *arena)
{
    size_t size = plain.size + TAG_BYTES;
    uint8_t *sealed = ARENA_NEW(arena, uint8_t, SALT_BYTES + size);
    memcpy(sealed, id_random().bytes, SALT_BYTES);
    gnutls_aead_cipher_hd_t cipher = cipher_for(secret, sealed);
    if (gnutls.aead_cipher_encrypt(cipher, NONCE, sizeof(NONCE), place.data, place.size, TAG_BYTES,
                                   plain.data, plain.size, sealed + SALT_BYTES, &size))
        out_of_memory();
    gnutls.aead_cipher_deinit(cipher);
    return (struct bytes){sealed, SALT_BYTES + size};
}

bool unseal(const struct digest *secret, struct bytes place, struct bytes sealed,
            struct arena *arena, struct bytes *plain)
{
    if (sealed.size < SALT_BYTES + TAG_BYTES)
        return false;
    size_t size = sealed.size;
    uint8_t *data = ARENA_NEW(arena, uint8_t, size);
    gnutls_aead_cipher_hd_t cipher = cipher_for(secret, sealed.data);
    bool sound = gnutls.aead_cipher_decrypt(cipher, NONCE, sizeof(NONCE), place.data, place.size,
                                            TAG_BYTES, sealed.data + SALT_BYTES,
                                            sealed.size - SALT_BYTES, data, &size) == 0;
    gnutls.aead_cipher_deinit(cipher);
    *plain = (struct bytes){data, sound ? size : 0};
    return sound;
}
