/*
 * GnuTLS, loaded when a process first needs TLS. Loading it takes 2 ms, which is most of the time
 * of a command that uses the local socket.
 */
#pragma once

#include "common/error.h"

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <gnutls/x509.h>

#define TLS_FUNCTIONS(EACH_ONE)                \
    EACH_ONE(aead_cipher_decrypt)              \
    EACH_ONE(aead_cipher_deinit)               \
    EACH_ONE(aead_cipher_encrypt)              \
    EACH_ONE(aead_cipher_init)                 \
    EACH_ONE(alert_send_appropriate)           \
    EACH_ONE(certificate_allocate_credentials) \
    EACH_ONE(certificate_free_credentials)     \
    EACH_ONE(certificate_get_peers)            \
    EACH_ONE(certificate_server_set_request)   \
    EACH_ONE(certificate_set_flags)            \
    EACH_ONE(certificate_set_x509_key_mem2)    \
    EACH_ONE(certificate_set_x509_trust_mem)   \
    EACH_ONE(credentials_set)                  \
    EACH_ONE(deinit)                           \
    EACH_ONE(global_init)                      \
    EACH_ONE(handshake)                        \
    EACH_ONE(handshake_set_timeout)            \
    EACH_ONE(init)                             \
    EACH_ONE(priority_init)                    \
    EACH_ONE(priority_set)                     \
    EACH_ONE(record_recv)                      \
    EACH_ONE(record_send)                      \
    EACH_ONE(session_set_verify_cert2)         \
    EACH_ONE(strerror)                         \
    EACH_ONE(transport_set_errno)              \
    EACH_ONE(transport_set_ptr)                \
    EACH_ONE(transport_set_pull_function)      \
    EACH_ONE(transport_set_push_function)      \
    EACH_ONE(x509_crt_deinit)                  \
    EACH_ONE(x509_crt_export)                  \
    EACH_ONE(x509_crt_get_dn_by_oid)           \
    EACH_ONE(x509_crt_import)                  \
    EACH_ONE(x509_crt_init)                    \
    EACH_ONE(x509_crt_set_activation_time)     \
    EACH_ONE(x509_crt_set_basic_constraints)   \
    EACH_ONE(x509_crt_set_dn_by_oid)           \
    EACH_ONE(x509_crt_set_expiration_time)     \
    EACH_ONE(x509_crt_set_key)                 \
    EACH_ONE(x509_crt_set_key_purpose_oid)     \
    EACH_ONE(x509_crt_set_serial)              \
    EACH_ONE(x509_crt_set_version)             \
    EACH_ONE(x509_crt_sign2)                   \
    EACH_ONE(x509_privkey_deinit)              \
    EACH_ONE(x509_privkey_export)              \
    EACH_ONE(x509_privkey_import_ecc_raw)      \
    EACH_ONE(x509_privkey_init)

/* After tls_library_load, `gnutls.init` is gnutls_init, and so on. */
#define TLS_POINTER(name) __typeof__(gnutls_##name) *(name);
extern struct tls_library {
    TLS_FUNCTIONS(TLS_POINTER)
} gnutls;

/* For any thread. After a success it does nothing. */
bool tls_library_load(struct error *error);
