/*
 * nng calls an engine with the connection's lock held. It sends and receives without waiting for
 * the handshake, and after NNG_EAGAIN it calls again only when its own I/O has made progress.
 */
#include "protocol/transport/tls_engine.h"

#include "protocol/transport/runtime.h"

#include <errno.h>
#include <gnutls/gnutls.h>
#include <nng/nng.h>
#include <nng/supplemental/tls/engine.h>
#include <string.h>
#include <sys/param.h>

/* What nng's engine speaks too. P-256 is the certificate's curve; X25519 is the faster exchange. */
#define PRIORITIES                                                                      \
    "NONE:+VERS-TLS1.2:+ECDHE-ECDSA:+GROUP-X25519:+GROUP-SECP256R1:+SIGN-ECDSA-SHA256:" \
    "+AES-128-GCM:+CHACHA20-POLY1305:+AEAD:+COMP-NULL:+CTYPE-X509:%SERVER_PRECEDENCE"

enum {
    MAX_FRAME_HEADER_BYTES = 14,
    MAX_RECORD_BYTES = 16384,
};

struct nng_tls_engine_config {
    nng_tls_mode mode;
    gnutls_certificate_credentials_t credentials;
};

struct nng_tls_engine_conn {
    void *stream; /* nng's */
    gnutls_session_t session;
    bool established;
    bool blocked; /* the newest I/O has to wait for nng */
    int failure;
    uint64_t payload_left; /* of the websocket frame that is being sent */
    uint8_t header[MAX_FRAME_HEADER_BYTES];
    size_t header_size; /* not zero while it is held back */
};

static gnutls_priority_t priorities;

static int nng_result(int result)
{
    return result >= 0 ? 0 : result == GNUTLS_E_MEMORY_ERROR ? NNG_ENOMEM : NNG_ECRYPTO;
}

static gnutls_datum_t datum_of(const char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

static int config_init(nng_tls_engine_config *config, nng_tls_mode mode)
{
    config->mode = mode;
    return nng_result(gnutls_certificate_allocate_credentials(&config->credentials));
}

static void config_free(nng_tls_engine_config *config)
{
    gnutls_certificate_free_credentials(config->credentials);
}

/* The one certificate that is trusted has no other name to be told from. */
static int config_name(nng_tls_engine_config *config, const char *name)
{
    (void)config, (void)name;
    return 0;
}

static int config_demand(nng_tls_engine_config *config, nng_tls_auth_mode mode)
{
    (void)config;
    return mode == NNG_TLS_AUTH_MODE_REQUIRED ? 0 : NNG_ENOTSUP;
}

static int config_trust(nng_tls_engine_config *config, const char *certificate, const char *revoked)
{
    if (revoked)
        return NNG_ENOTSUP;
    gnutls_datum_t text = datum_of(certificate);
    return nng_result(
        gnutls_certificate_set_x509_trust_mem(config->credentials, &text, GNUTLS_X509_FMT_PEM));
}

static int config_own(nng_tls_engine_config *config, const char *certificate, const char *key,
                      const char *password)
{
    gnutls_datum_t texts[] = {datum_of(certificate), datum_of(key)};
    gnutls_certificate_set_flags(config->credentials, GNUTLS_CERTIFICATE_SKIP_KEY_CERT_MATCH);
    return nng_result(gnutls_certificate_set_x509_key_mem2(
        config->credentials, &texts[0], &texts[1], GNUTLS_X509_FMT_PEM, password, 0));
}

static ssize_t moved(nng_tls_engine_conn *connection, int result, size_t size)
{
    connection->blocked = result == NNG_EAGAIN;
    if (result == 0)
        return (ssize_t)size;
    gnutls_transport_set_errno(connection->session, connection->blocked ? EAGAIN : EIO);
    return -1;
}

static ssize_t push(gnutls_transport_ptr_t context, const void *bytes, size_t size)
{
    nng_tls_engine_conn *connection = context;
    int result = nng_tls_engine_send(connection->stream, bytes, &size);
    return moved(connection, result, size);
}

static ssize_t pull(gnutls_transport_ptr_t context, void *bytes, size_t size)
{
    nng_tls_engine_conn *connection = context;
    int result = nng_tls_engine_recv(connection->stream, bytes, &size);
    return moved(connection, result, size);
}

static int connection_init(nng_tls_engine_conn *connection, void *stream,
                           nng_tls_engine_config *config)
{
    unsigned end = config->mode == NNG_TLS_MODE_SERVER ? GNUTLS_SERVER : GNUTLS_CLIENT;
    int result = gnutls_init(&connection->session, end | GNUTLS_NONBLOCK | GNUTLS_NO_TICKETS);
    if (result != 0) {
        connection->session = NULL;
        return nng_result(result);
    }
    gnutls_session_t session = connection->session;
    connection->stream = stream;
    gnutls_transport_set_ptr(session, connection);
    gnutls_transport_set_push_function(session, push);
    gnutls_transport_set_pull_function(session, pull);
    gnutls_handshake_set_timeout(session, 0); /* the dial's deadline and the sweep see to that */
    gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUIRE);
    gnutls_session_set_verify_cert(session, NULL, 0);
    return nng_result(
        gnutls_priority_set(session, priorities)
            ?: gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, config->credentials));
}

/* nng calls these two also for a connection that it never initialised. */
static void connection_free(nng_tls_engine_conn *connection)
{
    if (connection->session)
        gnutls_deinit(connection->session);
}

/* Messages carry their own lengths, so one that is cut short needs no alert to show it. */
static void connection_close(nng_tls_engine_conn *connection)
{
    connection->failure = NNG_ECLOSED;
}

/* GnuTLS also asks to be called again after a record that held nothing for us. */
static bool should_repeat(const nng_tls_engine_conn *connection, ssize_t result)
{
    return result == GNUTLS_E_AGAIN && !connection->blocked;
}

static int judge(nng_tls_engine_conn *connection, ssize_t result)
{
    if (result == GNUTLS_E_AGAIN)
        return NNG_EAGAIN;
    if (result < 0)
        connection->failure = nng_result((int)result);
    return connection->failure;
}

static int shake_hands(nng_tls_engine_conn *connection)
{
    if (connection->established || connection->failure)
        return connection->failure;
    int result;
    do {
        connection->blocked = false;
        result = gnutls_handshake(connection->session);
    } while (should_repeat(connection, result));
    connection->established = result == 0;
    if (result != 0 && result != GNUTLS_E_AGAIN)
        gnutls_alert_send_appropriate(connection->session, result);
    return judge(connection, result);
}

static int connection_receive(nng_tls_engine_conn *connection, uint8_t *bytes, size_t *size)
{
    int pending = shake_hands(connection);
    if (pending)
        return pending;
    ssize_t result;
    do {
        connection->blocked = false;
        result = gnutls_record_recv(connection->session, bytes, *size);
    } while (should_repeat(connection, result));
    if (result == 0)
        connection->failure = NNG_ECLOSED;
    if (result > 0)
        *size = (size_t)result;
    return judge(connection, result);
}

/* The length that a websocket frame's header declares. Zero if the bytes are not just a header. */
static uint64_t declared_length(const uint8_t *bytes, size_t size)
{
    if (size < 2)
        return 0;
    uint64_t length = bytes[1] & 0x7fU;
    size_t length_bytes = length == 127 ? 8 : length == 126 ? 2 : 0;
    size_t mask_bytes = bytes[1] & 0x80 ? 4 : 0;
    if (size != 2 + length_bytes + mask_bytes)
        return 0;
    for (size_t i = 0; i < length_bytes; i++)
        length = (i ? length << 8 : 0) | bytes[2 + i];
    return length;
}

/* nng hands over a frame's header by itself. Sent so, it would wake the peer for nothing. */
static int connection_send(nng_tls_engine_conn *connection, const uint8_t *bytes, size_t *size)
{
    int pending = shake_hands(connection);
    if (pending)
        return pending;
    if (!connection->payload_left && (connection->payload_left = declared_length(bytes, *size))) {
        memcpy(connection->header, bytes, connection->header_size = *size);
        return 0;
    }
    uint8_t record[MAX_RECORD_BYTES];
    size_t taken = MIN(*size, sizeof(record) - connection->header_size);
    memcpy(mempcpy(record, connection->header, connection->header_size), bytes, taken);
    ssize_t result =
        gnutls_record_send(connection->session, record, connection->header_size + taken);
    if (result >= 0) {
        *size = (size_t)result - connection->header_size;
        connection->header_size = 0;
        connection->payload_left -= MIN(connection->payload_left, *size);
    }
    return judge(connection, result);
}

static bool connection_is_verified(nng_tls_engine_conn *connection)
{
    return connection->established;
}

bool tls_engine_install(struct error *error)
{
    static nng_tls_engine_config_ops config_ops = {
        .size = sizeof(nng_tls_engine_config),
        .init = config_init,
        .fini = config_free,
        .server = config_name,
        .auth = config_demand,
        .ca_chain = config_trust,
        .own_cert = config_own,
    };
    static nng_tls_engine_conn_ops connection_ops = {
        .size = sizeof(nng_tls_engine_conn),
        .init = connection_init,
        .fini = connection_free,
        .close = connection_close,
        .handshake = shake_hands,
        .recv = connection_receive,
        .send = connection_send,
        .verified = connection_is_verified,
    };
    static const nng_tls_engine ENGINE = {
        .version = NNG_TLS_ENGINE_VERSION,
        .config_ops = &config_ops,
        .conn_ops = &connection_ops,
        .name = "GnuTLS",
        .description = "GnuTLS " GNUTLS_VERSION,
    };
    int result = priorities ? 0 : gnutls_priority_init(&priorities, PRIORITIES, NULL);
    if (result != 0)
        return fail(error, ERROR_FAILED, "GnuTLS does not offer TLS 1.2 with P-256: %s",
                    gnutls_strerror(result));
    /* nng would otherwise put its own engine in place later. */
    if (!runtime_start(error))
        return false;
    return nng_tls_engine_register(&ENGINE) == 0 ||
           fail(error, ERROR_FAILED,
                "nng %s is not the one that Gangway was built with: build again", nng_version());
}
