/*
 * nng calls an engine with the connection's lock held. It sends and receives without waiting for
 * the handshake, and after NNG_EAGAIN it calls again only when its own I/O has made progress.
 */
#include "protocol/transport/tls_engine.h"

#include "protocol/credentials/tls_library.h"

#include <errno.h>
#include <nng/nng.h>
#include <nng/supplemental/tls/engine.h>
#include <string.h>
#include <sys/param.h>

/* P-256 is the certificate's curve; X25519 is the faster exchange. */
#define PRIORITIES                                                                     \
    "NONE:+VERS-TLS1.3:+VERS-TLS1.2:+ECDHE-ECDSA:+GROUP-X25519:+GROUP-SECP256R1:"      \
    "+SIGN-ECDSA-SECP256R1-SHA256:+SIGN-ECDSA-SHA256:+AES-128-GCM:+CHACHA20-POLY1305:" \
    "+AEAD:+COMP-NULL:+CTYPE-X509:%SERVER_PRECEDENCE:%DISABLE_TLS13_COMPAT_MODE"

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
};

static gnutls_priority_t priorities;

static int nng_result(int result)
{
    if (result == GNUTLS_E_PULL_ERROR || result == GNUTLS_E_PUSH_ERROR)
        return NNG_ECONNSHUT;
    return result >= 0 ? 0 : result == GNUTLS_E_MEMORY_ERROR ? NNG_ENOMEM : NNG_ECRYPTO;
}

static gnutls_datum_t datum_of(const char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

static int config_init(nng_tls_engine_config *config, nng_tls_mode mode)
{
    config->mode = mode;
    return nng_result(gnutls.certificate_allocate_credentials(&config->credentials));
}

static void config_free(nng_tls_engine_config *config)
{
    gnutls.certificate_free_credentials(config->credentials);
}

/* The one certificate that may serve has no other name to be told from. */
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
        gnutls.certificate_set_x509_trust_mem(config->credentials, &text, GNUTLS_X509_FMT_PEM));
}

static int config_own(nng_tls_engine_config *config, const char *certificate, const char *key,
                      const char *password)
{
    gnutls_datum_t texts[] = {datum_of(certificate), datum_of(key)};
    gnutls.certificate_set_flags(config->credentials, GNUTLS_CERTIFICATE_SKIP_KEY_CERT_MATCH);
    return nng_result(gnutls.certificate_set_x509_key_mem2(
        config->credentials, &texts[0], &texts[1], GNUTLS_X509_FMT_PEM, password, 0));
}

static ssize_t moved(nng_tls_engine_conn *connection, int result, size_t size)
{
    connection->blocked = result == NNG_EAGAIN;
    if (result == 0)
        return (ssize_t)size;
    gnutls.transport_set_errno(connection->session, connection->blocked ? EAGAIN : EIO);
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
    int result = gnutls.init(&connection->session,
                             end | GNUTLS_NONBLOCK | GNUTLS_NO_TICKETS | GNUTLS_KEY_SHARE_TOP);
    if (result != 0) {
        connection->session = NULL;
        return nng_result(result);
    }
    gnutls_session_t session = connection->session;
    connection->stream = stream;
    gnutls.transport_set_ptr(session, connection);
    gnutls.transport_set_push_function(session, push);
    gnutls.transport_set_pull_function(session, pull);
    gnutls.handshake_set_timeout(session, 0); /* nng's timeouts see to that */
    gnutls.certificate_server_set_request(session, GNUTLS_CERT_REQUIRE);
    /* A user's certificate is for clients only, so with it nobody can pose as the coordinator. */
    static gnutls_typed_vdata_st purposes[] = {
        [NNG_TLS_MODE_CLIENT] = {GNUTLS_DT_KEY_PURPOSE_OID, (uint8_t *)GNUTLS_KP_TLS_WWW_SERVER, 0},
        [NNG_TLS_MODE_SERVER] = {GNUTLS_DT_KEY_PURPOSE_OID, (uint8_t *)GNUTLS_KP_TLS_WWW_CLIENT,
                                 0}};
    gnutls.session_set_verify_cert2(session, &purposes[config->mode], 1, 0);
    return nng_result(
        gnutls.priority_set(session, priorities)
            ?: gnutls.credentials_set(session, GNUTLS_CRD_CERTIFICATE, config->credentials));
}

/* nng calls these two also for a connection that it never initialised. */
static void connection_free(nng_tls_engine_conn *connection)
{
    if (connection->session)
        gnutls.deinit(connection->session);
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

/* Each return costs a trip through nng's task queue, so a call moves all the records that it can.
 * What stopped it is met again by the next. */
static int judge_progress(nng_tls_engine_conn *connection, ssize_t result, size_t done,
                          size_t *size)
{
    int verdict = judge(connection, result);
    if (!done)
        return verdict;
    *size = done;
    return 0;
}

static int shake_hands(nng_tls_engine_conn *connection)
{
    if (connection->established || connection->failure)
        return connection->failure;
    int result;
    do {
        connection->blocked = false;
        result = gnutls.handshake(connection->session);
    } while (should_repeat(connection, result));
    connection->established = result == 0;
    if (result != 0 && result != GNUTLS_E_AGAIN)
        gnutls.alert_send_appropriate(connection->session, result);
    return judge(connection, result);
}

static int connection_receive(nng_tls_engine_conn *connection, uint8_t *bytes, size_t *size)
{
    int pending = shake_hands(connection);
    if (pending)
        return pending;
    size_t done = 0;
    ssize_t result;
    do {
        connection->blocked = false;
        result = gnutls.record_recv(connection->session, bytes + done, *size - done);
        done += (size_t)MAX(result, 0);
    } while (result > 0 ? done < *size : should_repeat(connection, result));
    if (result == 0)
        connection->failure = NNG_ECLOSED;
    return judge_progress(connection, result, done, size);
}

static int connection_send(nng_tls_engine_conn *connection, const uint8_t *bytes, size_t *size)
{
    int pending = shake_hands(connection);
    if (pending)
        return pending;
    size_t done = 0;
    ssize_t result;
    do {
        result = gnutls.record_send(connection->session, bytes + done, *size - done);
        done += (size_t)MAX(result, 0);
    } while (result > 0 && done < *size);
    return judge_progress(connection, result, done, size);
}

static bool connection_is_verified(nng_tls_engine_conn *connection)
{
    return connection->established;
}

/* The common name in the certificate that the peer has proved, or NULL. */
static char *connection_peer_name(nng_tls_engine_conn *connection)
{
    unsigned count;
    const gnutls_datum_t *chain =
        connection->established ? gnutls.certificate_get_peers(connection->session, &count) : NULL;
    gnutls_x509_crt_t certificate;
    if (!chain || gnutls.x509_crt_init(&certificate) != 0)
        return NULL;
    char name[64];
    int result = gnutls.x509_crt_import(certificate, chain, GNUTLS_X509_FMT_DER)
                     ?: gnutls.x509_crt_get_dn_by_oid(certificate, GNUTLS_OID_X520_COMMON_NAME, 0,
                                                      0, name, &(size_t){sizeof(name)});
    gnutls.x509_crt_deinit(certificate);
    return result == 0 ? nng_strdup(name) : NULL;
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
        .peer_cn = connection_peer_name,
    };
    static const nng_tls_engine ENGINE = {
        .version = NNG_TLS_ENGINE_VERSION,
        .config_ops = &config_ops,
        .conn_ops = &connection_ops,
        .name = "GnuTLS",
        .description = "GnuTLS " GNUTLS_VERSION,
    };
    if (!tls_library_load(error))
        return false;
    int result = gnutls.priority_init(&priorities, PRIORITIES, NULL);
    if (result != 0)
        return fail(error, ERROR_FAILED, "GnuTLS does not offer TLS 1.3 with P-256: %s",
                    gnutls.strerror(result));
    nng_tls_engine_register(&ENGINE);
    return true;
}
