#include "protocol/transport/upgrade_guard.h"

#include <nng/supplemental/tls/engine.h>
#include <pthread.h>
#include <stdalign.h>
#include <string.h>

#define QUOTED(text) #text
#define RELEASE(major, minor) QUOTED(major) "." QUOTED(minor) "."

/*
 * How a configuration begins, from nng 1.3 to 1.12. nng has no call that gives its engine, and one
 * that is registered would also serve the other connections of a program that uses libgangway.
 */
struct config_start {
    nng_tls_engine_config_ops ops;
    const nng_tls_engine *engine;
};

struct nng_tls_engine_conn {
    size_t request_size; /* not zero once the engine has taken the request */
    bool answered;
    bool holds_byte;
    uint8_t byte; /* the answer's first; the rest is in the same record, which the engine has */
    alignas(void *) uint8_t inner[];
};

static const nng_tls_engine *engine; /* a process has chosen it before its first dial */
static nng_tls_engine guarded;
static nng_tls_engine_conn_ops guarded_ops;

static nng_tls_engine_conn *inner(nng_tls_engine_conn *connection)
{
    return (nng_tls_engine_conn *)connection->inner;
}

static int guarded_send(nng_tls_engine_conn *connection, const uint8_t *bytes, size_t *size)
{
    if (connection->answered)
        return engine->conn_ops->send(inner(connection), bytes, size);
    if (!connection->request_size) {
        int result = engine->conn_ops->send(inner(connection), bytes, size);
        if (result != 0)
            return result;
        connection->request_size = *size;
    }
    size_t received = 1;
    int result = engine->conn_ops->recv(inner(connection), &connection->byte, &received);
    if (result != 0)
        return result;
    connection->answered = true;
    connection->holds_byte = received > 0;
    *size = connection->request_size;
    return 0;
}

static int guarded_receive(nng_tls_engine_conn *connection, uint8_t *bytes, size_t *size)
{
    if (!connection->holds_byte)
        return engine->conn_ops->recv(inner(connection), bytes, size);
    connection->holds_byte = false;
    *bytes = connection->byte;
    *size = 1;
    return 0;
}

static int pass_init(nng_tls_engine_conn *connection, void *stream, nng_tls_engine_config *config)
{
    return engine->conn_ops->init(inner(connection), stream, config);
}

static void pass_free(nng_tls_engine_conn *connection)
{
    engine->conn_ops->fini(inner(connection));
}

static void pass_close(nng_tls_engine_conn *connection)
{
    engine->conn_ops->close(inner(connection));
}

static int pass_handshake(nng_tls_engine_conn *connection)
{
    return engine->conn_ops->handshake(inner(connection));
}

static bool pass_verified(nng_tls_engine_conn *connection)
{
    return engine->conn_ops->verified(inner(connection));
}

static void wrap(const nng_tls_engine *chosen)
{
    engine = chosen;
    guarded = *chosen;
    guarded.conn_ops = &guarded_ops;
    guarded_ops = (nng_tls_engine_conn_ops){
        .size = sizeof(nng_tls_engine_conn) + chosen->conn_ops->size,
        .init = pass_init,
        .fini = pass_free,
        .close = pass_close,
        .handshake = pass_handshake,
        .recv = guarded_receive,
        .send = guarded_send,
        .verified = pass_verified,
    };
}

void upgrade_guard_apply(nng_tls_config *config)
{
    /* The structures differ in size between releases. */
    static const char BUILT_WITH[] = RELEASE(NNG_MAJOR_VERSION, NNG_MINOR_VERSION);
    if (strncmp(nng_version(), BUILT_WITH, strlen(BUILT_WITH)) != 0)
        return;

    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    struct config_start *start = (struct config_start *)config;
    pthread_mutex_lock(&mutex);
    if (!engine)
        wrap(start->engine);
    if (start->engine == engine)
        start->engine = &guarded;
    pthread_mutex_unlock(&mutex);
}
