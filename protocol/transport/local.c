/*
 * The greeting: the client sends a challenge; the coordinator sends its own, and its proof; the
 * client sends its proof. A proof is signed over both challenges, so none is of use a second time.
 */
#include "protocol/transport/local.h"

#include "common/id.h"
#include "protocol/transport/forks.h"
#include "protocol/transport/stream.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

enum side {
    SIDE_CLIENT,
    SIDE_COORDINATOR,
};

/* Each message of the greeting. The first has no proof yet. */
struct greeting {
    struct id challenge;
    struct digest proof;
};

struct local {
    struct stream *stream;
    struct fork_guard guard;
    struct local_key key;
    enum side side;
    struct id challenges[2]; /* by side */
    bool challenged;
    bool proven;
    const struct local_handlers *handlers;
    void *context;
};

struct local_key local_key_of(const struct credentials *credentials, const struct address *address)
{
    bool everywhere = strcmp(address->host, "0.0.0.0") == 0 || strcmp(address->host, "::") == 0;
    char text[sizeof(struct address_text)];
    int length =
        snprintf(text, sizeof(text), "%s %u", everywhere ? "" : address->host, address->port);
    return (struct local_key){digest_sign(&credentials->local_secret, text, (size_t)length)};
}

/* Calls `bind` or `connect` on a new socket. Any user can list the name, and learns nothing. */
static int open_socket(const struct local_key *key, bool listens)
{
    struct id tag;
    memcpy(tag.bytes, digest_sign(&key->secret, "name", strlen("name")).bytes, sizeof(tag.bytes));
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int length =
        snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "gangway-%s", id_text(tag).text);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);

    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -1;
    if (listens ? bind(descriptor, (struct sockaddr *)&name, size) == 0 &&
                      listen(descriptor, SOMAXCONN) == 0
                : connect(descriptor, (struct sockaddr *)&name, size) == 0)
        return descriptor;
    close(descriptor);
    return -1;
}

int local_listen(const struct local_key *key)
{
    return open_socket(key, true);
}

static struct digest proof_of(const struct local *local, enum side side)
{
    struct id in_order[] = {local->challenges[side], local->challenges[!side], {{side}}};
    return digest_sign(&local->key.secret, in_order, sizeof(in_order));
}

static void greet(struct local *local)
{
    struct greeting greeting = {.challenge = local->challenges[local->side]};
    if (local->challenged)
        greeting.proof = proof_of(local, local->side);
    stream_send(local->stream, (struct bytes){(const uint8_t *)&greeting, sizeof(greeting)});
}

/* False if the peer has failed. */
static bool take_greeting(struct local *local, struct bytes bytes)
{
    struct greeting greeting;
    if (bytes.size != sizeof(greeting))
        return false;
    memcpy(&greeting, bytes.data, sizeof(greeting));
    bool is_first = !local->challenged;
    if (is_first)
        local->challenges[!local->side] = greeting.challenge;
    local->challenged = true;
    if (!is_first || local->side == SIDE_CLIENT) {
        local->proven = digest_equal(greeting.proof, proof_of(local, !local->side));
        if (!local->proven)
            return false;
    }
    if (is_first)
        greet(local);
    return true;
}

static void on_message(void *context, struct bytes bytes)
{
    struct local *local = context;
    if (local->proven)
        local->handlers->message(local->context, bytes);
    else if (!take_greeting(local, bytes))
        local->handlers->ended(local->context);
    else if (local->proven)
        local->handlers->proven(local->context);
}

static void on_ended(void *context)
{
    struct local *local = context;
    local->handlers->ended(local->context);
}

static bool is_same_user(int descriptor)
{
    struct ucred peer;
    return getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) ==
               0 &&
           peer.uid == geteuid();
}

static struct local *begin(struct ev_loop *loop, int descriptor, struct local start)
{
    static const struct stream_handlers HANDLERS = {on_message, on_ended};
    struct local *local = is_same_user(descriptor) ? malloc(sizeof(*local)) : NULL;
    if (!local) {
        close(descriptor);
        return NULL;
    }
    *local = start;
    local->challenges[local->side] = id_random();
    local->stream =
        stream_open(loop, descriptor, local->side == SIDE_COORDINATOR, &HANDLERS, local);
    if (local->stream)
        return local;
    free(local);
    return NULL;
}

struct local *local_admit(struct ev_loop *loop, int descriptor, const struct local_key *key,
                          const struct local_handlers *handlers, void *context)
{
    return begin(
        loop, descriptor,
        (struct local){
            .key = *key, .side = SIDE_COORDINATOR, .handlers = handlers, .context = context});
}

/* Names are not resolved, since that may take long; one that is not known here goes by TLS. */
static bool is_this_machine(const char *host)
{
    char text[NI_MAXHOST];
    if (strcmp(host, "localhost") == 0 || strcmp(host, "127.0.0.1") == 0 ||
        (gethostname(text, sizeof(text)) == 0 && strcmp(host, text) == 0))
        return true;
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return false;
    bool found = false;
    for (const struct ifaddrs *each = interfaces; each && !found; each = each->ifa_next)
        found = each->ifa_addr &&
                getnameinfo(each->ifa_addr, sizeof(struct sockaddr_in6), text, sizeof(text), NULL,
                            0, NI_NUMERICHOST) == 0 &&
                strcmp(host, text) == 0;
    freeifaddrs(interfaces);
    return found;
}

struct local *local_dial(struct ev_loop *loop, const struct address *address,
                         const struct credentials *credentials,
                         const struct local_handlers *handlers, void *context)
{
    /* The coordinator has bound either this very address, or all of the machine's. */
    struct local_key key = local_key_of(credentials, address);
    int descriptor = open_socket(&key, false);
    if (descriptor < 0 && is_this_machine(address->host)) {
        key = local_key_of(credentials, &(struct address){.port = address->port});
        descriptor = open_socket(&key, false);
    }
    if (descriptor < 0)
        return NULL;
    struct local *local = begin(
        loop, descriptor,
        (struct local){.key = key, .side = SIDE_CLIENT, .handlers = handlers, .context = context});
    if (!local)
        return NULL;
    fork_guard_begin(&local->guard, descriptor);
    greet(local);
    return local;
}

void local_send(struct local *local, struct bytes bytes)
{
    stream_send(local->stream, bytes);
}

void local_close(struct local *local)
{
    if (!local)
        return;
    fork_guard_end(&local->guard);
    stream_close(local->stream);
    explicit_bzero(&local->key, sizeof(local->key));
    free(local);
}
